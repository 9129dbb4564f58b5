package api

import (
	"encoding/json"
	"time"
)

// NewTool declares a tool that posts its input to a URL. Money is in dollars.
type NewTool struct {
	URL         string          `json:"url"`
	LAN         bool            `json:"lan,omitempty" doc:"The URL may be at a private address, and without TLS"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty" doc:"A JSON Schema of its input, which is an object"`
	Secret      string          `json:"secret,omitempty" doc:"Sent as a bearer token"`
	Cost        string          `json:"cost,omitempty" doc:"Of each call"`
	Dollars     string          `json:"dollars,omitempty" doc:"A field of the input that adds to the cost"`
	Cents       string          `json:"cents,omitempty" doc:"The same, for a field that is in cents"`
	Payee       string          `json:"payee,omitempty" doc:"A field of the input that says who is paid"`
	Ask         bool            `json:"ask,omitempty" doc:"Every call needs approval"`
	RepeatFor   string          `json:"repeat_for,omitempty" doc:"How long its service remembers an Idempotency-Key" example:"24h"`
}

// Terms are what the core holds a tool's calls to.
type Terms struct {
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema"`
	Cost        Money           `json:"cost_micros,omitempty"`
	CostField   string          `json:"cost_field,omitempty"`
	CostUnit    Money           `json:"cost_unit_micros,omitempty" doc:"What 1 in that field costs"`
	PayeeField  string          `json:"payee_field,omitempty"`
	URLField    string          `json:"url_field,omitempty" doc:"Holds a URL, which the task's rules must allow"`
	AnyURL      bool            `json:"any_url,omitempty" doc:"They need only not deny it"`
	Ask         bool            `json:"ask,omitempty"`
	Approval    string          `json:"approval,omitempty" doc:"Its app's words for a call, with {field} for parts of the input"`
	RepeatForMS int64           `json:"repeat_for_ms,omitempty" doc:"How long a call is safe to repeat under its key"`
}

// RepeatFor returns how long a call is safe to repeat under its key.
func (t Terms) RepeatFor() time.Duration { return time.Duration(t.RepeatForMS) * time.Millisecond }

// Tool is a tool that tasks can be granted.
type Tool struct {
	ID string `json:"id"`
	Terms
	URL    string `json:"url,omitempty"`
	LAN    bool   `json:"lan,omitempty"`
	Secret string `json:"secret,omitempty"`
	Server string `json:"server,omitempty" doc:"The connection or the app that has it"`
	Held   string `json:"held,omitempty" doc:"Why it cannot be called now"`
}
