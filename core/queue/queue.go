// Package queue decides when a task may start: first come, first served, up to
// a number at once.
package queue

import (
	"slices"
	"sync"

	"hutch/internal/fault"
)

// Queue hands out turns.
type Queue struct {
	maxRunning, maxWaiting int

	mu           sync.Mutex
	running      int
	aside        int // of those, how many have given their turn to another
	waiting      []*Ticket
	held, closed bool
}

// New returns a queue with these bounds.
func New(maxRunning, maxWaiting int) *Queue {
	return &Queue{maxRunning: maxRunning, maxWaiting: maxWaiting}
}

// Ticket is one task's place.
type Ticket struct {
	queue       *Queue
	turn        chan struct{}
	left, aside bool
}

// Join returns a ticket, unless the queue is full.
func (q *Queue) Join() (*Ticket, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.hasRoom() && len(q.waiting) >= q.maxWaiting {
		return nil, fault.Busy.Errorf("the queue is full, with %d tasks waiting; wait for some to end, or raise hutchd's --max-queued", len(q.waiting))
	}
	return q.join(), nil
}

// Rejoin returns a ticket for a task of an earlier core, whatever the bounds are now.
func (q *Queue) Rejoin(running bool) *Ticket {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !running {
		return q.join()
	}
	t := &Ticket{queue: q, turn: make(chan struct{})}
	q.admit(t)
	return t
}

func (q *Queue) join() *Ticket {
	t := &Ticket{queue: q, turn: make(chan struct{})}
	q.waiting = append(q.waiting, t)
	q.advance()
	return t
}

func (q *Queue) hasRoom() bool { return !q.held && !q.closed && q.running-q.aside < q.maxRunning }

func (q *Queue) admit(t *Ticket) {
	q.running++
	close(t.turn)
}

func (q *Queue) advance() {
	for len(q.waiting) > 0 && q.hasRoom() {
		q.admit(q.waiting[0])
		q.waiting = q.waiting[1:]
	}
}

// Hold stops or restarts the giving of turns.
func (q *Queue) Hold(held bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held = held
	q.advance()
}

// Close gives no more turns.
func (q *Queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
}

// State is a queue at one moment.
type State struct {
	Running, Waiting int
	Held             bool
	MaxRunning, Room int
}

// State returns the present state.
func (q *Queue) State() State {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := State{Running: q.running, Waiting: len(q.waiting), Held: q.held, MaxRunning: q.maxRunning}
	if q.hasRoom() {
		s.Room = q.maxRunning - q.running + q.aside
	}
	return s
}

// Turn returns a channel that closes when the task may start.
func (t *Ticket) Turn() <-chan struct{} { return t.turn }

// Ready reports whether the task may start now.
func (t *Ticket) Ready() bool {
	select {
	case <-t.turn:
		return true
	default:
		return false
	}
}

// StepAside lets another task have the turn of one that waits for a person, or takes it back, room or no room.
func (t *Ticket) StepAside(aside bool) {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	if t.Ready() && !t.left {
		t.setAside(aside)
		t.queue.advance()
	}
}

func (t *Ticket) setAside(aside bool) {
	switch {
	case aside && !t.aside:
		t.queue.aside++
	case t.aside && !aside:
		t.queue.aside--
	}
	t.aside = aside
}

// Leave gives up the place or the turn. It may be called twice.
func (t *Ticket) Leave() {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case t.left:
	case t.Ready():
		t.setAside(false)
		q.running--
	default:
		q.waiting = slices.DeleteFunc(q.waiting, func(w *Ticket) bool { return w == t })
	}
	t.left = true
	q.advance()
}
