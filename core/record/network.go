package record

import (
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/proxy/rules"
)

func init() {
	register[Counted]()
	register[Allowed]()
	register[Revoked]()
	register[RuleSet]()
	register[RuleSetRemoved]()
}

// Counted is a batch of connections, allowed and refused.
type Counted struct {
	Reached []api.Traffic `json:"reached,omitempty"`
	Refused []api.Traffic `json:"refused,omitempty"`
	// SoFar says that they are all those of a run on another box.
	SoFar bool `json:"so_far,omitempty"`
}

func (Counted) kind() string { return "net.counted" }

func (f Counted) apply(t *Task, _ *api.Event) {
	if f.SoFar && t.Away != nil {
		t.Reached, t.Refused = t.Away.Reached, t.Away.Refused
	}
	t.Reached, t.Refused = addTraffic(t.Reached, f.Reached), addTraffic(t.Refused, f.Refused)
}

// addTraffic leaves total as it is, since copies of a task share it.
func addTraffic(total, more []api.Traffic) []api.Traffic {
	total = slices.Clone(total)
	for _, m := range more {
		i := slices.IndexFunc(total, func(t api.Traffic) bool { return t.Target == m.Target && t.Reason == m.Reason })
		if i < 0 {
			total = append(total, m)
			continue
		}
		total[i].Count += m.Count
		total[i].Sent += m.Sent
		total[i].Received += m.Received
	}
	return total
}

// Allowed adds rules to a task, or changes its upload cap.
type Allowed struct {
	Rules  []string `json:"rules,omitempty"`
	Upload *int64   `json:"upload_bytes,omitempty"`
}

func (Allowed) kind() string { return "net.allowed" }

func (f Allowed) apply(t *Task, _ *api.Event) {
	t.Narrowed = t.Narrowed || slices.ContainsFunc(f.Rules, func(rule string) bool { return strings.HasPrefix(rule, rules.Deny) })
	if t.Allow = slices.Concat(t.Allow, f.Rules); f.Upload != nil {
		t.Caps.Upload = *f.Upload
	}
}

// Revoked takes rules from a task.
type Revoked struct {
	Rules []string `json:"rules"`
}

func (Revoked) kind() string { return "net.revoked" }

func (f Revoked) apply(t *Task, _ *api.Event) {
	t.Narrowed = true
	t.Allow = slices.DeleteFunc(slices.Clone(t.Allow), func(rule string) bool { return slices.Contains(f.Rules, rule) })
}

// RuleSet is some rules under a name.
type RuleSet struct {
	Entry
	Rules []string `json:"rules"`
}

func (RuleSet) kind() string { return "rules.saved" }

// RuleSetRemoved says that a set is gone.
type RuleSetRemoved struct{ Entry }

func (RuleSetRemoved) kind() string { return "rules.removed" }

// Removes implements Removal.
func (RuleSetRemoved) Removes() Fact { return RuleSet{} }

func (SecretsSet) kind() string { return "vault.set" }

func (SecretRemoved) kind() string { return "vault.removed" }

func (VaultRekeyed) kind() string { return "vault.rekeyed" }

func (RecoverySet) kind() string { return "vault.recovery" }
