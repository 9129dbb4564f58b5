//go:build interop

package e2e

import "testing"

// TestOtherAgents runs the real programs, which make test-interop puts on the PATH.
func TestOtherAgents(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{
		{"claude", "messages"}, {"codex", "responses"},
		{"opencode", "chat"}, {"opencode", "messages"}, {"opencode", "responses"}, {"pi", "chat"}, {"pi", "messages"}, {"pi", "responses"},
	} {
		t.Run(c[0]+"/"+c[1]+"/errand", func(t *testing.T) { runErrand(t, c[1], "--with", c[0]) })
		t.Run(c[0]+"/"+c[1]+"/steering", func(t *testing.T) { runSteering(t, c[1], "--with", c[0]) })
	}
}
