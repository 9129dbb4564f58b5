package api

import "time"

// Traffic counts a task's connections to one target, or its lookups of a name.
type Traffic struct {
	Target   string `json:"target"`
	Count    int64  `json:"count"`
	Sent     int64  `json:"sent_bytes,omitempty"`
	Received int64  `json:"received_bytes,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Rule     string `json:"rule,omitempty" doc:"A rule that would allow it"`
}

// Preview is where the owner can open a port of a running task's.
type Preview struct {
	Port    uint16 `json:"port"`
	Address string `json:"address" example:"127.77.3.9:3000"`
}

// URL returns the preview's address for a browser.
func (p Preview) URL() string { return "http://" + p.Address + "/" }

// SetMark goes before the name of a saved set, in place of a rule.
const SetMark = "@"

// Rules are added to a task or taken from it.
type Rules struct {
	Rules  []string `json:"rules,omitempty" doc:"Rules, or @NAME for a saved set"`
	Upload string   `json:"upload,omitempty" doc:"A new upload cap; not with a revocation" example:"10G"`
}

// RuleSet is some rules that were saved under a name.
type RuleSet struct {
	ID    string    `json:"id"`
	Rules []string  `json:"rules"`
	User  string    `json:"user"`
	Saved time.Time `json:"saved"`
	Left  []string  `json:"left_out,omitempty" doc:"Rules for private addresses that a task's refusals suggest"`
}

// NewRuleSet asks for a set to be saved.
type NewRuleSet struct {
	Rules []string `json:"rules,omitempty"`
	From  string   `json:"from,omitempty" doc:"A task: its rules, and those that its refusals suggest"`
}

// Question asks whether a request would pass.
type Question struct {
	URL    string   `json:"url" doc:"Or HOST:PORT"`
	Method string   `json:"method,omitempty"`
	Task   string   `json:"task,omitempty" doc:"Whose rules and secrets to use"`
	Rules  []string `json:"rules,omitempty" doc:"Besides the task's"`
}

// Verdict answers a Question.
type Verdict struct {
	Target   string   `json:"target"`
	Allowed  bool     `json:"allowed"`
	Rule     string   `json:"rule,omitempty" doc:"The rule that allows it, or one that would"`
	Reason   string   `json:"reason,omitempty" doc:"Why it is refused, or could not be reached"`
	Addrs    []string `json:"addresses,omitempty"`
	Upstream bool     `json:"upstream,omitempty" doc:"It would go by the upstream proxy"`
	Opened   bool     `json:"opened,omitempty" doc:"The proxy would read the request"`
	Secrets  []string `json:"secrets,omitempty" doc:"Those that would replace their placeholders"`
}
