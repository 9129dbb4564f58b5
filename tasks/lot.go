package tasks

import (
	"sync"
	"time"

	"hutch/internal/bell"
)

const (
	// refillDelay keeps the making of a slot from competing with a short task
	// that has just taken one.
	refillDelay = 15 * time.Millisecond
	// refillRetry is the pause after a failure, which the next claim also reports.
	refillRetry = 5 * time.Second
	// rushLasts is how long after a claim has found no slot they are made in a hurry.
	rushLasts = 250 * time.Millisecond
	// builders is more than one since much of the making of a slot is waiting.
	builders = 3
)

// lot keeps slots parked. When tasks keep coming for one unchanged folder, it
// also mounts that folder in the next slot ahead of time.
type lot struct {
	build   func(hurry bool) (*Slot, error)
	parked  chan *Slot
	vacant  chan struct{} // the places that are neither taken nor being filled
	changed chan struct{}
	closing chan struct{}
	workers sync.WaitGroup
	calm    sync.Mutex

	mu        sync.Mutex
	missed    time.Time // when a claim last found no slot
	last      site      // of the last claim
	repeated  bool      // and of the one before
	furnished *Slot
}

// site is a base and where it is mounted.
type site struct{ base, at string }

func newLot(size int, build func(hurry bool) (*Slot, error)) *lot {
	return &lot{build: build, parked: make(chan *Slot, size), vacant: make(chan struct{}, size), changed: make(chan struct{}, 1), closing: make(chan struct{})}
}

// open makes one slot, to report a machine that cannot, and the rest in the background.
func (l *lot) open() error {
	first, err := l.build(false)
	if err != nil {
		return err
	}
	select {
	case l.parked <- first:
	default:
		first.Discard()
	}
	for range cap(l.parked) - 1 {
		l.vacant <- struct{}{}
	}
	for range builders {
		l.workers.Go(l.refill)
	}
	l.workers.Go(func() {
		for l.await(l.changed) && l.giveWay() {
			l.furnishAhead()
		}
	})
	return nil
}

func (l *lot) refill() {
	for l.await(l.vacant) && l.giveWay() {
		slot, err := l.buildAhead()
		if complain("cannot park a slot", err); err == nil {
			l.parked <- slot
			l.notice()
		} else if l.await(time.After(refillRetry)) {
			l.vacant <- struct{}{}
		}
	}
}

// buildAhead makes one slot at a time, other than in a rush, to leave tasks the CPU.
func (l *lot) buildAhead() (*Slot, error) {
	if !l.rushed() {
		l.calm.Lock()
		defer l.calm.Unlock()
	}
	return l.build(l.rushed())
}

// await receives from c, unless the lot closes.
func (l *lot) await[T any](c <-chan T) bool {
	select {
	case <-c:
	case <-l.closing:
	}
	select {
	case <-l.closing:
		return false
	default:
		return true
	}
}

func (l *lot) giveWay() bool { return l.rushed() || l.await(time.After(refillDelay)) }

func (l *lot) rushed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.missed) < rushLasts
}

func (l *lot) notice() {
	bell.Nudge(l.changed)
}

// unpark returns nil if no slot is parked.
func (l *lot) unpark() *Slot {
	select {
	case slot := <-l.parked:
		l.vacant <- struct{}{}
		return slot
	default:
		return nil
	}
}

func (l *lot) furnishAhead() {
	l.mu.Lock()
	want, old := l.last, l.furnished
	if !l.repeated || old != nil && old.site == want {
		l.mu.Unlock()
		return
	}
	l.furnished = nil
	l.mu.Unlock()
	if old != nil {
		l.workers.Go(old.Discard)
	}
	slot := l.unpark()
	if slot == nil {
		return
	}
	err := slot.furnish(Workspace{Base: want.base, At: want.at})
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.furnished = slot
	} else { // the base may be gone; a claim reports any real trouble
		l.repeated = false
		l.workers.Go(slot.Discard)
	}
}

// take returns a slot that has w mounted already, or nothing yet.
func (l *lot) take(w Workspace) (*Slot, error) {
	defer l.notice()
	for slot := l.takeFurnished(w); ; slot = nil {
		if slot == nil {
			slot = l.unpark()
		}
		if slot == nil {
			l.mu.Lock()
			l.missed = time.Now()
			l.mu.Unlock()
			return l.build(true)
		}
		if slot.fresh() {
			return slot, nil
		}
		l.workers.Go(slot.Discard)
	}
}

func (l *lot) takeFurnished(w Workspace) (slot *Slot) {
	if len(w.Reads) > 0 || w.Home != "" {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	want := site{w.Base, w.At}
	l.last, l.repeated = want, l.last == want
	if l.furnished != nil && l.furnished.site == want {
		slot, l.furnished = l.furnished, nil
	}
	return slot
}

func (l *lot) count() int { return len(l.parked) }

// close discards the parked slots. Nobody takes one any more.
func (l *lot) close() {
	close(l.closing)
	l.workers.Wait()
	for len(l.parked) > 0 {
		l.workers.Go((<-l.parked).Discard)
	}
	if l.furnished != nil {
		l.furnished.Discard()
	}
	l.workers.Wait()
}
