package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestTranscripts runs each file in testdata in a box of its own.
func TestTranscripts(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/*.txtar")
	must(t, err)
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			b := newBox(t)
			testscript.Run(t, testscript.Params{
				Files: []string{file}, WorkdirRoot: b.dir, // no deadline of its own, which would run while it waits for its turn
				Setup: func(env *testscript.Env) error {
					env.Setenv("HUTCH_HOME", b.Home)
					env.Setenv("TMPDIR", b.dir)
					return os.Remove(filepath.Join(env.WorkDir, ".tmp"))
				},
			})
		})
	}
}
