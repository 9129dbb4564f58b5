package core

import (
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
	"hutch/proxy/rules"
)

// read reads rules as an owner types them, with each @NAME replaced by that set as it is now.
func (s RuleSets) read(typed []string) (rules.Set, error) {
	var texts []string
	for _, text := range typed {
		rest, denied := strings.CutPrefix(strings.TrimSpace(text), rules.Deny)
		name, isSet := strings.CutPrefix(rest, api.SetMark)
		if !isSet {
			texts = append(texts, text)
			continue
		}
		set, err := s.get(name)
		if err != nil {
			return nil, err
		}
		for _, rule := range set.Rules {
			if denied && !strings.HasPrefix(rule, rules.Deny) {
				rule = rules.Deny + rule
			}
			texts = append(texts, rule)
		}
		if len(texts) > 10*limits.Rules { // repeats aside, that is too many
			break
		}
	}
	if _, err := s.tasks.keys.keepOut(texts, nil); err != nil {
		return nil, err
	}
	return rules.ParseSet(texts)
}

func (s RuleSets) get(name string) (api.RuleSet, error) {
	found, err := s.named(name)
	if err == nil && (len(found) == 0 || name == "") {
		err = fault.NotFound.Errorf("there is no rule set %s; hutch rules ls lists them", show.Name(name))
	}
	if err != nil {
		return api.RuleSet{}, err
	}
	return found[0], nil
}

func (s RuleSets) named(name string) ([]api.RuleSet, error) {
	found, err := s.tasks.ledger.Listed[record.RuleSet](name)
	sets := make([]api.RuleSet, len(found))
	for i, f := range found {
		sets[i] = api.RuleSet{ID: f.Name, Rules: f.Rules, User: f.User, Saved: f.Time}
	}
	return sets, err
}

// RuleSets are the box's saved rules, which every owner may use and change.
type RuleSets struct{ tasks *Tasks }

// List returns every set, by name.
func (s RuleSets) List() ([]api.RuleSet, error) { return s.named("") }

// Save makes or replaces a set. Of the rules that a task's refusals suggest, it
// leaves out those for private addresses: the task chose them, so the owner has to type them.
func (s RuleSets) Save(who Caller, name string, req api.NewRuleSet) (saved api.RuleSet, err error) {
	if !plainName.MatchString(name) {
		return saved, errName("rule set", name)
	}
	var left []string
	if req.From != "" {
		t, err := s.tasks.Get(who, req.From)
		if err != nil {
			return saved, err
		}
		req.Rules = append(req.Rules, t.Allow...)
		for _, refused := range t.Refused {
			if r, err := rules.Parse(refused.Rule); err == nil && r.Private() {
				left = union(left, []string{refused.Rule})
			} else if err == nil {
				req.Rules = append(req.Rules, refused.Rule)
			}
		}
	}
	set, err := s.read(req.Rules)
	switch {
	case err != nil:
		return saved, err
	case len(set) == 0 && len(left) > 0:
		return saved, fault.Invalid.Errorf("the task was refused only private addresses; name those that you want, from: %s", show.Command(left))
	case len(set) == 0:
		return saved, fault.Invalid.Errorf("there are no rules to save; name some, or a task that has some with --from")
	}
	if err := s.tasks.ledger.Note(who.Name, record.RuleSet{Name: name, Rules: set.Strings()}); err != nil {
		return saved, err
	}
	saved, err = s.get(name)
	saved.Left = slices.DeleteFunc(left, func(rule string) bool { return slices.Contains(saved.Rules, rule) })
	return saved, err
}

// Remove deletes a set. Tasks that were given it keep its rules.
func (s RuleSets) Remove(who Caller, name string) (api.RuleSet, error) {
	set, err := s.get(name)
	if err != nil {
		return set, err
	}
	return set, s.tasks.ledger.Note(who.Name, record.RuleSetRemoved{Name: name})
}
