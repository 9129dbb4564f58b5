package e2e

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"hutch/core/api"
)

const day, year = 24 * time.Hour, 365 * 24 * time.Hour

var stamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// restamp kills the core, and starts another on a log whose times are as a wrong clock would have written them.
func (b *box) restamp(shift func(line string) time.Duration) {
	b.t.Helper()
	must(b.t, b.Signal(syscall.SIGKILL))
	old, err := os.ReadFile(b.Home + "/log.jsonl")
	must(b.t, err)
	var log []byte
	for line := range strings.Lines(string(old)) {
		by := shift(line)
		log = append(log, stamp.ReplaceAllStringFunc(line, func(text string) string {
			at, err := time.Parse(time.RFC3339Nano, text)
			must(b.t, err)
			return at.Add(by).Format(time.RFC3339Nano)
		})...)
	}
	b.host(`cd "$HUTCH_HOME"; rm log.checkpoint log.hashes index.db*`)
	must(b.t, errors.Join(os.WriteFile(b.Home+"/log.jsonl", log, 0o600), b.Start()))
}

func TestClockJumpsAhead(t *testing.T) {
	b := newBox(t, "--parked", "0")
	old, kept, unset := b.done(`true`), b.done(`echo > kept`), b.done(`true`)
	b.hutch("keep", kept)
	running, asking := b.startWithStdin(`read line; echo "$line"`), b.start(`hutch ask "Go on?" || echo no`)
	asked := b.pending(1)[0]
	behind := year + 100*day
	b.restamp(func(line string) time.Duration {
		switch {
		case strings.Contains(line, kept):
			behind = year
		case strings.Contains(line, unset):
			return -50 * year // as on a machine that has just lost its time
		}
		return -behind
	})

	b.waitFor("a task that was old before the jump to go", func() bool { return b.try("show", old).status != 0 })
	contains(t, b.output(asking), "no\n")
	b.refuses("expired", "approve", asked.ID)
	b.hutch("pause", running)
	b.hutch("resume", running)
	b.crash()
	b.tell(running, "still here\n")
	equal(t, "the output of a task that has most of its time left", b.output(running), "still here\n")
	equal(t, "the jumps in its log", strings.Count(b.hutch("log", "--task", running), "task.clock_set"), 1)
	b.hutch("show", unset)
	b.hutch("undo", kept)
	equal(t, "the folder", contents(t, b.dir), "")
}

func TestClockIsSetBack(t *testing.T) {
	b, _ := newTriggerBox(t)
	b.hutch("trigger", "add", "t", "--cron", "@yearly", "--per-hour", "1", "--profile", "p", "--", "true")
	before := strings.TrimSpace(b.hutch("trigger", "run", "t"))
	b.hutch("wait", before)
	b.restamp(func(string) time.Duration { return year })

	after := strings.TrimSpace(b.hutch("trigger", "run", "t"))
	b.hutch("wait", after)
	b.refuses("which is its limit", "trigger", "run", "t")
	equal(t, "the trigger's last task", decode[[]api.Trigger](b, "trigger", "ls")[0].Last, after)
	equal(t, "the place of the newest task", slices.IndexFunc(decode[[]api.Task](b, "ls"), func(t api.Task) bool { return t.ID == after }), 0)
}

func TestScheduleHasOneTaskForEachTime(t *testing.T) {
	b, _ := newTriggerBox(t)
	b.hutch("trigger", "add", "t", "--cron", "@yearly", "--profile", "p", "--", "true")
	b.restamp(func(string) time.Duration { return -3 * year })
	id := b.fired("t", 1) // for three missed times
	b.hutch("wait", id)

	b.restamp(func(line string) time.Duration { // so that the first of them is due again
		if strings.Contains(line, id) {
			return -3 * year
		}
		return 0
	})
	b.waitFor("a skip", func() bool { return strings.Contains(b.hutch("trigger", "ls"), "before the clock was set back") })
	b.fired("t", 1)
}
