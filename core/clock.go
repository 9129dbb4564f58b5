package core

import (
	"time"

	"golang.org/x/sys/unix"

	"hutch/core/record"
)

// clockSlack is far more than lies between the readings of two clocks.
const clockSlack = 10 * time.Second

// booted returns when the machine started, by its clock as that is now. It moves only when the clock is set, or the machine sleeps.
func booted() time.Time {
	var up unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &up) // it fails only for a bad pointer
	return time.Now().Add(-time.Duration(up.Nano())).UTC().Truncate(time.Second)
}

// noteClockLocked keeps a jump of the clock from counting as a task's running time, or against it.
func (r *run) noteClockLocked() {
	t := &r.task
	if r.slot == nil || t.State.Ended() || t.Booted.IsZero() {
		return
	}
	if f := (record.ClockSet{Booted: booted()}); f.Booted.Sub(t.Booted).Abs() > clockSlack {
		if err := r.owner.ledger.Record(t, "", f); err != nil {
			complain("cannot log a jump of the clock", err, "task", r.id)
			t.Apply(f, nil)
		}
	}
}
