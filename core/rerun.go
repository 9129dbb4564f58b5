package core

import (
	"context"
	"errors"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/tasks"
)

// errSettled means that a task cannot run again, since its changes have been kept or undone.
var errSettled = errors.New("start a new one with hutch run")

// rerun runs an interrupted task again or, with a message for it, an agent that has ended in any way.
func (s *Tasks) rerun(ctx context.Context, who Caller, id string, told *record.Told, on string) (api.Task, error) {
	t, unlock, err := s.lockEnded(ctx, who, id)
	if err != nil {
		return t.Task, err
	}
	defer unlock()
	if t.State != api.Interrupted && told == nil || t.Applied != "" || t.Changes == api.Undone || t.Changes == api.Kept {
		return t.Task, fault.Conflict.Errorf("task %s is %s and its changes are %s; %w", t.ID, t.State, t.Changes, errSettled)
	}
	move, err := s.boxes.move(ctx, &t, on)
	if err != nil {
		return t.Task, err
	}
	facts := []record.Fact{record.Requeued{Changed: t.Changed, Intact: t.State != api.Interrupted, Move: move}}
	if told != nil {
		facts = append(facts, told)
	}
	s.live.awaitRelease(t.ID)
	ticket, err := s.queue.Join()
	if err != nil {
		return t.Task, err
	}
	r, err := s.enlist(t, ticket)
	if err != nil {
		return t.Task, err
	}
	if err := r.record(who.Name, facts...); err != nil {
		r.retire()
		return t.Task, err
	}
	go r.live()
	if r.away != nil {
		return r.away.awaitNews(ctx).Task, nil
	}
	if ticket.Ready() {
		t, err = r.until(ctx, func(t record.Task, _ *tasks.Slot) bool { return t.State != api.Queued })
		return t.Task, err
	}
	return r.snapshot().Task, nil
}
