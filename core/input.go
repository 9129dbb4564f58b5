package core

import (
	"context"
	"math"
	"slices"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/tasks"
	"hutch/tasks/wire"
)

// Type is Input for what a person types. Keys that find the task queued or
// paused are dropped, and Ctrl-C then stops it.
func (s *Tasks) Type(ctx context.Context, who Caller, ref string, keys []byte) (api.Input, error) {
	const ctrlC = 3
	t, r, err := s.findOwn(who, ref)
	switch {
	case r == nil || t.State.Live() || t.State.Ended():
		return s.Input(ctx, who, ref, AtEnd, keys, false)
	case slices.Contains(keys, ctrlC):
		err = r.stop(who.Name, api.Stopped)
	}
	return api.Input{}, err
}

// AtEnd as an offset appends to whatever the task has taken.
const AtEnd = -1

// Input writes to a task's stdin, and returns when it has been taken. Bytes
// that the task already has are dropped, so a write can be repeated.
func (s *Tasks) Input(ctx context.Context, who Caller, ref string, offset int64, data []byte, eof bool) (api.Input, error) {
	t, r, err := s.findOwn(who, ref)
	if r == nil || !t.Stdin && (t.Terminal == nil || !t.Terminal.Stdin) {
		return api.Input{Closed: true}, err
	}
	if r.away != nil {
		return r.away.input(ctx, input{offset, data, eof})
	}
	var (
		slot  *tasks.Slot
		taken api.Input
	)
	takenUpTo := func(end int64) error {
		t, err := r.until(ctx, func(t record.Task, s *tasks.Slot) bool {
			if slot = s; !t.State.Live() {
				return false
			}
			status := slot.Status()
			taken = api.Input{Offset: status.Input, Closed: status.InputClosed}
			return status.Heard && (taken.Closed || taken.Offset >= end)
		})
		taken.Closed = taken.Closed || t.State.Ended()
		return err
	}
	if err := takenUpTo(0); err != nil || taken.Closed {
		return taken, err
	}
	if offset == AtEnd {
		offset = taken.Offset
	}
	if offset > taken.Offset {
		return taken, fault.Conflict.Errorf("the task has taken %d bytes of input, not %d; go on from there", taken.Offset, offset)
	}
	for piece := range slices.Chunk(data, inputPiece) {
		slot.Send(wire.Order{Input: &wire.Input{Offset: offset, Data: piece}})
		offset += int64(len(piece))
		if err := takenUpTo(offset); err != nil || taken.Closed {
			return taken, err
		}
	}
	if eof {
		slot.Send(wire.Order{Input: &wire.Input{Offset: taken.Offset, EOF: true}})
		err = takenUpTo(math.MaxInt64)
	}
	return taken, err
}
