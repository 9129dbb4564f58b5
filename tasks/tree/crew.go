package tree

import (
	"cmp"
	"runtime"
	"sync"
)

// Crew spreads a recursive walk over the machine's cores. Its capacity is the
// number of workers besides the caller.
type Crew chan struct{}

// NewCrew returns a crew for one walk.
func NewCrew() Crew { return make(Crew, min(2*runtime.GOMAXPROCS(0), 16)-1) }

// Each calls do for every item, on a worker if one is idle and else in place,
// so calls may nest. It stops at an error, and returns the first.
func (c Crew) Each[T any](items []T, do func(T) error) error {
	var (
		busy  sync.WaitGroup
		mu    sync.Mutex
		first error
	)
	note := func(err error) error {
		mu.Lock()
		defer mu.Unlock()
		first = cmp.Or(first, err)
		return first
	}
	for i, item := range items {
		var err error
		if i < len(items)-1 && c.hire() {
			busy.Go(func() { _ = note(do(item)); <-c })
		} else {
			err = do(item)
		}
		if note(err) != nil {
			break
		}
	}
	busy.Wait()
	return first
}

func (c Crew) hire() bool {
	select {
	case c <- struct{}{}:
		return true
	default:
		return false
	}
}
