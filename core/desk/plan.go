package desk

import (
	"fmt"
	"slices"
	"time"

	"hutch/core/api"
	"hutch/core/budget"
	"hutch/core/record"
	"hutch/core/tools"
	"hutch/internal/limits"
	"hutch/internal/show"
)

const toolChanged = "the tool was changed or removed after this call was made"

// plan returns the facts of a call's next move, or none while it has to wait.
// Every try of every call starts here.
func (d *Desk) plan(r *request) ([]record.Fact, error) {
	c, a, t := r.call, r.approval, d.task.State()
	var facts []record.Fact
	pending := a != nil && a.State == api.Undecided
	if pending {
		facts = append(facts, &record.ApprovalClosed{ID: a.ID, State: api.Withdrawn})
	}
	tool := d.box.Tool(&t, c.Tool)
	switch {
	case a != nil && (a.State == api.Denied || a.State == api.Expired):
		return []record.Fact{c.abandoned(refusalOf(a.Approval))}, nil
	case tool == nil || tool.Version != c.Version:
		return append(facts, c.abandoned(toolChanged)), nil
	case !t.State.Live() || t.Stopping != "":
		return nil, nil
	}
	reasons, repeats := d.reasons(c, tool)
	charge := c.Cost
	if repeats {
		charge = 0
	}
	if reasons = append(reasons, d.reserve(c, charge, &t, c.mayGo(reasons))...); c.mayGo(reasons) {
		return append(facts, &record.CallStarted{ID: r.ID, At: time.Now().UTC(), Change: charge, Day: budget.Today()}), nil
	}
	if pending {
		return nil, nil
	}
	title := "Call " + c.Tool
	if c.tries > 0 {
		title += " again"
	}
	if c.Cost > 0 {
		title += " for " + c.Cost.String()
	}
	opened, err := d.opening(r.ID, api.Asking{About: api.AboutCall, Title: title, Reasons: reasons, Tool: c.Tool, Cost: c.Cost, Text: c.Input})
	return []record.Fact{opened}, err
}

// mayGo reports whether an approval that the call has yet to use covers the reasons.
func (c *call) mayGo(reasons []api.Reason) bool {
	return !slices.ContainsFunc(reasons, func(r api.Reason) bool {
		return !slices.ContainsFunc(c.granted, func(granted api.Reason) bool { return granted.Code == r.Code })
	})
}

// reasons returns why a call's next try needs approval, money aside. It repeats if
// the tool's service would take it for a try that is already paid for.
func (d *Desk) reasons(c *call, tool *tools.Tool) (reasons []api.Reason, repeats bool) {
	because := func(holds bool, code, format string, args ...any) {
		if holds {
			reasons = append(reasons, api.Reason{Code: code, Text: fmt.Sprintf(format, args...)})
		}
	}
	because(c.restored, "restored", "the box was restored from a copy, so this call may have run since; check with the service first")
	if c.tries == 0 {
		limit := d.box.Budget.State().AskOver
		because(tool.Ask, "tool", "this tool always asks")
		because(c.Cost > limit, "threshold", "it costs more than %s", limit)
		because(c.Diverged, "diverged", "before the task was cut off, it made a call like this one; this may be the same thing again")
		return reasons, false
	}
	// The margin is for a try that takes a while to arrive.
	age := time.Since(c.first)
	repeats = age >= 0 && age < tool.RepeatFor()-tool.RepeatFor()/10
	const cut = "it was cut off and may have gone through, and "
	because(tool.RepeatFor() == 0, "cut-off", cut+"this tool is not safe to repeat; look for the key %s at the service first", c.ID)
	because(tool.RepeatFor() > 0 && !repeats, "cut-off", cut+"the service may have forgotten its key; look for %s there first", c.ID)
	because(repeats && c.cuts >= limits.CallTries, "failing", cut+"%d tries have failed; another is safe. The last said: %s", c.cuts, show.Name(c.lastWord))
	return reasons, repeats
}

// reserve sets a call's cost aside, or returns the budgets that it would exceed without the owner's leave.
// Of the day's it takes nothing until the call is otherwise ready, so that one which waits holds up no other task.
func (d *Desk) reserve(c *call, charge api.Money, t *record.Task, ready bool) (over []api.Reason) {
	if charge == 0 || c.heldToday {
		return nil
	}
	if !c.reserved {
		if over = d.overTask(charge, t); c.mayGo(over) {
			c.reserved, d.reserved = true, d.reserved+charge
		}
	}
	d.box.Budget.Reserve(charge, func(today api.Budget, fits bool) bool {
		if !fits {
			over = append(over, overToday(today))
		}
		c.heldToday = ready && c.mayGo(over)
		return c.heldToday
	})
	return over
}

func (d *Desk) overTask(amount api.Money, t *record.Task) []api.Reason {
	if used := t.Spent + d.reserved; used+amount > t.Caps.Budget {
		return []api.Reason{{Code: api.OverBudget, Text: fmt.Sprintf("the task has used %s of its budget of %s", used, t.Caps.Budget)}}
	}
	return nil
}

func overToday(today api.Budget) api.Reason {
	return api.Reason{Code: api.OverDaily, Text: fmt.Sprintf("the box has used %s of today's budget of %s", today.Spent, today.Daily)}
}

// charge turns a call's reservation into spending if facts, which are logged, start it. It reports whether they do.
func (d *Desk) charge(c *call, facts []record.Fact) bool {
	for _, f := range facts {
		if started, ok := f.(*record.CallStarted); ok {
			d.settle(c, started.Day, started.Change)
			return true
		}
	}
	return false
}

func (d *Desk) release(c *call) { d.settle(c, budget.Today(), 0) }

func (d *Desk) settle(c *call, day string, spent api.Money) {
	var held api.Money
	if c.reserved {
		d.reserved -= c.Cost
	}
	if c.heldToday {
		held = c.Cost
	}
	c.reserved, c.heldToday = false, false
	d.box.Budget.Settle(held, day, spent)
}

// abandoned is the end of a call that gets no further try. What an earlier one may have spent stays spent.
func (c *call) abandoned(why string) *record.CallFinished {
	if c.tries > 0 || c.restored {
		why = "the call was cut off and may have gone through. It was not tried again: " + why
	}
	return &record.CallFinished{ID: c.ID, Failed: true, Result: api.Blob{Text: why}, Cost: c.charged}
}

func refusalOf(a api.Approval) string {
	switch {
	case a.State == api.Expired:
		return "the owner did not answer in time"
	case a.Answer != "":
		return "the owner denied it: " + show.Cut(a.Answer, inlineBytes/2)
	}
	return "the owner denied it"
}
