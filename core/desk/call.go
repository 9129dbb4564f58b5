package desk

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"time"

	"hutch/core/api"
	"hutch/core/parse"
	"hutch/core/record"
	"hutch/core/tools"
	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
)

const (
	// retryPause comes before a call that was cut off, or an event that could not be logged, is tried again.
	retryPause = time.Second
	// dayCheck is how often a call that waits looks whether a new day has made room for it.
	dayCheck = time.Minute
)

// Tools returns the task's tools.
func (d *Desk) Tools() (granted []*tools.Tool) {
	t := d.task.State()
	for _, name := range t.Tools {
		if tool := d.box.Tool(&t, name); tool != nil && tool.Held == "" {
			granted = append(granted, tool)
		}
	}
	return granted
}

// Call returns a call's result, once it has one. The call goes on if ctx ends first.
func (d *Desk) Call(ctx context.Context, c api.Call) (result api.Result, err error) {
	tool := d.box.Tool(new(d.task.State()), c.Tool)
	if tool == nil {
		return result, fault.Denied.Errorf("the task has no tool %s; its owner can grant one with --tool", show.Name(show.Cut(c.Tool, limits.Name)))
	}
	normal, cost, err := d.check(tool, c.Input)
	if err != nil {
		return result, err
	}
	var r *request
	err = d.locked(func() (err error) {
		var fresh record.Request
		if r, fresh, err = d.find(c.Origin, "call", c.Tool, string(normal)); err != nil {
			return err
		}
		if r != nil {
			// A request that is sent again, as after a crash of the core, is still the one that made the call.
			resent := c.Key == "" && c.Token != "" && r.call.Run == r.Run
			result.Replayed = r.call.result != nil && !resent
		} else if tool.Held != "" {
			return fault.Conflict.Errorf("%s cannot be called now: %s", tool.ID, tool.Held)
		} else if r, err = d.makeCall(&record.CallMade{Request: fresh, Tool: c.Tool, Version: tool.Version, Cost: cost}, string(normal), tool.Ask); err != nil {
			return err
		}
		r.waiters++
		r.call.listener = tools.ListenerOf(ctx)
		d.drive(r)
		return nil
	})
	if err != nil {
		return result, err
	}
	var ended *record.CallFinished
	if err := d.deliver(ctx, r, func() (bool, error) { ended = r.call.result; return ended != nil, nil }); err != nil {
		return result, err
	}
	replayed := result.Replayed
	result, err = d.resultOf(ended)
	result.Replayed = replayed
	return result, err
}

// check takes one input at a time, so that a task has only one place in the line that all tasks' large inputs share.
func (d *Desk) check(tool *tools.Tool, input []byte) ([]byte, api.Money, error) {
	d.checking.Lock()
	defer d.checking.Unlock()
	return tool.Check([]byte(d.box.Clean(string(input))))
}

func (d *Desk) resultOf(ended *record.CallFinished) (api.Result, error) {
	text, err := Unfold(ended.Result, d.task.Load)
	result := api.Result{ID: ended.ID, Text: text, Failed: ended.Failed, Cut: ended.Cut, Cost: ended.Cost}
	if ended.Rich && err == nil {
		result.Text, result.MCP = tools.Plain(text), json.RawMessage(text)
	}
	return result, err
}

// makeCall logs a new call together with its first move, so that one which needs no approval costs one sync to start.
func (d *Desk) makeCall(made *record.CallMade, input string, asks bool) (*request, error) {
	if d.unended >= limits.OpenCalls {
		return nil, fault.Busy.Errorf("the task has %d calls without a result, which is the most; wait for some", d.unended)
	}
	made.Input = fold(input)
	made.Diverged = made.Run > 1 && (made.Cost > 0 || asks) && d.diverges(made)
	draft := &request{Request: made.Request, call: &call{CallMade: made, restored: d.restored}}
	facts, err := d.plan(draft)
	if err == nil && !made.Input.Whole() { // not before, or a call that is refused would leave its input behind
		err = d.task.Store(made.Input.SHA256, input)
	}
	if err == nil {
		err = d.record("", append([]record.Fact{made}, facts...)...)
	}
	if err != nil {
		d.release(draft.call)
		return nil, err
	}
	r := d.requests[made.ID]
	r.call.reserved, r.call.heldToday = draft.call.reserved, draft.call.heldToday
	d.driveFrom(r, d.charge(r.call, facts))
	return r, nil
}

