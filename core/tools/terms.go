package tools

import (
	"cmp"
	"encoding/json"

	"hutch/core/api"
	"hutch/core/parse"
	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
)

// ReadTerms reads a tool's terms as people write them.
func ReadTerms(req api.NewTool) (t api.Terms, err error) {
	t = api.Terms{Description: req.Description, Schema: req.Schema, CostField: req.Dollars + req.Cents, PayeeField: req.Payee, Ask: req.Ask}
	if len(t.Schema) == 0 {
		t.Schema = json.RawMessage(`{"type":"object"}`)
	}
	switch {
	case len(t.Schema)+len(t.Description) > limits.Question:
		return t, fault.Invalid.Errorf("a tool's schema and description have at most %d bytes together; shorten them", limits.Question)
	case req.Dollars != "" && req.Cents != "":
		return t, fault.Invalid.Errorf("a tool's amount is in dollars or in cents; name one field")
	case req.Dollars != "":
		t.CostUnit = api.Dollar
	case req.Cents != "":
		t.CostUnit = api.Dollar / 100
	}
	if req.RepeatFor != "" {
		window, err := parse.Duration(req.RepeatFor)
		if t.RepeatForMS = window.Milliseconds(); err != nil {
			return t, fault.Invalid.Errorf("--repeat-for %s: %w", show.Name(req.RepeatFor), err)
		}
	}
	t.Cost, err = parse.DollarsFor("--cost", cmp.Or(req.Cost, "0"))
	return t, err
}
