package rules

import (
	"net/netip"
	"slices"
	"strings"

	"hutch/internal/fault"
	"hutch/internal/limits"
)

// Set is a task's rules. A deny rule wins over any other, whatever their order.
type Set []Rule

// ParseSet reads rules, and leaves out repeats.
func ParseSet(texts []string) (Set, error) {
	var set Set
	seen := map[Rule]bool{}
	for _, text := range texts {
		r, err := Parse(text)
		if err != nil {
			return nil, err
		}
		if !seen[r] {
			set, seen[r] = append(set, r), true
		}
		if len(set) > limits.Rules {
			return nil, fault.Invalid.Errorf("a task may have at most %d rules; use *.example.com for many names", limits.Rules)
		}
	}
	return set, nil
}

// Strings returns the rules in their normal form.
func (s Set) Strings() []string {
	var texts []string
	for _, r := range s {
		texts = append(texts, r.String())
	}
	return texts
}

// Refusal says why a lookup, a connection or a request did not pass.
type Refusal struct {
	Target string // normalised, or Malformed
	Reason string
	Rule   string // one that would allow it, if any would
}

// Malformed is the target of a refusal that has no other.
const Malformed = "(malformed)"

// Unlisted is the reason of a refusal that no rule asked for.
const Unlisted = "no rule allows it"

func (r *Refusal) Error() string {
	text := "hutch refused " + r.Target + ": " + r.Reason
	if r.Rule != "" {
		text += "; the owner can allow it with the rule " + r.Rule
	}
	return text
}

func deniedBy(r Rule, target string) *Refusal {
	return &Refusal{Target: target, Reason: "the rule " + r.String() + " denies it"}
}

// Pass is what the rules allow for a target.
type Pass struct {
	Rule    Rule  // one that allows it
	Reach   Class // the most private address that it may have
	Guarded bool  // each request has to be judged
}

// Lookup judges a name that a task looks up, which it may if any port of it could be reached.
func (s Set) Lookup(host string) *Refusal {
	named := false
	for _, r := range s {
		switch {
		case !r.names(host):
		case !r.deny:
			named = true
		case r.port == 0 && r.path == "":
			return deniedBy(r, host)
		}
	}
	if !named {
		return &Refusal{Target: host, Reason: Unlisted, Rule: For(Target{Host: host}, false).String()}
	}
	return nil
}

// Mentions reports whether any allow rule is about one of the hosts.
func (s Set) Mentions(h Hosts) bool {
	return slices.ContainsFunc(s, func(r Rule) bool { return !r.deny && (r.names(h.host) || h.names(r.host) || r.host == h.host) })
}

// Connection judges a connection, before its target's addresses are known.
func (s Set) Connection(t Target) (Pass, *Refusal) {
	var (
		pass                   Pass
		some, whole, deniesAny bool
	)
	for _, r := range s {
		switch {
		case !r.covers(t):
		case r.deny && r.path == "":
			return pass, deniedBy(r, t.String())
		case r.deny:
			deniesAny = true
		case r.lan && pass.Reach == Public:
			// What a rule without lan: allows, it does not allow at a private address.
			pass.Rule, pass.Reach, some, whole = r, Private, true, r.path == ""
		case r.lan || pass.Reach == Public:
			if !whole {
				pass.Rule = r
			}
			some, whole = true, whole || r.path == ""
		}
	}
	if addrs := t.Literal(); addrs != nil && (some || Classify(addrs[0]) != Public) {
		if refusal := s.Address(t, pass, addrs[0], Classify(addrs[0])); refusal != nil {
			return pass, refusal
		}
	}
	if !some {
		return pass, &Refusal{Target: t.String(), Reason: Unlisted, Rule: For(t, false).String()}
	}
	pass.Guarded = deniesAny || !whole
	return pass, nil
}

// Address judges one address of a target that has passed.
func (s Set) Address(t Target, pass Pass, addr netip.Addr, class Class) *Refusal {
	switch {
	case class == Forbidden:
		return &Refusal{Target: t.String(), Reason: "no task may reach that address"}
	case class > pass.Reach:
		return &Refusal{Target: t.String(), Reason: "it is a private address", Rule: For(t, true).String()}
	}
	for _, r := range s {
		if r.deny && r.path == "" && r.Contains(Target{unwrap(addr).String(), t.Port}) {
			return deniedBy(r, t.String())
		}
	}
	return nil
}

// Denied returns the refusal of t by a deny rule, if there is one.
func (s Set) Denied(t Target) *Refusal {
	if i := slices.IndexFunc(s, func(r Rule) bool { return r.deny && r.covers(t) }); i >= 0 {
		return deniedBy(s[i], t.String())
	}
	return nil
}

// Request judges a request to a target whose pass is guarded. The path is as it
// was sent, without its query. It returns the rule that allows it.
func (s Set) Request(t Target, pass Pass, method, path string) (Rule, *Refusal) {
	const shown = 200
	if len(path) > limits.URLPath {
		return Rule{}, &Refusal{Target: t.String(), Reason: "its path is too long to judge"}
	}
	strict := strictly(path)
	name := method[:min(len(method), 20)] + " " + t.String() + strict[:min(len(strict), shown)]
	loose, sure := loosely(path)
	if !sure || !strings.HasPrefix(path, "/") || strings.Contains(path, "#") {
		return Rule{}, &Refusal{Target: name, Reason: "servers differ on where its path leads"}
	}
	var allowing *Rule
	for _, r := range s {
		if !r.covers(t) || r.method != "" && !strings.EqualFold(r.method, method) {
			continue
		}
		patterns, _ := loosely(r.path)
		fits := func(path string) bool { return matches(patterns[0], path) }
		near := func(path string) bool { bare := strings.TrimSuffix(path, "/"); return fits(bare) || fits(bare+"/") }
		switch {
		case r.deny && (matches(r.path, strict) || near(loose[0]) || near(loose[1])):
			return r, deniedBy(r, name)
		case r.deny || allowing != nil || pass.Reach == Private && !r.lan:
		case r.path == "" || matches(r.path, strict) && fits(loose[0]) && fits(loose[1]):
			allowing = &r
		}
	}
	if allowing != nil {
		return *allowing, nil
	}
	refusal := &Refusal{Target: name, Reason: Unlisted}
	r := For(t, pass.Reach == Private)
	if r.method, r.path = method, strict; isMethod(method) && len(name) < shown && !strings.ContainsAny(strict, "*?#") {
		refusal.Rule = r.String()
	}
	return Rule{}, refusal
}

// Loopback returns the allowed targets on the host's loopback, by the address at
// which a task expects each.
func (s Set) Loopback() map[netip.AddrPort]Target {
	targets := map[netip.AddrPort]Target{}
	for _, r := range s {
		addrs := Target{Host: r.host}.Literal()
		if addrs == nil || !addrs[0].IsLoopback() || r.wildcard || r.deny {
			continue
		}
		for _, port := range []uint16{r.port, 80, 443} {
			if t := (Target{r.host, port}); port != 0 && r.covers(t) {
				targets[netip.AddrPortFrom(addrs[0], port)] = t
			}
		}
	}
	return targets
}
