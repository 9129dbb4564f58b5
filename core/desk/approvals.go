package desk

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"hutch/core/api"
	"hutch/core/ledger"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
	"hutch/proxy/rules"
)

// opening returns the fact that asks the owner about a subject.
func (d *Desk) opening(subject string, asking api.Asking) (*record.ApprovalOpened, error) {
	if len(d.pending) >= limits.Approvals {
		return nil, fault.Busy.Errorf("the task has %d approvals pending, which is the most; wait for its owner", len(d.pending))
	}
	asking.ID, asking.Expires = ledger.NewID(), time.Now().Add(d.box.Patience).UTC()
	return &record.ApprovalOpened{Asking: asking, Subject: subject}, nil
}

func (d *Desk) expireLater(a *approval) {
	a.timer = time.AfterFunc(time.Until(a.Expires), func() {
		err := d.locked(func() error { return d.expire(a) })
		if err != nil && !errors.Is(err, errClosed) {
			slog.Error("cannot log an expiry", "err", err)
			d.mu.Lock()
			defer d.mu.Unlock()
			a.timer.Reset(retryPause)
		}
	})
}

func (d *Desk) expire(a *approval) error {
	if a.State != api.Undecided {
		return nil
	}
	return d.record("", &record.ApprovalClosed{ID: a.ID, State: api.Expired})
}

// ErrDecided means that an approval is no longer pending.
var ErrDecided = errors.New("the approval is no longer pending")

// Decision is an owner's answer.
type Decision struct {
	ID, By, From string
	Approve      bool
	Text         string
	Also         []record.Fact // to log with it
}

// Decide closes an approval, if no other decision has.
func (d *Desk) Decide(answer Decision) error {
	err := d.locked(func() error {
		a := d.pending[answer.ID]
		if a != nil && time.Now().After(a.Expires) { // a timer does not count the time that a machine sleeps
			if err := d.expire(a); err != nil {
				return err
			}
		}
		if a == nil || a.State != api.Undecided {
			return ErrDecided
		}
		closed := &record.ApprovalClosed{ID: a.ID, State: api.Denied, Answer: d.box.Clean(answer.Text), From: answer.From}
		if answer.Approve {
			var err error
			if closed.Answer, err = fit(a.Asking, closed.Answer); err != nil {
				return err
			}
			if closed.State = api.Approved; a.Rule != "" && !slices.Contains(d.task.State().Allow, a.Rule) {
				if _, err := rules.ParseSet(append(slices.Clip(d.task.State().Allow), a.Rule)); err != nil {
					return err
				}
				answer.Also = append(answer.Also, &record.Allowed{Rules: []string{a.Rule}})
			}
		}
		if err := d.record(answer.By, append(answer.Also, closed)...); err != nil || !answer.Approve || a.About != api.AboutCall {
			return err
		}
		// It comes first to a budget that was raised with it, before the other calls that wait.
		if c := a.request.call; c.tries == 0 {
			d.reserve(c, c.Cost, new(d.task.State()), true)
		} else {
			c.cuts = 0
		}
		return nil
	})
	if errors.Is(err, errClosed) {
		return ErrDecided
	}
	return err
}

// fit returns the text of an approving answer as the task gets it.
func fit(a api.Asking, text string) (string, error) {
	switch n, _ := strconv.Atoi(text); {
	case a.Free && text == "":
		return "", fault.Invalid.Errorf("the task asks for text; write: hutch approve %s ANSWER", a.ID)
	case len(a.Choices) == 0 || slices.Contains(a.Choices, text):
		return text, nil
	case n >= 1 && n <= len(a.Choices):
		return a.Choices[n-1], nil
	}
	return "", fault.Invalid.Errorf("the task asks for one of %s, or its number; write: hutch approve %s CHOICE", show.Command(a.Choices), a.ID)
}

