package phrase

import (
	"cmp"
	"fmt"
	"time"

	"hutch/core/api"
	"hutch/internal/show"
)

// Presence says whether a worker is there.
func Presence(b api.Box) string {
	switch {
	case b.Problem != "":
		return b.Problem
	case b.Up && b.Paused:
		return "paused"
	case b.Up:
		return "up"
	case b.Seen.IsZero():
		return "away"
	}
	return "away for " + Duration(time.Since(b.Seen).Round(time.Second))
}

// Busy counts a box's tasks.
func Busy(l api.Load) string {
	text := fmt.Sprintf("%d of %d", l.Running, l.MaxRunning)
	if l.Queued > 0 {
		text += fmt.Sprintf(", %d queued", l.Queued)
	}
	return text
}

// Load is its load average.
func Load(l api.Load) string {
	return fmt.Sprintf("%.2f on %s", float64(l.MilliLoad)/1000, show.Count(l.Cores, "core"))
}

// Where says which box runs a task, or for which it is run. Of one that is only this box's, it says nothing.
func Where(t api.Task) string {
	if t.For != "" {
		return "this one, for the hub's task " + show.Name(t.For)
	}
	return cmp.Or(t.Box, t.On)
}