// diverges reports whether an earlier run may have made this call in another step, or in
// other words, as with the time in them: a call that this run has passed over, and not by a step that had ended.
func (d *Desk) diverges(made *record.CallMade) bool {
	for _, r := range d.requests {
		c := r.call
		if c != nil && r.Run < made.Run && !r.past && c.Tool == made.Tool && (c.tries > 0 || c.result == nil) && (r.Digest == made.Digest || !d.inEndedStep(r)) {
			return true
		}
	}
	return false
}

func (d *Desk) inEndedStep(r *request) bool {
	for r = d.requests[r.Step]; r != nil; r = d.requests[r.Step] {
		if r.step != nil && !r.step.Ended.IsZero() {
			return true
		}
	}
	return false
}

func (d *Desk) drive(r *request) { d.driveFrom(r, false) }

// driveFrom sees a call through, unless something already does. Started says that its start has just been logged.
func (d *Desk) driveFrom(r *request, started bool) {
	c := r.call
	if c.driven || c.result != nil {
		return
	}
	c.driven = true
	d.drivers.Go(func() {
		for {
			if started && !d.try(r) {
				return
			}
			taskChanged, budgetChanged, pause := d.task.Changed(), d.box.Budget.Changed(), dayCheck
			d.mu.Lock()
			if d.open.Err() != nil || c.result != nil {
				d.release(c)
				d.mu.Unlock()
				return
			}
			facts, err := d.plan(r)
			if err == nil {
				if err = d.record("", facts...); err != nil {
					slog.Error("cannot log a call's progress", "err", err)
					pause = retryPause
				}
			}
			started = err == nil && d.charge(c, facts)
			d.mu.Unlock()
			if err == nil && len(facts) > 0 {
				continue
			}
			if pause == retryPause { // a failure to log rings that bell too
				taskChanged = nil
			}
			select {
			case <-taskChanged:
			case <-budgetChanged:
			case <-time.After(pause):
			case <-d.open.Done():
			}
		}
	})
}

// try runs a call whose start is logged, and logs its result if it has one. It reports whether the desk goes on.
func (d *Desk) try(r *request) bool {
	c, out := r.call, tools.Outcome{Effect: tools.NotDone, Text: toolChanged}
	input, err := Unfold(c.Input, d.task.Load)
	t := d.task.State()
	if tool := d.box.Tool(&t, c.Tool); err != nil {
		out.Text = err.Error()
	} else if tool != nil && tool.Version == c.Version {
		out = tool.Run(d.running, tools.Call{Key: r.ID, Task: t.ID, Input: []byte(input), Tell: d.tell(c)})
	}
	out.Text = strings.ToValidUTF8(d.box.Clean(out.Text), "\ufffd")
	if out.Rich && (len(out.Text) > limits.Result || out.Effect == tools.Unknown || !json.Valid([]byte(out.Text))) {
		out.Text, out.Rich = d.box.Clean(tools.Plain(out.Text)), false
	}
	// That a later try was turned away does not show that an earlier one was.
	if out.Effect == tools.Done || out.Effect == tools.NotDone && c.tries == 1 {
		return d.insist("cannot log a call's result", func() error { return d.finish(r, out) })
	}
	d.mu.Lock()
	c.cuts, c.lastWord = c.cuts+1, show.Cut(out.Text, startBytes)
	d.mu.Unlock()
	select {
	case <-time.After(retryPause):
	case <-d.open.Done():
	}
	return true
}

// tell passes what a tool says meanwhile to whoever waits for its call, without any secret.
func (d *Desk) tell(c *call) tools.Listener {
	return func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
		d.mu.Lock()
		listener := c.listener
		d.mu.Unlock()
		if listener == nil {
			return nil, errors.New("the program that made this call hears only its result")
		}
		return listener(ctx, method, json.RawMessage(d.box.Clean(string(params))))
	}
}

// finish logs a try's result, and settles what it cost.
func (d *Desk) finish(r *request, out tools.Outcome) (err error) {
	c := r.call
	cost, failed := c.Cost, out.Effect != tools.Done
	if failed {
		cost = 0
	}
	if out.Cost != "" {
		if cost, err = parse.Dollars(out.Cost); err != nil {
			cost, out.Text = c.Cost, "hutch refused the cost that the tool reported, and counted the declared one. The tool said: "+out.Text
		}
	}
	change := cost - c.Cost
	ended := &record.CallFinished{ID: r.ID, Failed: failed, Cut: len(out.Text) > limits.Result, Rich: out.Rich, Cost: c.charged + change, Change: change, Day: c.day}
	if ended.Result, err = Fold(show.Cut(out.Text, limits.Result), d.task.Store); err != nil {
		return err
	}
	if err := d.record("", ended); err != nil {
		return err
	}
	d.box.Budget.Settle(0, c.day, change)
	return nil
}