// Ask returns the owner's answer to the task's question.
func (d *Desk) Ask(ctx context.Context, q api.Ask) (reply api.Reply, err error) {
	asking := api.Asking{About: api.AboutQuestion, Title: "Answer a question", Free: q.Free}
	for _, choice := range q.Choices {
		asking.Choices = append(asking.Choices, d.box.Clean(choice))
	}
	switch {
	case strings.TrimSpace(q.Text) == "" || len(q.Text) > limits.Question:
		return reply, fault.Invalid.Errorf("a question has from 1 to %d bytes; put more in a file, and name that", limits.Question)
	case len(q.Choices) > limits.Choices || slices.ContainsFunc(q.Choices, func(c string) bool { return c == "" || len(c) > limits.Name }):
		return reply, fault.Invalid.Errorf("a question has at most %d choices, each of 1 to %d bytes; offer fewer, or shorter ones", limits.Choices, limits.Name)
	case q.Free && len(q.Choices) > 0:
		return reply, fault.Invalid.Errorf("a question has choices or takes any text, not both")
	}
	var r *request
	err = d.locked(func() (err error) {
		var fresh record.Request
		if r, fresh, err = d.find(q.Origin, append([]string{"ask", q.Text, strconv.FormatBool(q.Free)}, q.Choices...)...); err != nil {
			return err
		}
		if r == nil || r.approval == nil || r.approval.State == api.Withdrawn {
			if r, err = d.pose(r, fresh, asking, d.box.Clean(q.Text)); err != nil {
				return err
			}
		}
		r.waiters++
		return nil
	})
	if err != nil {
		return reply, err
	}
	err = d.deliver(ctx, r, func() (bool, error) {
		reply = api.Reply{State: r.approval.State, Answer: r.approval.Answer}
		return reply.State != api.Undecided, nil
	})
	return reply, err
}

// pose puts a question to the owner: r again or, if that is nil, a fresh one.
func (d *Desk) pose(r *request, fresh record.Request, asking api.Asking, text string) (*request, error) {
	var facts []record.Fact
	if r != nil {
		fresh = r.Request
	} else {
		facts = append(facts, &record.QuestionAsked{Request: fresh})
	}
	opened, err := d.opening(fresh.ID, asking)
	if err == nil {
		opened.Text, err = Fold(text, d.task.Store)
	}
	if err == nil {
		err = d.record("", append(facts, opened)...)
	}
	return d.requests[fresh.ID], err
}

// AskHost waits for the owner to decide on the rule that a connection needs, and
// reports whether the task now has it. A rule that was refused is not asked for again.
func (d *Desk) AskHost(ctx context.Context, title, rule string) bool {
	var a *approval
	err := d.await(ctx, func() (bool, error) {
		if a == nil {
			if slices.Contains(d.task.State().Allow, rule) {
				return true, nil
			}
			if a = d.hosts[rule]; a == nil && len(d.hosts) >= limits.HostApprovals || d.box.Clean(rule) != rule {
				return true, errors.New("it is not asked")
			}
			if a == nil || a.State == api.Withdrawn {
				opened, err := d.opening(rule, api.Asking{About: api.AboutHost, Title: title, Rule: rule})
				if err == nil {
					err = d.record("", opened)
				}
				if a = d.hosts[rule]; err != nil {
					return true, err
				}
			}
		}
		return a.State != api.Undecided, nil
	})
	return err == nil && slices.Contains(d.task.State().Allow, rule)
}

// WithdrawHosts withdraws the approvals of rules that the task has been given meanwhile.
func (d *Desk) WithdrawHosts() error {
	t := d.task.State()
	if len(t.Approvals) == 0 {
		return nil
	}
	return d.locked(func() error {
		var facts []record.Fact
		for _, a := range d.pending {
			if a.Rule != "" && slices.Contains(t.Allow, a.Rule) {
				facts = append(facts, &record.ApprovalClosed{ID: a.ID, State: api.Withdrawn})
			}
		}
		return d.record("", facts...)
	})
}
