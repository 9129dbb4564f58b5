package core

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"hutch/core/api"
	"hutch/core/fleet"
	"hutch/core/phrase"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
	"hutch/tasks"
)

// follow is one try at all of that.
func (p *posting) follow(ctx context.Context, s *fleet.Session) (last pulse, err error) {
	t := p.snapshot()
	guest, told := t.Away.Guest, (*wish)(nil)
	// A later core either has the guest or is a copy of the box, on which it must not run too.
	if now, _ := p.presence(); t.State == api.Queued && t.Stopping == "" && cmp.Or(p.orderedOf, now.Core) == now.Core {
		p.orderedOf = now.Core
		if told, err = p.order(ctx, s, &t); err != nil {
			return last, err
		}
	}
	p.setObeyed(told)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	both, following := errgroup.WithContext(ctx)
	var telling sync.WaitGroup
	telling.Go(func() {
		if err := p.keepTelling(following, s, guest, told); following.Err() == nil {
			fail(err)
		}
	})
	both.Go(func() error { return p.takeOutput(following, s, &t) })
	both.Go(func() error {
		return s.Each(following, guestPath(guest, "pulse"), nil, func(now pulse) error {
			err := p.take(last, now)
			last = now
			return err
		})
	})
	if err = both.Wait(); err == nil && last.Ended == nil {
		err = errors.New("it did not say how the task ended")
	}
	telling.Wait()
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return pulse{}, err
	}
	t = p.snapshot()
	home, changed := t.Stepping || last.Ended.State == api.Interrupted, last.Ended.Changed
	if last.Started && (home || changed.Total() > 0 || changed.Problem != "" || p.owner.files.touched(&t)) {
		err = p.gather(ctx, s, home, nil)
	}
	return last, err
}

func (p *posting) order(ctx context.Context, s *fleet.Session, t *record.Task) (*wish, error) {
	f := p.owner.files
	o := order{
		Task: t.ID, By: t.User, Spec: t.Spec, Ambient: t.Ambient, Base: t.Base, Place: placeOf(t), HasLayer: t.Runs > 0 || t.Branched,
		Urgent: isUrgent(t.Spec), Wish: p.wish(),
	}
	if !f.touched(t) {
		o.Omitted = t.Omitted
	}
	var err error
	if len(t.EnvNames) > 0 {
		err = f.papers.read(t.ID, envPaper, &o.Env)
	}
	if t.Payload && err == nil {
		o.Payload, err = os.ReadFile(f.papers.payload(t.ID))
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.starting, cancel)() // a stop does not wait for its files to be sent
	_, err = s.Call[struct{}](ctx, guestPath(t.Away.Guest, "order"), o)
	if fault.KindOf(err) == fault.Conflict {
		err = fmt.Errorf("%w: %w", errRefused, err)
	}
	return &o.Wish, err
}

// placeOf is the same for tasks whose bases are much alike.
func placeOf(t *record.Task) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, t.Person.UID, workspacePath(t.Spec))))
}

func (p *posting) wish() wish {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &p.task
	return wish{
		Stop: t.Stopping, Paused: t.State == api.Paused, Waits: t.Asks() && !t.Unheeded, Allow: t.Allow, Upload: t.Caps.Upload,
		Size: *cmp.Or(p.deferred.Resize, &api.Size{}), Hangup: p.deferred.Hangup,
	}
}

// keepTelling passes on each change to what the task may do.
func (p *posting) keepTelling(ctx context.Context, s *fleet.Session, guest string, told *wish) error {
	for {
		changed := p.changed.Next()
		if now := p.wish(); !reflect.DeepEqual(told, &now) {
			if _, err := s.Call[struct{}](ctx, guestPath(guest, "wish"), now); err != nil {
				return err
			}
			told = &now
			p.setObeyed(told)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (p *posting) setObeyed(w *wish) {
	defer p.changed.Ring()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.obeyed = w
}

// awaitObeyed returns once a change has taken effect on the worker. A nil posting is a run on this box, where it has.
func (p *posting) awaitObeyed() error {
	if p == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), limits.StopGrace)
	defer cancel()
	t, err := p.until(ctx, func(t record.Task, _ *tasks.Slot) bool {
		now := p.wish()
		p.mu.Lock()
		defer p.mu.Unlock()
		return t.Away == nil || t.State == api.Queued && t.Stopping == "" || reflect.DeepEqual(p.obeyed, &now)
	})
	if err != nil {
		return fault.Busy.Errorf("that is logged, but the box %s has not confirmed it; it is told as soon as it answers, and freezes the task if it is cut off", t.Box)
	}
	return nil
}

// take logs what is new in a pulse.
func (p *posting) take(before, now pulse) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	t, clean := &p.task, p.owner.keys.clean
	var facts []record.Fact
	if now.Started && t.State == api.Queued {
		notes := phrase.Each(now.Notes[:min(len(now.Notes), limits.Patterns)], func(note string) string { return show.Line(clean(phrase.Clip(note, 1000))) })
		if facts = append(facts, record.Started{Slot: t.Slot, Base: t.Base, Notes: notes}); p.owner.queue.State().Held {
			facts = append(facts, record.Paused{})
		}
	}
	// A worker logs them ever less often, and is held to that.
	mayCount := now.Ended != nil && before.Ended == nil || p.counted < 20+int(time.Since(t.Created)/lastTrafficBatch)
	if mayCount && (!slices.Equal(now.Reached, p.told.Reached) || !slices.Equal(now.Refused, p.told.Refused)) {
		p.counted, p.told = p.counted+1, now
		facts = append(facts, record.Counted{Reached: fitTraffic(now.Reached, clean), Refused: fitTraffic(now.Refused, clean), SoFar: true})
	}
	if now.WorksOn && t.State == api.Waiting && !t.Unheeded {
		facts = append(facts, record.WorksOn{})
	}
	if len(facts) == 0 {
		return nil
	}
	return p.recordLocked("", facts...)
}

// fitTraffic holds what a worker says of connections to what a box's own proxy would log.
func fitTraffic(said []api.Traffic, clean func(string) string) (fit []api.Traffic) {
	short := func(text string) string { return show.Cut(clean(text), limits.Name) }
	for _, t := range said[:min(len(said), 2*limits.Targets)] {
		t.Target, t.Reason, t.Rule = short(t.Target), short(t.Reason), short(t.Rule)
		fit = append(fit, t)
	}
	return fit
}
