package phrase

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/internal/show"
)

// Gist is what matters most in an event.
func Gist(e api.Event) string {
	var (
		t    api.Task // whose field names events use
		data struct {
			ID, Name, Tool, Title, State, Answer, Model, Outcome, Child, Problem, Change, Box string
			Rules, Recipients, Tools                                                          []string
			Secrets                                                                           map[string]json.RawMessage
			Input, Result, Text                                                               api.Blob
			Failed, Verified                                                                  bool
			Cost                                                                              api.Money `json:"cost_micros"`
			Budget                                                                            api.Money `json:"budget_micros"`
			Daily                                                                             api.Money `json:"daily_micros"`
		}
	)
	_, _ = json.Unmarshal(e.Data, &t), json.Unmarshal(e.Data, &data) // many have none
	var paired struct{ Device api.Device }
	_ = json.Unmarshal(e.Data, &paired) // the same
	id := data.ID[:min(len(data.ID), 12)]
	switch e.Kind {
	case "task.created":
		gist := fmt.Sprintf("in %s: %s", show.Name(t.Workspace), Clip(Job(t.Spec), 200))
		if t.RunBy != "" {
			gist = "run by " + t.RunBy + ", " + gist
		}
		return gist
	case "task.ended":
		parts := append([]string{State(t)}, Each(t.CapsHit, func(name string) string { return "hit its " + name + " cap" })...)
		if t.Changed.Total() > 0 {
			parts = append(parts, ChangeCounts(t.Changed))
		}
		return strings.TrimSuffix(strings.Join(append(parts, t.Reason), "; "), "; ")
	case "net.counted":
		count := func(verb string) func(api.Traffic) string {
			return func(r api.Traffic) string { return verb + Reached(r) }
		}
		return strings.Join(append(Each(t.Reached, count("allowed ")), Each(t.Refused, count("refused "))...), "; ")
	case "call.made":
		return fmt.Sprintf("%s %s, for %s: %s", id, data.Tool, data.Cost, Clip(data.Input.Text, 100))
	case "call.finished":
		return fmt.Sprintf("%s %s, for %s: %s", id, map[bool]string{false: "done", true: "failed"}[data.Failed], data.Cost, Clip(data.Result.Text, 100))
	case "step.finished":
		return fmt.Sprintf("%s %s, with status %d", id, data.Name, t.Status())
	case "model.finished":
		return fmt.Sprintf("%s, for %s", Tokens(t.Tokens), data.Cost)
	case "agent.told":
		return Clip(data.Text.Text, 100)
	case "task.checked":
		return map[bool]string{false: "not verified: " + data.Problem, true: "verified"}[data.Verified]
	case "task.budget":
		return data.Budget.String()
	case "device.paired":
		return fmt.Sprintf("%s %s, as %s", data.Name, paired.Device.Name, cmp.Or(paired.Device.Scope, string(paired.Device.Role)))
	case "task.sent", "fleet.invited", "fleet.revoked", "fleet.joined":
		return data.Box
	case "team.changed":
		return data.Change
	case "app.changed":
		return data.Name + " " + data.Change
	case "trigger.skipped":
		return data.Name + ": " + data.Problem
	case "mcp.added", "trigger.saved":
		return data.Name
	case "box.budget":
		return data.Daily.String() + " a day"
	}
	words := show.Command(slices.Concat(data.Rules, data.Recipients, data.Tools, slices.Sorted(maps.Keys(data.Secrets))))
	return strings.Join(slices.DeleteFunc([]string{id, data.Name, data.Title, data.State, data.Model, data.Outcome, data.Child, Clip(data.Answer, 100), words}, func(s string) bool { return s == "" }), " ")
}
