package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/internal/frames"
	"hutch/internal/limits"
	"hutch/tasks"
	"hutch/tasks/wire"
)

// killAfter is how long past its grace a supervisor has to report the end.
const killAfter = 3 * time.Second

// Stop ends a task, and returns it once it has ended. Any owner of the box may.
func (s *Tasks) Stop(ctx context.Context, who Caller, ref string) (api.Task, error) {
	t, r, err := s.find(who, ref)
	if r == nil {
		return t.Task, err
	}
	if err := r.stop(who.Name, api.Stopped); err != nil {
		return t.Task, unlogged("is being stopped", err)
	}
	if err := r.away.awaitObeyed(); err != nil {
		return t.Task, err
	}
	return r.wait(ctx)
}

func unlogged(what string, err error) error { return fmt.Errorf("it %s, but %w", what, err) }

func (r *run) stop(by string, as api.State) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.abort()
	if r.task.State == "" || r.task.State.Ended() || r.task.Stopping != "" {
		return nil
	}
	if r.slot != nil {
		grace := limits.StopGrace
		if r.task.State == api.Paused {
			grace = 0 // it was paused for a reason
		}
		r.terminate(grace)
	}
	return r.insistLocked(by, record.Stopping{As: as})
}

// terminate has the supervisor end the command, and kills the unit if it does not.
func (r *run) terminate(grace time.Duration) {
	slot := r.slot
	go func() {
		kill := time.AfterFunc(grace+killAfter, func() {
			if status := slot.Status(); status.Exit == nil && !status.Lost {
				complain("cannot kill a task", slot.Kill(), "task", r.id)
			}
		})
		defer kill.Stop()
		slot.Send(wire.Order{Stop: &wire.Stop{Grace: grace}})
		if slot.Frozen() {
			complain("cannot thaw a task", slot.Freeze(false), "task", r.id)
		}
		<-r.retired
	}()
}

// Pause freezes a running task. Any owner of the box may.
func (s *Tasks) Pause(who Caller, ref string) (api.Task, error) {
	t, r, err := s.find(who, ref)
	if err != nil {
		return t.Task, err
	}
	if !t.State.Live() && t.State != api.Paused {
		return t.Task, fault.Conflict.Errorf("task %s is %s; only a running task can be paused", t.ID, t.State)
	}
	err = r.pause(who.Name)
	return r.snapshot().Task, err
}

func (r *run) pause(by string) error { return cmp.Or(r.freeze(by), r.away.awaitObeyed()) }

func (r *run) freeze(by string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.task.State.Live() && r.task.State != api.Paused || r.task.Stopping != "" {
		return nil
	}
	if r.slot != nil {
		if err := r.slot.Freeze(true); err != nil {
			return err
		}
	}
	if r.task.State == api.Paused {
		return nil
	}
	if err := r.insistLocked(by, record.Paused{}); err != nil {
		return unlogged("is paused", err)
	}
	return nil
}

// Resume thaws a paused task, or runs an interrupted one again on its layer.
func (s *Tasks) Resume(ctx context.Context, who Caller, ref string, req api.Resume) (api.Task, error) {
	t, r, err := s.find(who, ref)
	switch {
	case err == nil && req.On != "" && !t.State.Ended():
		return t.Task, fault.Conflict.Errorf("task %s is %s; only an interrupted task can go to another box", t.ID, t.State)
	case err != nil, t.State.Live():
		return t.Task, err
	case t.For != "" && (r == nil || r.confined.Load()):
		return t.Task, errGuest(&t)
	case t.State == api.Paused:
		err = r.resume(who.Name)
		return r.snapshot().Task, err
	case t.Serves != "":
		return t.Task, errServes(&t)
	case t.State == api.Interrupted:
		return s.rerun(ctx, who, t.ID, nil, req.On)
	}
	return t.Task, fault.Conflict.Errorf("task %s is %s; only a paused or an interrupted task can be resumed", t.ID, t.State)
}

