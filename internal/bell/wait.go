package bell

import (
	"context"
	"time"
)

// Sleep reports whether all of d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Nudge wakes the one goroutine that reads c, which has room for one nudge. It never waits.
func Nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
