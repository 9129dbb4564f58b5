package core

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"hutch/core/ledger"
	"hutch/internal/fault"
)

var errClosing = fault.Busy.Errorf("the box is shutting down; try again once it has started")

// roster holds every run, until its slot is released.
type roster struct {
	mu      sync.Mutex
	byID    map[string]*run
	closing bool
}

func (s *roster) add(r *run) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return errClosing
	}
	if s.byID == nil {
		s.byID = map[string]*run{}
	}
	s.byID[r.id] = r
	return nil
}

func (s *roster) remove(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, r.id)
}

// get returns a task's run, unless only the release of its slot is left.
func (s *roster) get(id string) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.byID[id]; r != nil && !r.isOver() {
		return r
	}
	return nil
}

func (s *roster) all() []*run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.byID))
}

// startingWith returns the one run whose id does, or nil.
func (s *roster) startingWith(prefix string) *run {
	matches := slices.DeleteFunc(s.all(), func(r *run) bool { return !strings.HasPrefix(r.id, prefix) })
	r, _ := ledger.One(prefix, matches, nil)
	return r
}

// awaitRelease returns once an ended task's layer is unmounted.
func (s *roster) awaitRelease(id string) {
	s.mu.Lock()
	r := s.byID[id]
	s.mu.Unlock()
	if r != nil {
		r.retireNow()
	}
}

// close refuses new runs from now on.
func (s *roster) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = true
}

// closeIfIdle is close if only servers run, and reports whether it has closed.
func (s *roster) closeIfIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = s.closing || !slices.ContainsFunc(slices.Collect(maps.Values(s.byID)), func(r *run) bool { return !r.isServer })
	return s.closing
}

func (s *roster) isClosing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closing
}
