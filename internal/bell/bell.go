// Package bell wakes goroutines that wait for some state to change.
package bell

import "sync"

// Bell is ready to use as its zero value.
type Bell struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Ring closes. Take it before reading the
// state, so that no change falls between the two.
func (b *Bell) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Ring wakes everyone who waits.
func (b *Bell) Ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
