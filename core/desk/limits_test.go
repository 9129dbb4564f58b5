package desk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"hutch/core/api"
	"hutch/core/budget"
	"hutch/core/record"
	"hutch/core/tools"
	"hutch/internal/limits"
)

// unsynced is a task whose facts reach no disk, so that it can make thousands of requests in a second.
type unsynced struct {
	mu      sync.Mutex
	task    record.Task
	changed chan struct{}
	texts   map[string]string
}

func (u *unsynced) State() record.Task {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.task
}

func (u *unsynced) Changed() <-chan struct{} {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.changed
}

func (u *unsynced) Record(_ string, facts ...record.Fact) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, fact := range facts {
		u.task.Apply(fact, &api.Event{Time: time.Now()})
	}
	close(u.changed)
	u.changed = make(chan struct{})
	return nil
}

func (u *unsynced) Checkpoint(facts ...record.Fact) error {
	return u.Record("", append(facts, &record.Checkpointed{})...)
}

func (*unsynced) History() iter.Seq2[*api.Event, error] {
	return func(func(*api.Event, error) bool) {}
}

func (u *unsynced) Store(sum, text string) error { u.texts[sum] = text; return nil }

func (u *unsynced) Load(sum string) (string, error) { return u.texts[sum], nil }

// onDesk runs a test on a clock of its own. The task's one tool is named t, and is safe to repeat.
func onDesk(t *testing.T, run tools.Runner, test func(*testing.T, *Desk)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		terms, err := tools.ReadTerms(api.NewTool{RepeatFor: "24h"})
		tool, toolErr := tools.New(api.Tool{ID: "t", Terms: terms}, run)
		if err := errors.Join(err, toolErr); err != nil {
			t.Fatal(err)
		}
		task := &unsynced{changed: make(chan struct{}), texts: map[string]string{}}
		task.task.State, task.task.Runs = api.Running, 1
		d := New(&Box{
			Budget: budget.New(map[string]api.Money{}), Patience: time.Hour,
			Tool: func(*record.Task, string) *tools.Tool { return tool }, Clean: func(text string) string { return text },
		}, task)
		defer d.Close()
		test(t, d)
	})
}

// fill makes so many requests, and one more, which must be refused.
func fill(t *testing.T, most int, says string, try func(n int) error) {
	t.Helper()
	for n := range most {
		if err := try(n); err != nil {
			t.Fatalf("request %d of %d: %v", n+1, most, err)
		}
	}
	if err := try(most); err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("want %q, and got: %v", says, err)
	}
}

func TestATaskAsksOnlySoMuch(t *testing.T) {
	start := func(d *Desk, n int) (api.Step, error) { return d.StartStep(api.NewStep{Name: fmt.Sprint(n)}) }
	long := strings.Repeat("x", limits.Result-len("{}"))
	for _, c := range []struct {
		most int
		says string
		try  func(d *Desk, n int) error
	}{
		{limits.Requests, "10000 calls, questions and steps", func(d *Desk, n int) error { _, err := start(d, n); return err }},
		{limits.RequestsBytes / limits.Result, "268435456 bytes of text, which is the most; fork it", func(d *Desk, n int) error {
			_, err := d.Call(context.Background(), api.Call{Tool: "t", Key: fmt.Sprint(n)})
			return err
		}},
		{limits.Checkpoints, "1000 steps and checkpoints, which is the most; make its steps larger", func(d *Desk, n int) error {
			step, err := start(d, n)
			if err == nil {
				_, err = d.FinishStep(step)
			}
			return err
		}},
		{limits.ModelRequests, "100000 requests to its model, which is the most; fork it", func(d *Desk, _ int) error {
			settle, err := d.Meter(context.Background(), Metering{})
			if err == nil {
				settle(record.ModelFinished{})
			}
			return err
		}},
		{limits.Children, "16 children", func(d *Desk, n int) error {
			child, err := d.Delegate(api.Origin{}, fmt.Sprint(n), 0)
			return cmp.Or(err, d.task.Record("", &record.ChildSettled{Child: child.ID}))
		}},
	} {
		onDesk(t, func(context.Context, tools.Call) tools.Outcome { return tools.Outcome{Effect: tools.Done, Text: long} }, func(t *testing.T, d *Desk) {
			fill(t, c.most, c.says, func(n int) error { return c.try(d, n) })
		})
	}
}

func TestOnlySoManyCallsAreOpen(t *testing.T) {
	onDesk(t, func(ctx context.Context, _ tools.Call) tools.Outcome { <-ctx.Done(); return tools.Outcome{} }, func(t *testing.T, d *Desk) {
		gone, leave := context.WithCancel(t.Context())
		leave()
		fill(t, limits.OpenCalls, "64 calls without a result, which is the most; wait", func(n int) error {
			if _, err := d.Call(gone, api.Call{Tool: "t", Key: fmt.Sprint(n)}); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		})
	})
}

func TestOwnerIsAskedAboutOnlySoManyHosts(t *testing.T) {
	onDesk(t, nil, func(t *testing.T, d *Desk) {
		for n := range limits.HostApprovals + 1 {
			began := time.Now()
			d.AskHost(t.Context(), "Reach it", fmt.Sprintf("h%d.test", n)) // until that expires
			if asked := time.Since(began) > 0; asked != (n < limits.HostApprovals) {
				t.Fatalf("host %d was asked about: %t", n+1, asked)
			}
		}
	})
}

func TestCallThatKeepsFailingWaitsForTheOwner(t *testing.T) {
	var tries atomic.Int64
	onDesk(t, func(context.Context, tools.Call) tools.Outcome { tries.Add(1); return tools.Outcome{} }, func(t *testing.T, d *Desk) {
		ctx, cancel := context.WithTimeout(t.Context(), d.box.Patience/2)
		defer cancel()
		_, err := d.Call(ctx, api.Call{Tool: "t"})
		if pending := len(d.task.State().Approvals); tries.Load() != limits.CallTries || pending != 1 {
			t.Errorf("%d tries, and %d approvals: %v", tries.Load(), pending, err)
		}
	})
}
