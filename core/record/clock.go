package record

import (
	"time"

	"hutch/core/api"
)

// Counting reports whether the task's time cap is being used up. Waiting for a
// person does not count until an approval expires or the task is seen to work on, or it could wait its way round the cap.
func (t *Task) Counting() bool {
	return t.State == api.Running || t.State == api.Waiting && t.Unheeded
}

// RanAt returns the task's running time.
func (t *Task) RanAt(now time.Time) time.Duration {
	if !t.Counting() {
		return t.Ran
	}
	return t.Ran + max(now.Sub(t.Since), 0)
}

// tick comes before any change to whether the task's time counts.
func (t *Task) tick(now time.Time) { t.Ran, t.Since = t.RanAt(now), now }

// Asks reports whether the task has asked a person for something, and has no answer yet.
func (t *Task) Asks() bool { return len(t.Approvals) > 0 || t.WaitsAtHub }

// wake tells running from waiting.
func (t *Task) wake() {
	if !t.State.Live() {
		return
	}
	if t.State = api.Running; t.Asks() {
		t.State = api.Waiting
	}
}

// ClockSet says that the clock has jumped while a task ran, or that the machine has slept.
type ClockSet struct {
	Booted time.Time `json:"booted"`
}

func (ClockSet) kind() string { return "task.clock_set" }

func (f ClockSet) apply(t *Task, _ *api.Event) {
	t.Since, t.Booted = t.Since.Add(f.Booted.Sub(t.Booted)), f.Booted
}
