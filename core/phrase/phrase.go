// Package phrase puts the API's data into words, the same for the command line and the portal.
package phrase

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/docker/go-units"

	"hutch/core/api"
	"hutch/internal/show"
)

// Job is a task's command, or its agent and its prompt.
func Job(s api.Spec) string {
	if s.Serves != "" {
		return "serves " + s.Serves + ": " + show.Command(s.Command)
	}
	if s.Agent == nil {
		return show.Command(s.Command)
	}
	return cmp.Or(s.Agent.With, "agent") + " " + show.Command(s.Command[1:])
}

// State is a task's, with the status of one that failed.
func State(t api.Task) string {
	if t.State == api.Failed && t.ExitCode != nil {
		return fmt.Sprintf("failed (%d)", *t.ExitCode)
	}
	return string(t.State)
}

// Age is the time since t, in its largest unit.
func Age(t time.Time) string {
	switch d := max(time.Since(t), 0); {
	case d < time.Minute:
		return fmt.Sprint(int(d.Seconds()), "s")
	case d < time.Hour:
		return fmt.Sprint(int(d.Minutes()), "m")
	case d < 48*time.Hour:
		return fmt.Sprint(int(d.Hours()), "h")
	default:
		return fmt.Sprint(int(d.Hours()/24), "d")
	}
}

// Tokens counts what a model has read and written.
func Tokens(t api.Tokens) string {
	return fmt.Sprintf("%d tokens in, %d from the cache, %d out", t.Input, t.Cached, t.Output)
}

// Reached describes the traffic to a host.
func Reached(r api.Traffic) string {
	text := show.Name(r.Target) + Times(r.Count) + ": "
	if r.Reason != "" {
		return text + r.Reason
	}
	return text + fmt.Sprintf("sent %s, received %s", Size(r.Sent), Size(r.Received))
}

// Times says how often, if more than once.
func Times(n int64) string {
	if n <= 1 {
		return ""
	}
	return fmt.Sprintf(" (%d times)", n)
}

// ChangeCounts counts a task's changes.
func ChangeCounts(s api.Summary) string {
	if s.Problem != "" {
		return "its changes cannot be read: " + show.Text(s.Problem)
	}
	var parts []string
	for i, n := range []int{s.Added, s.Modified, s.Deleted, s.Renamed} {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, []string{" added", " modified", " deleted", " renamed"}[i]))
		}
	}
	return fmt.Sprintf("%s (%s)", show.Count(s.Total(), "change"), strings.Join(parts, ", "))
}

// Size writes bytes as --disk reads them.
func Size(bytes int64) string { return units.BytesSize(float64(bytes)) }

// Duration writes a time as --timeout reads it.
func Duration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Clip cuts a text to so many characters.
func Clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return text
}

// Each returns the text of every item.
func Each[T any](items []T, text func(T) string) (lines []string) {
	for _, item := range items {
		lines = append(lines, text(item))
	}
	return lines
}

// Protection says how the disk of Hutch OS is.
func Protection(kind string) string {
	return map[string]string{"tpm": "encrypted to the TPM", "passphrase": "encrypted with a passphrase", "none": "not encrypted"}[kind]
}

// Terms are a tool's, to follow "which".
func Terms(t api.Terms) string {
	var costs []string
	if t.Cost > 0 {
		costs = append(costs, t.Cost.String())
	}
	if t.CostField != "" {
		costs = append(costs, "its input's "+show.Name(t.CostField)+map[bool]string{true: " in cents"}[t.CostUnit != api.Dollar])
	}
	text := "costs " + cmp.Or(strings.Join(costs, " and "), "nothing")
	if t.Ask {
		text += ", always asks"
	}
	if t.RepeatFor() > 0 {
		text += ", is safe to repeat for " + Duration(t.RepeatFor())
	}
	if t.URLField != "" {
		text += ", takes only a " + show.Name(t.URLField) + map[bool]string{false: " within its caller's rules", true: " that its caller is not denied"}[t.AnyURL]
	}
	return text
}
