package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"hutch/core/api"
)

func TestEachCapHoldsWhileANeighbourCarriesOn(t *testing.T) {
	b := newBox(t)
	neighbour := b.start(`i=0; while :; do i=$((i+1)); echo $i; sleep 0.05; done`)
	const disk = "disk cap of 32MiB; raise it with --disk 64MiB"
	fill := func(path string) []string { return script(`head -c 200M /dev/urandom > `+path, "--disk", "32M") }
	for _, c := range []struct {
		name, says string
		args       []string
	}{
		{"memory hog", "memory cap of 64MiB; raise it with --memory 128MiB", python(`x = b"x" * (400 << 20)`, "--memory", "64M")},
		{"fork bomb", "process cap of 40; raise it with --pids 80", []string{"run", "--pids", "40", "--timeout", "4", "--", "bash", "-c", `b() { b | b & }; b; while :; do :; done`}},
		{"workspace filler", disk, fill("big")},
		{"home filler", disk, fill("~/big")},
		{"/tmp filler", disk, fill("/tmp/big")},
		{"output flood", disk, script(`exec yes`, "--disk", "32M")},
		{"tiny files", disk, python(`
for i in range(10**6): open(f"/tmp/{i}", "w").write("x" * 2000)`, "--disk", "32M")},
		{"subvolume", disk, script(`btrfs subvolume create ~/own || mkdir ~/own; head -c 200M /dev/urandom > ~/own/big`, "--disk", "32M")},
		{"endless loop", "time cap of 300ms; raise it with --timeout 600ms", script(`while :; do :; done`, "--timeout", "300ms")},
		{"deaf endless loop", "time cap of 300ms", script(`trap '' TERM; while :; do :; done`, "--timeout", "300ms")},
	} {
		r := b.try(c.args...)
		if r.status == 0 || !strings.Contains(r.stderr, "the task hit its "+c.says) {
			t.Errorf("the %s exited with %d and did not hit its %s:\n%s", c.name, r.status, c.says, r.stderr[max(0, len(r.stderr)-1000):])
		}
		if task := b.task("last"); task.State != "failed" || task.Usage.Disk > 2*task.Caps.Disk || task.Usage.PeakMemory > task.Caps.Memory {
			t.Errorf("the %s ended as %+v", c.name, task)
		}
		before := b.hutch("logs", neighbour)
		b.waitFor("the neighbour", func() bool { return len(b.hutch("logs", neighbour)) > len(before) })
	}
	equal(t, "the status at the time cap", *b.task("last").ExitCode, 124)
}

func TestDefaultCaps(t *testing.T) {
	b := newBox(t)
	r := b.try(python(`
import os, signal
n = 1
try:
    while True:
        os.posix_spawn("/bin/sleep", ["sleep", "600"], {})
        n += 1
except BlockingIOError:
    print(n)`)...)
	equal(t, "processes", r.stdout, "512\n")
	contains(t, r.stderr, "process cap of 512")
	equal(t, "caps", fmt.Sprint(b.task("last").Caps), fmt.Sprintf("{%d 512 0 %d %d $1.00 %d}", 2<<30, 10<<30, 5<<30, 6*3600*1000))
}

func TestSharedMemoryCountsAsMemory(t *testing.T) {
	b := newBox(t)
	contains(t, b.try(script(`head -c 200M /dev/zero > /dev/shm/big`, "--memory", "64M")...).stderr, "No space left")
}

func TestCPUCap(t *testing.T) {
	b := newBox(t)
	b.try(script(`while :; do :; done`, "--cpus", "0.1", "--timeout", "2s")...)
	task := b.task("last")
	if used, ran := time.Duration(task.Usage.CPUMS)*time.Millisecond, task.Ended.Sub(task.Started); used > ran/5+500*time.Millisecond {
		t.Errorf("with a tenth of a core it used %v in %v", used, ran)
	}
}

func TestTimeCapHoldsWithoutACore(t *testing.T) {
	b := newBox(t)
	id := b.start(`exec sleep 98765`, "--timeout", "8s") // long enough to be seen on an emulated CPU
	b.waitFor("the command", func() bool { return isRunning("sleep 98765") })
	must(t, b.Signal(syscall.SIGKILL))
	b.waitFor("the command to end", func() bool { return !isRunning("sleep 98765") })
	must(t, b.Start())
	equal(t, "its status", b.try("wait", id).status, 124)
}

func TestPausedTimeDoesNotCount(t *testing.T) {
	b := newBox(t)
	id := b.start(`read -r line`, "--timeout", "2s", "--tty")
	b.hutch("pause", id)
	time.Sleep(2500 * time.Millisecond)
	b.hutch("resume", id)
	time.Sleep(300 * time.Millisecond)
	equal(t, "after a pause longer than its cap, the task", b.task(id).State, "running")
	equal(t, "in the end its status", b.try("wait", id).status, 124)
}

func TestPoolGrows(t *testing.T) {
	b := newBox(t)
	client, stdin, stdout := b.launch(script(`echo ready; while read -r name; do fallocate -l 1G /tmp/$name; echo taken; done`)...)
	for taken := range int64(4) { // none of it synced
		b.waitFor("room ahead", func() bool {
			info, err := os.Stat(b.Home + "/pool.img")
			return err == nil && info.Size() >= (taken+2)<<30 && decode[api.Status](b, "status").PoolFree > 2<<30
		})
		fmt.Fprintln(stdin, taken)
		_, err := stdout.ReadString('\n')
		must(t, err)
	}
	stdin.Close()
	equal(t, "its status", status(client), 0)
	b.host(`test "$(du -B1 "$1" | cut -f1)" -ge "$(stat -c %s "$1")"`, b.Home+"/pool.img")
}
