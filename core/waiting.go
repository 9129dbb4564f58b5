package core

import (
	"time"

	"hutch/core/api"
	"hutch/core/record"
)

const (
	// idleCheck is how often a task that waits for a person is looked at.
	idleCheck = 5 * time.Second
	// idleCPU is the most that it may have used each time. A program that only keeps a connection alive is far below.
	idleCPU = idleCheck / 10
)

// followClockLocked acts on a change in whether a task waits. One whose time does not count gives up its turn too.
func (r *run) followClockLocked() {
	waits := r.task.Asks() && !r.task.Unheeded
	if r.ticket.StepAside(waits); r.task.State.Live() {
		r.slot.Send(r.clockOrder())
	}
	if r.idling != nil {
		r.idling.Stop()
	}
	if waits {
		r.checkIdleLocked()
	}
}

func (r *run) checkIdleLocked() {
	before := r.slot.Counters().CPU
	r.idling = time.AfterFunc(idleCheck, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		switch {
		case !r.task.Asks() || r.task.Unheeded:
		case r.task.State == api.Waiting && r.slot.Counters().CPU-before > idleCPU:
			complain("cannot log that a task works on", r.recordLocked("", record.WorksOn{}), "task", r.id)
		default:
			r.checkIdleLocked()
		}
	})
}
