package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"hutch/e2e/rig"
)

const (
	repoFiles = 100_000
	newFiles  = 50_000
	perFolder = 50
	// slowRounds is for what takes seconds.
	slowRounds = 3
)

func sourcePath(i int) string {
	return fmt.Sprintf("pkg%d/mod%d/file%d.txt", i/perFolder/40, i/perFolder, i)
}

// generate writes files of 5 to 100 lines, about 2 kB on average.
func generate(dir string, files int) {
	random := rand.New(rand.NewPCG(1, uint64(files)))
	for i := range files {
		var text []byte
		for range 5 + random.IntN(96) {
			text = fmt.Appendf(text, "\tvalue%d := compute(%d)\n", random.Uint32(), random.Uint32())
		}
		path := filepath.Join(dir, sourcePath(i))
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, text, 0o644))
	}
}

func in(dir, program string, args ...string) func() {
	return command(func() *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Dir = dir
		return cmd
	})
}

func hutchIn(b *rig.Box, dir string, args ...string) func() {
	return command(func() *exec.Cmd { return b.Command(dir, args...) })
}

func all(steps ...func()) func() {
	return func() {
		for _, step := range steps {
			step()
		}
	}
}

// quiet lets the writes of one sample end before the next begins.
func quiet() { syscall.Sync(); time.Sleep(time.Second); syscall.Sync() }

func benchFiles(scratch string) {
	repo, twin, empty := filepath.Join(scratch, "repo"), filepath.Join(scratch, "twin"), filepath.Join(scratch, "empty")
	check(os.Mkdir(empty, 0o755))
	generate(repo, repoFiles)
	git := func(dir string, args ...string) func() {
		return in(dir, "git", append(strings.Fields("-c user.name=bench -c user.email=bench@example.com -c gc.auto=0"), args...)...)
	}
	all(git(repo, "init", "-q"), git(repo, "-c", "core.bigFileThreshold=1", "add", "-A"), git(repo, "commit", "-qm", "first"))() // into one pack

	var box *rig.Box
	defer func() { remove(box) }()
	first := &contender{name: "hutch run", run: func() { hutchIn(box, repo, "run", "--", "/bin/true")() }, prepare: func() {
		remove(box)
		box = must(rig.NewBox())
		quiet()
	}}
	cp := &contender{name: "cp -a", run: in(scratch, "cp", "-a", repo, twin), prepare: all(in(scratch, "rm", "-rf", twin), quiet)}
	race(slowRounds, 0, first, cp)
	report(fmt.Sprintf("The first start on a repository of %d files", repoFiles), first, cp)
	target(first, cp, 1)
	all(git(twin, "status"), quiet)()

	start := func(name, dir string) *contender {
		return &contender{name: name, run: hutchIn(box, dir, "run", "--", "/bin/true")}
	}
	onRepo, onEmpty := start("the repository", repo), start("an empty folder", empty)
	race(*rounds, rest, onRepo, onEmpty)
	report("A later start", onRepo, onEmpty)
	target(onRepo, onEmpty, 1.2)

	edit := []string{"sh", "-c", `for f; do date +%N >> $f; done`, "sh"}
	for i := range 10 {
		edit = append(edit, sourcePath(i*repoFiles/10))
	}
	edited := start("hutch run", repo)
	edited.prepare = in(repo, edit[0], edit[1:]...)
	status := &contender{name: "git status", run: git(twin, "status"), prepare: in(twin, edit[0], edit[1:]...)}
	race(*rounds/5, 3*rest, edited, status)
	report("A start after ten edits", edited, status)
	target(edited, status, 1)

	task := hutchIn(box, repo, append([]string{"run", "--"}, edit...)...)
	diff := &contender{name: "hutch diff", run: hutchIn(box, repo, "diff", "last"), prepare: task}
	keep := &contender{name: "hutch keep", run: hutchIn(box, repo, "keep", "last")}
	gitDiff := &contender{name: "git status, diff", run: all(git(twin, "status"), git(twin, "diff")), prepare: status.prepare}
	commit := &contender{name: "git add -A, commit", run: all(git(twin, "-c", "core.fsync=all", "add", "-A"), git(twin, "-c", "core.fsync=all", "commit", "-qm", "next"))}
	race(*rounds/5, 3*rest, diff, keep, gitDiff, commit)
	report("Reviewing ten changed files", diff, gitDiff)
	target(diff, gitDiff, 0.1)
	report("Keeping them", keep, commit)
	target(keep, commit, 0.2)
	benchBulk(scratch, box, empty)
}

func benchBulk(scratch string, box *rig.Box, folder string) {
	source, copied := filepath.Join(scratch, "source"), filepath.Join(scratch, "copied")
	generate(source, newFiles)
	task := all(in(folder, "rm", "-rf", "new"), hutchIn(box, folder, "run", "--read", source, "--", "cp", "-a", source, "new"), quiet)
	undo := &contender{name: "hutch undo, unkept", run: hutchIn(box, folder, "undo", "last"), prepare: task}
	keep := &contender{name: "hutch keep", run: hutchIn(box, folder, "keep", "last")}
	cp := &contender{name: "cp -a, sync", run: all(in(scratch, "cp", "-a", source, copied), syscall.Sync), prepare: all(in(scratch, "rm", "-rf", copied), quiet)}
	race(slowRounds, 0, undo, keep, cp)
	report(fmt.Sprintf("%d new files", newFiles), keep, cp, undo)
	target(keep, cp, 1)
}
