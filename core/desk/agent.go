package desk

import (
	"hutch/internal/show"

	"context"
	"errors"
	"slices"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/internal/limits"
)

// Earlier returns, once they have results, the calls that an agent may have forgotten by being cut off.
func (d *Desk) Earlier(ctx context.Context) (calls []api.EarlierCall, err error) {
	var found []*request
	err = d.await(ctx, func() (bool, error) {
		found = nil
		for _, r := range d.order {
			if r.call != nil && !r.past && (r.call.driven || r.call.result != nil) {
				found = append(found, r)
			}
		}
		return !slices.ContainsFunc(found, func(r *request) bool { return r.call.result == nil }), nil
	})
	for i := 0; i < len(found) && err == nil; i++ {
		c, earlier := found[i].call, api.EarlierCall{Tool: found[i].call.Tool}
		if earlier.Result, err = d.resultOf(c.result); err == nil {
			earlier.Input, err = Unfold(c.Input, d.task.Load)
		}
		calls = append(calls, earlier)
	}
	return calls, err
}

// Delegate takes a share out of the task's budget for a child, and returns that child's id.
// A request that is repeated gets the same id. A share of 0 is half of what is left.
func (d *Desk) Delegate(from api.Origin, words string, share api.Money) (child api.Child, err error) {
	err = d.locked(func() error {
		r, fresh, err := d.find(from, "delegate", words)
		if err != nil {
			return err
		}
		if r == nil {
			t := d.task.State()
			left := max(t.Caps.Budget-t.Spent-d.reserved, 0)
			running := slices.DeleteFunc(slices.Clone(t.Children), func(c api.Child) bool { return c.Settled })
			switch {
			case share > left:
				return fault.Denied.Errorf("the task has only %s of its budget left to share", left)
			case len(t.Children) >= limits.Children || len(running) >= limits.ChildrenAtOnce:
				return fault.Denied.Errorf("a task may have %d children, %d of them at once; collect one that runs, or do the work in this task", limits.Children, limits.ChildrenAtOnce)
			case share == 0:
				share = left / 2
			}
			if err := d.record("", &record.ChildStarted{Request: fresh, Child: fresh.ID[:idBytes], Share: share}); err != nil {
				return err
			}
			r = d.requests[fresh.ID]
		}
		children := d.task.State().Children
		child, r.delivered = children[slices.IndexFunc(children, func(c api.Child) bool { return c.ID == r.ID[:idBytes] })], true
		return nil
	})
	return child, err
}

// idBytes is the length of a task's id.
const idBytes = 12

// Conclude logs an agent's last word, unless it has messages that it has not seen. It reports whether it did.
func (d *Desk) Conclude(c api.Conclusion) (concluded bool, err error) {
	if !slices.Contains([]api.Ending{api.Answered, api.Incomplete, api.ModelFailed}, c.Outcome) {
		return false, fault.Invalid.Errorf("an agent ends as %s, %s or %s", api.Answered, api.Incomplete, api.ModelFailed)
	}
	err = d.locked(func() error {
		t := d.task.State()
		if concluded = c.Seen >= len(t.Conversation); !concluded || !t.Unanswered() {
			return nil
		}
		answer, err := Fold(show.Cut(d.box.Clean(c.Answer), limits.Question), d.task.Store)
		if err != nil {
			return err
		}
		return d.record("", &record.Concluded{Outcome: c.Outcome, Answer: answer})
	})
	return concluded, err
}

// Tell logs a message to an agent, unless it has said its last word. It reports whether it did.
func (d *Desk) Tell(by string, told *record.Told) (heard bool, err error) {
	err = d.locked(func() error {
		t := d.task.State()
		if heard = t.Unanswered() && t.Stopping == ""; !heard {
			return nil
		}
		facts := []record.Fact{told}
		for _, a := range d.pending {
			if a.About == api.AboutQuestion && told.Task == "" { // the owner's message takes the place of an answer
				facts = append(facts, &record.ApprovalClosed{ID: a.ID, State: api.Withdrawn})
			}
		}
		return d.record(by, facts...)
	})
	if errors.Is(err, errClosed) {
		return false, nil
	}
	return heard, err
}
