package keep

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"hutch/tasks/folder"
	"hutch/tasks/layer"
)

// scene is a folder of an ordinary user's, and changes of every kind to apply to it.
type scene struct {
	t             *testing.T
	top, journals string
	committed     bool
}

var person = folder.Person{UID: 64001, GID: 64001}

func newScene(t *testing.T) *scene {
	top, err := os.MkdirTemp("/dev/shm", "hutch-keep-") // thousands of syncs are free there
	check(t, errors.Join(err, os.Chmod(top, 0o755)))
	t.Cleanup(func() { os.RemoveAll(top) })
	return &scene{t: t, top: top, journals: filepath.Join(top, "journals")}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *scene) sh(script string) string {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = s.top
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (s *scene) reset() {
	s.committed = false
	s.sh(`rm -rf work outside; mkdir -p outside work/gone/deep work/shut work/sub; cd work
		for f in edited deleted mode type gone/deep/f shut/f sub/f ../outside/f; do printf old > $f; done
		chmod 555 shut; chown -R 64001:64001 . ../outside`)
}

func (s *scene) state() string {
	return s.sh(`find work outside -printf '%p %y %m %U %l\n' | sort; grep -rH . work outside | sort`)
}

func changes() []layer.Change {
	old, now, dir := layer.Holding("old", 0o644), layer.Holding("new", 0o644), layer.Entry{Kind: layer.Dir, Mode: 0o755}
	return []layer.Change{
		{Path: "added", New: dir}, {Path: "added/f", New: now}, {Path: "added/link", New: layer.Entry{Kind: layer.Link, Target: "f"}},
		{Path: "deleted", Old: old}, {Path: "edited", Old: old, New: now},
		{Path: "gone", Old: dir}, {Path: "gone/deep", Old: dir}, {Path: "gone/deep/f", Old: old},
		{Path: "mode", Old: old, New: layer.Holding("old", 0o700)},
		{Path: "shut/f", Old: old, New: now}, {Path: "sub/f", Old: old, New: now},
		{Path: "type", Old: old, New: dir}, {Path: "type/f", New: now},
	}
}

func (s *scene) keeper(beforeStep func() error) *Keeper {
	k, err := New(s.journals, openAnywhere, func(_, _ string) (bool, error) { return s.committed, nil })
	check(s.t, err)
	k.beforeStep = beforeStep
	return k
}

func (s *scene) apply(beforeStep func() error) error {
	k := s.keeper(beforeStep)
	f, err := openAnywhere(person, filepath.Join(s.top, "work"))
	check(s.t, err)
	defer f.Close()
	return k.Apply(Request{Folder: f, Changes: changes(), Commit: func(string, Result) error { s.committed = true; return nil }})
}

func openAnywhere(who folder.Person, path string) (*folder.Folder, error) {
	f := &folder.Folder{Path: path, Person: who}
	var err error
	f.File, err = os.Open(path)
	return f, err
}

func smoothly() error { return nil }

// failing fails step number from, and those after it up to to. It counts the steps.
func failing(from, to int64, steps *atomic.Int64) func() error {
	return func() error {
		if n := steps.Add(1); from <= n && n <= to {
			return unix.ENOSPC
		}
		return nil
	}
}

func (s *scene) outcomes() map[bool]string {
	s.reset()
	before := s.state()
	check(s.t, s.apply(smoothly))
	return map[bool]string{false: before, true: s.state()}
}

func TestEveryStepCanFailOrBeTheLast(t *testing.T) {
	s := newScene(t)
	want := s.outcomes()
	const forever = 1 << 30 // no step after it does anything, as if the process had died
	for step := int64(1); ; step++ {
		for _, last := range []int64{step, forever} {
			var steps atomic.Int64
			s.reset()
			err := s.apply(failing(step, last, &steps))
			if steps.Load() < step {
				return
			}
			if (err == nil) != s.committed || last == step && err != nil && s.state() != want[false] {
				t.Fatalf("step %d failed with %v, and left:\n%s", step, err, s.state())
			}
			// Recovery dies too, a step later each time.
			for n := int64(1); s.keeper(failing(n, forever, new(atomic.Int64))).Recover("/") != nil; n++ {
				if n > 1000 {
					t.Fatal("recovery never gets through")
				}
			}
			if got := s.state(); got != want[s.committed] || s.sh(`ls journals`) != "" {
				t.Fatalf("after steps %d to %d failed, the folder is\n%s\nand not\n%s", step, last, got, want[s.committed])
			}
		}
	}
}

// meddling runs a script before one step, and counts the steps.
func (s *scene) meddling(step int64, script string, steps *atomic.Int64) func() error {
	return func() error {
		if steps.Add(1) == step {
			s.sh(script)
		}
		return nil
	}
}

func TestParentBecomesALinkAtAnyStep(t *testing.T) {
	s := newScene(t)
	for step, steps := int64(1), new(atomic.Int64); step == 1 || steps.Load() >= step; step++ {
		s.reset()
		steps.Store(0)
		_ = s.apply(s.meddling(step, `cd work; mv sub moved; ln -s ../outside sub`, steps)) // it may go either way
		if got := s.sh(`ls -A outside; cat outside/f`); got != "f\nold" {
			t.Fatalf("with the swap at step %d, outside has %q", step, got)
		}
	}
}

func TestSaveAtAnyStepIsNeverLost(t *testing.T) {
	s := newScene(t)
	for _, save := range []string{`printf saved > edited`, `printf saved > tmp; mv tmp edited`, `mkdir -p gone/deep; printf saved > gone/deep/new`} {
		for step, steps := int64(1), new(atomic.Int64); step == 1 || steps.Load() >= step; step++ {
			s.reset()
			steps.Store(0)
			err := s.apply(s.meddling(step, "cd work; "+save, steps))
			if state := s.state(); steps.Load() >= step && !strings.Contains(state, ":saved") || strings.Contains(state, ".hutch-") {
				t.Fatalf("after %q at step %d (%v), the folder is\n%s", save, step, err, state)
			}
		}
	}
}
