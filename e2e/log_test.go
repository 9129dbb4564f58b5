package e2e

import (
	"encoding/csv"
	"os"
	"strings"
	"syscall"
	"testing"

	"hutch/core/api"
)

func TestLogVerifiesWithAndWithoutACore(t *testing.T) {
	b := newBox(t)
	b.done("echo one")
	b.write("../kept", strings.ReplaceAll(b.hutch("log", "checkpoint"), "\n", "\r\n"))
	b.done("echo two")
	contains(t, b.as(aliceUID).hutch("log", "verify"), "8 events are as they were signed")
	b.hutch("log", "verify", "--against", "../kept")

	log := b.Home + "/log.jsonl"
	edit := func(from, to string) {
		data, err := os.ReadFile(log)
		must(t, err)
		must(t, os.WriteFile(log, []byte(strings.Replace(string(data), from, to, 1)), 0))
	}
	edit("echo one", "echo ONE")
	b.refuses("line 3 was changed", "log", "verify")
	b.refuses("is not as the box signed it", "receipt", decode[[]api.Task](b, "ls")[1].ID)
	must(t, b.Signal(syscall.SIGINT))
	b.refuses("line 3 was changed", "log", "verify")
	edit("echo ONE", "echo three")
	if err := b.Start(); err == nil || !strings.Contains(err.Error(), "line 3 was changed") {
		t.Errorf("a core started on it: %v", err)
	}

	// Root can sign anything, but not the checkpoint that is kept elsewhere.
	must(t, os.Remove(b.Home+"/log.checkpoint"))
	must(t, b.Start())
	b.hutch("log", "verify")
	b.refuses("changed, and signed again", "log", "verify", "--against", "../kept")
	b.expectErrors()
}

func TestReceiptVerifiesWithNoBox(t *testing.T) {
	b := newBox(t)
	id := b.done("hutch step build -- true")
	b.done("echo another")
	b.write("../receipt", b.hutch("receipt", id))
	key, stranger := strings.TrimSpace(b.hutch("log", "key")), b.as(bobUID)
	check := `HUTCH_HOME=/nonexistent hutch receipt verify "$1" --key "$2" 2>&1 || true`
	out := stranger.host(check, b.dir+"/../receipt", key)
	if contains(t, out, "step.finished", "each of these 6 events"); strings.Contains(out, "another") {
		t.Errorf("it has another task's events:\n%s", out)
	}
	b.write("../forged", strings.Replace(b.read("../receipt"), `exit_code\":0`, `exit_code\":1`, 1))
	contains(t, stranger.host(check, b.dir+"/../forged", key), "number 5 is not as the box signed it")
	contains(t, stranger.host(check, b.dir+"/../receipt", strings.TrimSpace(startBox(t).hutch("log", "key"))), "not a checkpoint signed by")
}

func TestLogFiltersAndCSV(t *testing.T) {
	b := newBox(t)
	b.done(`hutch step '=1+1;@SUM(A1),"x"' -- true`)
	count := func(args ...string) int { return strings.Count(b.hutch(append([]string{"log"}, args...)...), "\n") }
	equal(t, "events of two kinds", count("--kind", "step,task.ended"), 3)
	equal(t, "of the last hour", count("--since", "1h", "--kind", "box"), 2)
	equal(t, "up to two days ago", count("--until", "2d"), 0)
	last := decode[api.Event](b, "log", "--kind", "task.ended")
	equal(t, "from the last on", count("--since", last.Time.Format("2006-01-02T15:04:05.999999999Z07:00")), 1)
	b.refuses("no event is of the kind steps", "log", "--kind", "steps")
	b.refuses("is not a time", "log", "--since", "01/02/2027")

	rows, err := csv.NewReader(strings.NewReader(b.hutch("log", "--csv", "--kind", "step.started"))).ReadAll()
	must(t, err)
	contains(t, rows[1][5], ` =1+1;'@SUM(A1),"x"`)
	_, _, events := b.launch("log", "--follow", "--kind", "task.ended")
	id := b.done("true")
	line, _ := events.ReadString('\n')
	contains(t, line, id+"  task.ended")
}
