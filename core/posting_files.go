package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"hutch/core/api"
	"hutch/core/fleet"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/internal/frames"
	"hutch/internal/limits"
	"hutch/tasks"
	"hutch/tasks/layer"
	"hutch/tasks/parcel"
	"hutch/tasks/pool"
)

// readyToSend readies the layer of a task that is to run on another box, and returns what Sent says of that.
func (f *files) readyToSend(t *record.Task) (sent record.Sent, _ error) {
	if t.Slot.Layer == "" {
		return record.Sent{Layer: pool.NewID()}, f.host.Pool.MakeRoom(0)
	}
	if err := f.rewind(t, t.Base); err != nil {
		return sent, err
	}
	sent.Layer = t.Slot.Layer
	err := f.withPosted(t, func(l layer.Layer) error {
		file, size, err := l.AppendOutput()
		sent.Output = size
		file.Close()
		return err
	})
	return sent, err
}

// withPosted calls use with such a task's layer here, which it makes if need be.
func (f *files) withPosted(t *record.Task, use func(layer.Layer) error) error {
	l, err := layer.OpenOrCreate(f.host.Layers, t.Slot.Layer)
	if err != nil {
		return err
	}
	defer l.Close()
	return use(l)
}

// limitPosted bounds what a worker can make this box store. That has held the task to its cap; a layer that is replaced whole takes twice as much for a while.
func limitPosted(l layer.Layer, t *record.Task) error {
	return l.Limit(2*t.Caps.Disk+outputSlack, t.Held)
}

func (f *files) openPosted(t *record.Task) error {
	return f.withPosted(t, func(l layer.Layer) error { return limitPosted(l, t) })
}

func (f *files) touched(t *record.Task) (touched bool) {
	err := f.withPosted(t, func(l layer.Layer) (err error) { touched, err = l.Touched(); return err })
	return touched || err != nil
}

// takeOutput adds the guest's output to the layer here, from where that ends.
func (p *posting) takeOutput(ctx context.Context, s *fleet.Session, t *record.Task) error {
	return p.owner.files.withPosted(t, func(l layer.Layer) error {
		file, size, err := l.AppendOutput()
		if err != nil {
			return err
		}
		defer file.Close()
		from, err := s.Open(ctx, guestPath(t.Away.Guest, "output"), max(size-t.Away.Output, 0))
		if err != nil {
			return err
		}
		defer from.Close()
		for in := frames.NewReader(from); ; {
			frame, err := in.Next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if frame.Stream() <= frames.Stderr {
				if _, err := file.WriteAt(frame, size); err != nil {
					return err
				}
				size += int64(len(frame))
			}
			p.mu.Lock()
			if p.heard.Heard, p.heard.Output = true, size; frame.Stream() == frames.Suspended {
				p.heard.Suspensions++
			}
			p.mu.Unlock()
			p.changed.Ring()
		}
	})
}

// gather brings the layer here up to date with the guest's, and calls any then while it stays so, or until that unlocks it.
// All that is sent has arrived before any of it is written, so a link that is cut leaves the layer as it was.
func (p *posting) gather(ctx context.Context, s *fleet.Session, home bool, then func(_ layer.Layer, unlock func()) error) error {
	p.gathering.Lock()
	unlock := sync.OnceFunc(p.gathering.Unlock)
	defer unlock()
	t, f := p.snapshot(), p.owner.files
	if t.Away == nil || p.settled {
		return fault.Conflict.Errorf("task %s has just ended", t.ID)
	}
	from, err := s.Open(ctx, guestPath(t.Away.Guest, "layer"), layerSince{p.mark, home})
	if err != nil {
		return err
	}
	defer from.Close()
	spool, err := f.host.Layers.Spool()
	if err != nil {
		return err
	}
	defer spool.Close()
	most := t.Caps.Disk + outputSlack
	if size, err := io.Copy(spool, io.LimitReader(from, most)); err != nil || size == most {
		return cmp.Or(err, errors.New("its files take more than its disk cap once they are copied; run it again with a larger --disk"))
	}
	return f.withPosted(&t, func(l layer.Layer) error {
		var head layerHead
		in := parcel.NewReader(io.NewSectionReader(spool, 0, math.MaxInt64))
		in.Room, p.mark = f.host.Layers.MakeRoom, ""
		if err := in.Decode(&head); err != nil {
			return err
		}
		if err := layer.Travels(home).Unpack(l, in, head.Whole); err != nil {
			return fmt.Errorf("its files could not be stored: %w", err)
		}
		if p.mark = head.Mark; then == nil {
			return nil
		}
		return then(l, unlock)
	})
}

// withFiles is gather for a task that runs.
func (p *posting) withFiles(home bool, use func(_ layer.Layer, unlock func()) error) error {
	now, _ := p.presence()
	err := fleet.ErrCut
	if now.Up {
		err = p.gather(p.life, now.Session, home, use)
	}
	if errors.Is(err, fleet.ErrCut) {
		return fault.Busy.Errorf("the box %s, which has the task's files, does not answer; try again", p.snapshot().Box)
	}
	return err
}

// gatherAll brings in what the tasks on workers have changed so far, as far as those answer.
func (s *Boxes) gatherAll() {
	_ = all(s.tasks.live.all(), func(r *run) error { // one that does not has what has come
		if t := r.snapshot(); t.Away != nil && t.State != api.Queued {
			return r.away.withFiles(true, nil)
		}
		return nil
	})
}

// checkpoint is taken here, so that the task can go on from it on any box.
func (p *posting) checkpoint(by string, then []record.Fact) error {
	if err := p.owner.files.mirrors.WaitDurable(p.snapshot().Base); err != nil {
		return err
	}
	return p.withFiles(true, func(l layer.Layer, _ func()) error {
		meter, err := l.Meter()
		if err != nil {
			return err
		}
		defer meter.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		_, held := meter.Read()
		if p.task.Held+held > p.task.Caps.Disk {
			return fault.Conflict.Errorf("the task's checkpoints have used up its disk cap; give it a larger --disk")
		}
		if err := l.Checkpoint(p.owner.files.host.Layers, len(p.task.Checkpoints)+1); err != nil {
			return err
		}
		if err := p.recordLocked(by, append([]record.Fact{record.Checkpointed{Held: held}}, then...)...); err != nil {
			return err
		}
		return limitPosted(l, &p.task)
	})
}

// input passes on some of stdin, once the guest runs.
func (p *posting) input(ctx context.Context, in input) (taken api.Input, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	t, err := p.until(ctx, func(t record.Task, _ *tasks.Slot) bool { return t.State.Live() })
	if err == nil && t.Away != nil {
		err = p.persist(ctx, func(s *fleet.Session) (err error) {
			path := guestPath(t.Away.Guest, "input")
			if in.Offset == AtEnd { // with an offset, the write can be repeated
				if taken, err = s.Call[api.Input](ctx, path, input{Offset: AtEnd}); err != nil {
					return err
				}
				in.Offset = taken.Offset
			}
			taken, err = s.Call[api.Input](ctx, path, in)
			return err
		})
	}
	if p.life.Err() != nil {
		return api.Input{Closed: true}, nil
	}
	return taken, err
}

// signal reports whether the guest has had one.
func (p *posting) signal(number int) bool {
	t := p.snapshot()
	now, _ := p.presence()
	if !now.Up || !t.State.Live() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), limits.StopGrace)
	defer cancel()
	_, err := now.Session.Call[struct{}](ctx, guestPath(t.Away.Guest, "signal"), number)
	return err == nil
}
