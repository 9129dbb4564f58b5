package folder

import (
	"context"
	"sync"

	"hutch/internal/bell"
)

// Locks keeps the core's own work on overlapping folders apart, so that no task
// starts from half of a keep. The zero value is ready to use.
type Locks struct {
	mu    sync.Mutex
	held  map[string]bool
	freed bell.Bell
}

// Lock waits until nobody holds path, a folder above it or one below it.
func (l *Locks) Lock(ctx context.Context, path string) (unlock func(), err error) {
	for {
		freed := l.freed.Next()
		if l.take(path) {
			return func() { l.release(path) }, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *Locks) take(path string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for other := range l.held {
		if Within(path, other) || Within(other, path) {
			return false
		}
	}
	if l.held == nil {
		l.held = map[string]bool{}
	}
	l.held[path] = true
	return true
}

func (l *Locks) release(path string) {
	l.mu.Lock()
	delete(l.held, path)
	l.mu.Unlock()
	l.freed.Ring()
}
