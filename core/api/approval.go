package api

import (
	"slices"
	"time"
)

// Decision is where an approval stands.
type Decision string

// The decisions. Only the first lets anything happen.
const (
	Approved  Decision = "approved"
	Denied    Decision = "denied"
	Expired   Decision = "expired"
	Withdrawn Decision = "withdrawn"
	Undecided Decision = "pending"
)

// What an approval can be about.
const (
	AboutCall     = "call"
	AboutQuestion = "question"
	AboutHost     = "host"
	AboutModel    = "model"
)

// Reason is one cause of an approval, in the core's words.
type Reason struct {
	Code string `json:"code" enum:"tool,threshold,budget,daily,cut-off,failing,restored,diverged"`
	Text string `json:"text"`
}

// Asking is what an owner is asked. It never changes.
type Asking struct {
	ID      string    `json:"id"`
	About   string    `json:"about" enum:"call,question,host,model" doc:"The answer to a question authorises nothing"`
	Title   string    `json:"title" doc:"In the core's words"`
	Reasons []Reason  `json:"reasons,omitempty"`
	Tool    string    `json:"tool,omitempty"`
	Cost    Money     `json:"cost_micros,omitempty"`
	Rule    string    `json:"rule,omitempty" doc:"That approving adds to the task"`
	Text    Blob      `json:"text,omitzero" doc:"In the task's words: its call's exact input, or its question"`
	Choices []string  `json:"choices,omitempty" doc:"In the task's words"`
	Free    bool      `json:"free,omitempty" doc:"The answer is any text"`
	Expires time.Time `json:"expires"`
}

// Blob is some text. A long one lies beside the log, which has its start and its sum.
type Blob struct {
	Text   string `json:"text"`
	Bytes  int    `json:"bytes,omitempty" doc:"Of the whole, if that is long"`
	SHA256 string `json:"sha256,omitempty"`
}

// Whole reports whether Text is all of it.
func (b Blob) Whole() bool { return b.Bytes <= len(b.Text) }

// Approval is something that an owner was asked, and what became of it.
type Approval struct {
	Asking
	Task     string    `json:"task"`
	Service  string    `json:"service,omitempty" doc:"The host that a pending call would go to"`
	Payee    string    `json:"payee,omitempty" doc:"In the task's words: the field of a pending call that its tool names"`
	Summary  string    `json:"summary,omitempty" doc:"Of a pending call, in its app's words and the task's"`
	Digest   string    `json:"digest" doc:"Of all that is asked"`
	Created  time.Time `json:"created"`
	State    Decision  `json:"state" enum:"pending,approved,denied,expired,withdrawn"`
	Answered time.Time `json:"answered,omitzero"`
	By       string    `json:"by,omitempty"`
	From     string    `json:"from,omitempty"`
	Answer   string    `json:"answer,omitempty"`
}

// Answer goes with a decision.
type Answer struct {
	Text   string `json:"text,omitempty" doc:"A choice or its number, free text, or why it is denied"`
	Budget string `json:"budget,omitempty" doc:"With an approval, the task's new budget"`
	Daily  string `json:"daily,omitempty" doc:"With an approval, the box's new daily budget"`
	Digest string `json:"digest,omitempty" doc:"Refuse the answer unless the approval has this one"`
}

// The codes of the reasons that more money would settle.
const (
	OverBudget = "budget"
	OverDaily  = "daily"
)

// AskedForMore is in the refusal of a model request for which the owner would not raise the budget.
const AskedForMore = "hutch asked for more"

// Has reports whether one of the reasons has this code.
func (a Asking) Has(code string) bool {
	return slices.ContainsFunc(a.Reasons, func(r Reason) bool { return r.Code == code })
}
