//go:build slow

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"hutch/core/api"
	"hutch/e2e/scripted"
	"hutch/internal/inside"
	"hutch/internal/limits"
)

// newRoomy is a box for two million paths, which its core holds in memory.
func newRoomy(t *testing.T) *capped {
	b := withRoom(mayDie(newBox(t)), 2<<30)
	t.Cleanup(func() { t.Logf("the core grew by %d MiB", (b.memory("VmHWM")-b.resident)>>20) })
	return b
}

// outlast runs hutch for as long as it takes, and returns all that it said.
func (b *box) outlast(args ...string) (string, error) {
	said, err := b.command(args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return string(said), err
}

func TestSlowLimitOfEntries(t *testing.T) {
	b := newRoomy(t)
	b.mountTmpfs(b.dir, "mode=755,nr_inodes=0")
	const each = 1000 // a folder and its files
	for i := range limits.Entries / each {
		dir := fmt.Sprint(b.dir, "/", i)
		must(t, os.Mkdir(dir, 0o755))
		for n := range each - 1 {
			must(t, unix.Mknod(fmt.Sprint(dir, "/", n), unix.S_IFREG|0o644, 0))
		}
	}
	b.write("extra", "")
	_, err := b.outlast(script("true")...)
	b.past("more than the 2*000 files that a workspace may; its largest parts are*Pass those with --read", err)
	b.host("rm extra")
	said, err := b.outlast(script("echo folders: $(ls | wc -l)")...)
	must(t, err)
	contains(t, said, fmt.Sprintln("folders:", limits.Entries/each))
	b.answers()
}

// change runs a task that makes n paths, in folders of a thousand. A hard link is the cheapest to make.
func (b *capped) change(n int) api.Task {
	const links = `
import os, sys
for i in range(int(sys.argv[1]) // 1000):
    os.mkdir(str(i))
    os.mknod(f"{i}/0")
    d = os.open(str(i), os.O_RDONLY)
    for n in range(1, 999): os.link("0", str(n), src_dir_fd=d, dst_dir_fd=d)
    os.close(d)
for i in range(int(sys.argv[1]) % 1000): os.mknod(f"extra{i}")`
	said, _ := b.outlast(append(python(links), fmt.Sprint(n))...) // the task tells how it went
	b.answers()
	task := b.task("last")
	equal(b.t, "its state, after "+said, task.State, api.Done)
	return task
}

func TestSlowLimitOfChanges(t *testing.T) {
	t.Parallel()
	t.Run("at it", func(t *testing.T) {
		changed := newRoomy(t).change(limits.Changes).Changed
		equal(t, "the problem", changed.Problem, "")
		equal(t, "the changes, which leave out folders that hold some", changed.Total(), limits.Changes-limits.Changes/1000)
	})
	t.Run("past it", func(t *testing.T) {
		b := newRoomy(t)
		task := b.change(limits.Changes + 1)
		contains(t, task.Changed.Problem, "more than 2000000 paths")
		_, err := b.outlast("keep", task.ID)
		b.past("more than 2000000 paths, too many to review; discard it", err)
		equal(t, "the folder", contents(t, b.dir), "")
		_, err = b.outlast("undo", task.ID)
		must(t, err)
		equal(t, "its changes", b.task(task.ID).Changes, api.Undone)
	})
}

// The last file's two edits are so close that context alone cannot merge them.
func TestSlowLimitOfMergedText(t *testing.T) {
	b := newCapped(t)
	m := newModel(b.box, "chat", inTurn())
	const each = limits.MergedText / 4 / 2 // it holds each file as it was and as it will be
	for short, want := range []string{"z: patch does not apply\nhutch: nothing was merged", "it has a b c d z."} {
		m.follow(byPrompt(map[string]scripted.Script{
			"Lead.": withChild(inTurn(scripted.Call("delegate", "prompt", "Help.", "budget", "0.25"), shell("sed -i s/last/LAST/ *"),
				scripted.Call("collect", "child", "CHILD"), shell(`hutch merge CHILD; echo "it has $(grep -l FIRST * | xargs grep -l LAST | xargs)."`))),
			"Help.": inTurn(shell("sed -i s/first/FIRST/ *")),
		}))
		b.host(`text() { echo first; yes $(printf %0999d 0) | head -c $(($1 - 12)); printf '\nlast\n'; }
			text $1 | tee a b > c; text $2 > d; printf 'first\n\nlast\n' > z`, fmt.Sprint(each), fmt.Sprint(each-short))
		equal(t, "outcomes", b.outcomes(b.agent("Lead.", "--delegate")), "answered")
		contains(t, m.last("result"), want)
		b.answers()
	}
}

// Only the least times are checked, which a busy machine cannot shorten.
func TestSlowLimitsOfWaiting(t *testing.T) {
	b := newCapped(t)
	port, _ := serve(t, "127.0.0.2", false)
	const dawdlers = `
import socket, sys, time
from concurrent.futures import ThreadPoolExecutor
def dawdle(start):
    began = time.monotonic()
    c = socket.create_connection(("127.0.0.1", int(sys.argv[1])), timeout=2 * float(sys.argv[3]))
    c.sendall(start.encode())
    try:
        while c.recv(4096): pass
    except ConnectionResetError:
        pass
    return time.monotonic() - began >= float(sys.argv[3])
half = "GET / HTTP/1.1\r\nHo"
print(*ThreadPoolExecutor(3).map(dawdle, ["", half, f"CONNECT allowed.test:{sys.argv[2]} HTTP/1.1\r\n\r\n{half}"]))`
	id := strings.TrimSpace(b.hutch(append(python(dawdlers, append(allowing(port), "-d")...), fmt.Sprint(inside.ProxyPort), port, fmt.Sprint(limits.HeadTimeout.Seconds()))...))

	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: b.command("mcp", "serve")}, nil)
	must(t, err)
	defer session.Close()
	began := time.Now()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "run", Arguments: object{"command": "echo so far; sleep 300"}})
	must(t, err)
	report := gjson.Parse(result.Content[0].(*mcp.TextContent).Text)
	equal(t, "a served task that outlasts the wait", report.Get("state").Str+", "+report.Get("output").Str, "running, so far\n")
	equal(t, "whether it had all of the wait", time.Since(began) >= limits.ServedWait, true)

	b.try("wait", id)
	equal(t, "whether silence, half a head and half a greeting each ended, and no sooner than is due", b.hutch("logs", id), "True True True\n")
	b.answers()
}

// The worker takes the first few, and the rest stay on offer.
func TestSlowLimitOfTasksAway(t *testing.T) {
	b := withRoom(mayDie(newFleet(t, 1, "small").box), 1<<30) // each task takes some 60 kB
	send := func(int) error { return b.create("on", api.OnAny, "command", []string{"sleep", "3600"}) }
	var all errgroup.Group
	all.SetLimit(250) // each answer waits a second for news of its task
	for n := range limits.AwayTasks - 1 {
		all.Go(func() error { return send(n) })
	}
	must(t, all.Wait())
	b.edge(limits.AwayTasks, "10000 tasks are under way, which is the most; wait", send)
	t.Logf("the core grew by %d MiB", (b.memory("VmHWM")-b.resident)>>20)
}