func (r *run) resume(by string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.task.State != api.Paused || r.task.Stopping != "" || r.confined.Load() {
		return nil
	}
	if err := r.recordLocked(by, record.Resumed{}); err != nil || r.away != nil {
		return err
	}
	// The clock goes first, unless a long start order still fills the frozen supervisor's socket.
	sent := make(chan struct{})
	go func(order wire.Order, slot *tasks.Slot) { slot.Send(order); close(sent) }(r.clockOrder(), r.slot)
	select {
	case <-sent:
	case <-time.After(time.Second):
	}
	defer r.sendDeferredLocked()
	return r.slot.Freeze(false)
}

func (r *run) clockOrder() wire.Order { return wire.Order{Clock: new(clock(&r.task))} }

// clock returns the running time that a task has left, which has no end while it waits for a person.
func clock(t *record.Task) wire.Clock {
	if t.State == api.Waiting && !t.Counting() {
		return wire.Clock{Left: 100 * 365 * 24 * time.Hour}
	}
	return wire.Clock{Left: t.Caps.Timeout() - t.RanAt(time.Now())}
}

// PauseAll freezes every task and holds new ones in the queue.
func (s *Tasks) PauseAll(who Caller) error {
	s.pausing.Lock()
	defer s.pausing.Unlock()
	s.queue.Hold(true)
	err := all(s.live.all(), func(r *run) error { return r.pause(who.Name) })
	return errors.Join(err, s.ledger.Note(who.Name, record.BoxPaused{}))
}

// AllPaused reports whether new tasks are held.
func (s *Tasks) AllPaused() bool { return s.queue.State().Held }

// ResumeAll thaws every paused task and lets the queue move.
func (s *Tasks) ResumeAll(who Caller) error {
	s.pausing.Lock()
	defer s.pausing.Unlock()
	if err := s.ledger.Note(who.Name, record.BoxResumed{}); err != nil {
		return err
	}
	s.queue.Hold(false)
	return all(s.live.all(), func(r *run) error { return r.resume(who.Name) })
}

// all acts on runs side by side, so that none waits for another's event to be
// synced. It returns one of the errors.
func all(runs []*run, do func(*run) error) error {
	var group errgroup.Group
	for _, r := range runs {
		group.Go(func() error { return do(r) })
	}
	return group.Wait()
}

// Control passes on a signal, a new terminal size or a closed stream.
func (s *Tasks) Control(who Caller, ref string, c api.Control) error {
	_, r, err := s.findOwn(who, ref)
	if r == nil {
		return err
	}
	if r.away != nil {
		if c.Signal != 0 && r.away.signal(c.Signal) {
			c.Signal = 0
		}
		defer r.changed.Ring() // the rest goes with its wish
	}
	r.mu.Lock()
	// Nothing can handle a signal unless the task runs, so then one that asks for an end gets it.
	ends := slices.Contains([]unix.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGQUIT, unix.SIGKILL}, unix.Signal(c.Signal))
	r.deferred = api.Control{Resize: cmp.Or(c.Resize, r.deferred.Resize), Hangup: c.Hangup | r.deferred.Hangup}
	if r.task.State.Live() && r.slot != nil {
		r.deferred.Signal, ends = c.Signal, false
		r.sendDeferredLocked()
	}
	r.mu.Unlock()
	if ends {
		return r.stop(who.Name, api.Stopped)
	}
	return nil
}

func (r *run) sendDeferredLocked() {
	c := r.deferred
	if r.deferred = (api.Control{}); c.Resize != nil {
		r.slot.Send(wire.Order{Resize: (*wire.Size)(c.Resize)})
	}
	for _, stream := range []frames.Stream{frames.Stdout, frames.Stderr} {
		if c.Hangup&byte(stream) != 0 {
			r.slot.Send(wire.Order{Hangup: stream})
		}
	}
	if c.Signal != 0 {
		r.slot.Send(wire.Order{Signal: c.Signal})
	}
}
