package main

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"hutch/core/actionlog"
	"hutch/core/api"
	"hutch/core/ledger"
	"hutch/core/parse"
	"hutch/core/record"
	"hutch/e2e/rig"
)

const (
	logWriters = 64
	logEach    = 50
)

func sampleTask() []record.Fact {
	spec := api.Spec{Command: []api.Text{"go", "test", "./..."}, Workspace: "/srv/project", Allow: []string{"example.com"}, Caps: parse.DefaultCaps}
	ended := record.Ended{State: api.Done, At: time.Now(), ExitCode: new(0)}
	return []record.Fact{record.Created{Spec: spec}, record.Started{}, record.Counted{Reached: []api.Traffic{{Target: "example.com:443", Count: 3}}}, ended}
}

// benchLog writes events as a core does, with its index and its seal following, and then restarts boxes with short and long logs.
func benchLog(scratch string) {
	dir := must(os.MkdirTemp(scratch, "log"))
	l := must(ledger.Open(dir))
	defer l.Close()
	db := must(sql.Open("sqlite3", "file:"+dir+"/peer.db?_journal_mode=WAL&_synchronous=FULL&_txlock=immediate"))
	defer db.Close()
	db.SetMaxOpenConns(1) // its writers take turns anyway, and are quickest without its busy handler
	must(db.Exec("CREATE TABLE events (seq INTEGER PRIMARY KEY, time INTEGER, kind TEXT, task TEXT, data BLOB)"))
	insert := must(db.Prepare("INSERT INTO events (time, kind, task, data) VALUES (?, ?, ?, ?)"))
	writers := func(name string, write func(*record.Task, record.Fact)) *contender {
		return &contender{name: name, run: func() {
			var all sync.WaitGroup
			for range logWriters {
				all.Go(func() {
					var t record.Task
					for i, facts := 0, sampleTask(); i < logEach; i++ {
						if i%len(facts) == 0 {
							t.ID = ledger.NewID()
						}
						write(&t, facts[i%len(facts)])
					}
				})
			}
			all.Wait()
		}}
	}
	ours := writers("the log", func(t *record.Task, f record.Fact) { check(l.Record(t, "root", f)) })
	indexed := writers("the log, until indexed and signed", func(t *record.Task, f record.Fact) { check(l.Record(t, "root", f)) })
	write := indexed.run
	indexed.run = func() { write(); check(l.CatchUp()); must(l.Checkpoint()) }
	indexed.prepare = func() { check(l.CatchUp()) }
	peer := writers("SQLite", func(t *record.Task, f record.Fact) {
		e := record.Event(t.ID, "root", f)
		must(insert.Exec(time.Now().UnixMicro(), e.Kind, e.Task, []byte(e.Data)))
	})
	race(11, 50*time.Millisecond, ours, indexed, peer)
	report(fmt.Sprint(logWriters*logEach, " durable events, from ", logWriters, " writers"), ours, indexed, peer)
	target(ours, peer, 0.2)

	short, long := boxWithEvents(1000), boxWithEvents(1_000_000)
	defer remove(short)
	defer remove(long)
	compare := func(title string, rounds int, of func(*rig.Box) *contender) {
		few, many := of(short), of(long)
		few.name, many.name = "1,000 events", "1,000,000 events"
		race(rounds, 100*time.Millisecond, few, many)
		report(title, few, many)
		target(many, few, 2)
	}
	compare("Starting the core", 11, func(b *rig.Box) *contender {
		return &contender{prepare: func() { check(b.Signal(syscall.SIGINT)) }, run: func() { check(b.Start()) }}
	})
	compare("hutch ls", *rounds, func(b *rig.Box) *contender {
		return &contender{run: command(func() *exec.Cmd { return b.Command(dir, "ls") })}
	})
	time.Sleep(6 * time.Second) // until each has swept
	few, many := peakMemory(short), peakMemory(long)
	fmt.Printf("\nThe core's peak memory since it started\n  1,000 events: %.0f MB; 1,000,000 events: %.0f MB; ratio %.2f, against a target of 2\n", few, many, many/few)
}

// boxWithEvents returns a running box that has seen so many events, and has been restarted since.
func boxWithEvents(n int) *rig.Box { return withHistory(must(rig.NewBox()), n, sampleTask()) }

// withHistory adds so many events to a box's log, as tasks that each have the same facts.
func withHistory(b *rig.Box, n int, facts []record.Fact) *rig.Box {
	check(b.Signal(syscall.SIGINT))
	log := must(actionlog.Open(filepath.Join(b.Home, "log.jsonl")))
	for n > 0 {
		var batch []*api.Event
		for ; n > 0 && len(batch) < 10_000; n -= len(facts) {
			id := ledger.NewID()
			for _, f := range facts {
				batch = append(batch, record.Event(id, "root", f))
			}
		}
		check(log.Append(batch...))
	}
	check(log.Close())
	began := time.Now()
	check(must(ledger.Open(b.Home)).Close())
	fmt.Printf("\nIndexing and signing a log of %d MB from nothing took %.1f s\n", log.Size()>>20, time.Since(began).Seconds())
	check(b.Start())
	return b
}

func peakMemory(b *rig.Box) (megabytes float64) {
	return float64(kilobytes(fmt.Sprintf("/proc/%d/status", b.PID()), "VmHWM")) / 1000
}
