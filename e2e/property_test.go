package e2e

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

//go:embed testdata/operate.py
var operate string

// listing describes the current folder, the same way inside a task and outside.
const listing = `find . -mindepth 1 -printf '%y %m %p %l\0' | sort -z; find . -type f -print0 | sort -z | xargs -0r md5sum`

// The folder carries on from round to round, so this tests the mirror's notices too.
func TestRandomOperationsKeepAndUndoExactly(t *testing.T) {
	alice := newBox(t).as(aliceUID)
	outside, top := alice.as(aliceUID), filepath.Dir(alice.dir)
	must(t, os.Chown(top, aliceUID, aliceUID))
	outside.write("file", "outside")
	untouched, copied := contents(t, outside.dir), alice.in(top+"/copy")
	const clone = `test ! -e "$1" || chmod -R u+w "$1"; rm -rf "$1"; cp -R --preserve=mode . "$1"`
	for seed := range 40 {
		args := []string{"/usr/bin/python3", "-c", operate, fmt.Sprint(seed), fmt.Sprint(1 + seed%8*6), outside.dir}
		alice.host(`"$@"`, "/usr/bin/python3", "-c", operate, fmt.Sprint(1000+seed), "12", outside.dir)
		original := contents(t, alice.dir)
		alice.host(clone, copied.dir)
		copied.host(`"$@"`, args...)
		expected := contents(t, copied.dir)

		view := alice.hutch(append([]string{"run", "--", "sh", "-ec", `"$@"; ` + listing, "sh"}, args...)...)
		id := alice.task("last").ID
		equal(t, "the task's view", view, copied.host(listing))
		equal(t, "a fork's view", alice.hutch("fork", id, "--", "sh", "-ec", listing), view)
		equal(t, "the folder before keep", contents(t, alice.dir), original)

		// Git knows neither modes nor empty folders.
		const files = `find . ! -type d -printf '%y %p %l\0' | sort -z; find . -type f -print0 | sort -z | xargs -0r md5sum`
		alice.host(clone+`; chmod -R u+w "$1"; find "$1" -mindepth 1 -type d -empty -delete`, top+"/patched")
		patched := alice.in(top+"/patched").host(`hutch diff --patch $1 | git apply --allow-empty --whitespace=nowarn; `+files, id)
		equal(t, "a copy with the patch applied", patched, copied.host(files))

		for _, step := range [][2]string{{"keep", expected}, {"undo", original}, {"redo", expected}} {
			if alice.task(id).Changes != "none" {
				alice.hutch(step[0], id)
			}
			equal(t, "the folder after "+step[0], contents(t, alice.dir), step[1])
		}
		if equal(t, "the folder outside", contents(t, outside.dir), untouched); t.Failed() {
			t.Fatal("with seed ", seed)
		}
	}
}

// mergeFile is the oracle.
func mergeFile(t *testing.T, mine, base, theirs string) (merged string, clean bool) {
	dir := t.TempDir()
	for name, text := range map[string]string{"mine": mine, "base": base, "theirs": theirs} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	git := exec.Command("git", "merge-file", "-p", "mine", "base", "theirs")
	git.Dir = dir
	out, err := git.Output()
	return string(out), err == nil
}

func TestTasksKeptAndUndoneInAnyOrderMergeAsGitDoes(t *testing.T) {
	b, random, serial := newBox(t), rand.New(rand.NewPCG(3, 4)), 0
	type files [3]string
	edit := func(f files) files {
		for range 1 + random.IntN(2) {
			i := random.IntN(len(f))
			text := slices.Collect(strings.Lines(f[i]))
			at := random.IntN(len(text))
			serial++
			f[i] = strings.Join(slices.Replace(text, at, at+random.IntN(2), slices.Repeat([]string{fmt.Sprintln("new", serial)}, min(1, random.IntN(4)))...), "")
		}
		return f
	}
	// A task's next step turns from into to: first its keep, then in turn its undo and its redo.
	type task struct {
		id, verb string
		from, to files
	}
	var tasks []*task
	now, outcomes := files{numbers(1, 25), numbers(101, 125), numbers(201, 225)}, map[string]int{}
	save := func() { b.write("0", now[0], "1", now[1], "2", now[2]) }
	save()
	for range 150 {
		switch choice := random.IntN(6); {
		case choice == 0:
			now = edit(now)
			save()
		case choice == 1 || len(tasks) == 0:
			if to := edit(now); to != now {
				id := b.done(`printf %s "$A" > 0; printf %s "$B" > 1; printf %s "$C" > 2`, "-e", "A="+to[0], "-e", "B="+to[1], "-e", "C="+to[2])
				tasks = append(tasks, &task{id, "keep", now, to})
			}
		default:
			next, clean, task := now, true, tasks[random.IntN(len(tasks))]
			for i := range now {
				merged, ok := mergeFile(t, now[i], task.from[i], task.to[i])
				next[i], clean = merged, clean && ok
			}
			r := b.try(task.verb, task.id)
			outcomes[fmt.Sprintf("%s%t", task.verb, clean)]++
			if clean {
				task.verb, task.from, task.to, now = map[string]string{"keep": "undo", "undo": "redo", "redo": "undo"}[task.verb], next, now, next
			}
			if got := (files{b.read("0"), b.read("1"), b.read("2")}); got != now || (r.status == 0) != clean {
				t.Fatalf("git merges cleanly: %t; hutch says %+v\n got %q\nwant %q", clean, r, got, now)
			}
		}
	}
	for _, outcome := range []string{"keeptrue", "keepfalse", "undotrue", "undofalse", "redotrue"} {
		if outcomes[outcome] == 0 {
			t.Errorf("the seed never gives %s: %v", outcome, outcomes)
		}
	}
}
