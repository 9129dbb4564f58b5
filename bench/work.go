package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hutch/e2e/rig"
)

// benchWork times real jobs from inside, in a task, on a bare overlay and on the plain file system. Each begins with the same folder.
func benchWork(scratch string) {
	box := must(rig.NewBox())
	defer remove(box)
	btrfs := filepath.Join(scratch, "btrfs") // which tells Hutch's own cost from that of its file system
	in(scratch, "sh", "-ec", "mkdir btrfs; fallocate -l 3G btrfs.img; mkfs.btrfs -q -K -m single btrfs.img; mount -o loop,noatime btrfs.img btrfs")()
	defer in(scratch, "umount", btrfs)()
	goTool := must(filepath.EvalSymlinks(must(exec.LookPath("go"))))
	for i, job := range []struct {
		title, setup, script, tidy string
		files                      int
	}{
		{
			"A Go build, with an empty cache", `printf 'package main\nimport "encoding/json"\nfunc main() { json.Valid(nil) }\n' > main.go`,
			fmt.Sprintf(`mkdir out; GOFLAGS= GOCACHE=$PWD/out GOTMPDIR=$PWD/out GOMAXPROCS=%d %s build -o out/main main.go`, runtime.NumCPU(), goTool), "rm -rf out", 1,
		},
		{
			"git status, in 50,000 files", `git init -q; git -c core.bigFileThreshold=1 add -A; git -c user.name=bench -c user.email=bench@example.com -c gc.auto=0 commit -qm first; sleep 1; git status`,
			`git status --short`, "", 50_000,
		},
		{"Unpacking 15,000 files", `tar -cf ../all.tar .; rm -r ./*; mv ../all.tar .`, `mkdir out; tar -xf all.tar -C out`, "rm -rf out", 15_000},
	} {
		name := fmt.Sprint("work", i)
		folder := filepath.Join(scratch, name)
		generate(folder, job.files)
		in(folder, "sh", "-ec", job.setup)()
		in(scratch, "cp", "-a", folder, btrfs)()
		in(filepath.Join(btrfs, name), "sh", "-c", "sleep 1; git status; true")() // a copy's index is stale
		timed := []string{"bash", "-ec", `began=${EPOCHREALTIME/./}; ` + job.script + `; echo $((${EPOCHREALTIME/./} - began))`}
		bare := func(dir string) time.Duration {
			cmd := exec.Command(timed[0], timed[1:]...)
			cmd.Dir = dir
			return microsecondsOf(cmd)
		}
		onOverlay := func(disk string) func() time.Duration {
			return func() time.Duration {
				defer mountOverlay(filepath.Join(disk, name), disk+"/overlay")()
				return bare(disk + "/overlay/merged")
			}
		}
		entrants := []*contender{
			{name: "in a task", prepare: quiet, measure: func() time.Duration {
				defer hutchIn(box, folder, "rm", "--force", "last")()
				return microsecondsOf(box.Command(folder, append([]string{"run", "--read", filepath.Dir(filepath.Dir(goTool)), "--"}, timed...)...))
			}},
			{name: "on a bare overlay", prepare: quiet, measure: onOverlay(scratch)},
			{name: "on a bare overlay over btrfs", prepare: quiet, measure: onOverlay(btrfs)},
			{name: "on the plain file system", prepare: quiet, measure: func() time.Duration {
				defer in(folder, "sh", "-ec", job.tidy)()
				return bare(folder)
			}},
		}
		race(slowRounds, 0, entrants...)
		report(job.title, entrants...)
		target(entrants[0], entrants[1], 1.15)
	}
}

func microsecondsOf(cmd *exec.Cmd) time.Duration {
	return time.Duration(must(strconv.Atoi(strings.TrimSpace(string(must(cmd.Output())))))) * time.Microsecond
}

func mountOverlay(lower, at string) (undo func()) {
	for _, dir := range []string{"upper", "work", "merged"} {
		check(os.MkdirAll(filepath.Join(at, dir), 0o755))
	}
	check(unix.Mount("overlay", at+"/merged", "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", lower, at)))
	return func() {
		check(unix.Unmount(at+"/merged", 0))
		check(os.RemoveAll(at))
	}
}
