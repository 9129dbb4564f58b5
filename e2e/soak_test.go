package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"hutch/core/api"
	"hutch/e2e/rig"
)

var soakTime = flag.Duration("soak", 10*time.Second, "how long the soak lasts")

// A kill of the core frees whatever it has leaked in memory, so only the first half has any.
func TestSoakLeaksNothing(t *testing.T) {
	b := newBox(t)
	s := &soak{box: b, bank: newBank(b), metrics: b.token("diagnostics"), random: rand.New(rand.NewPCG(*drillSeed, 0))}
	s.port = serveWith(t, "127.0.0.2", false, func(http.ResponseWriter, *http.Request) {})
	s.bank.addTool(b, "pay", "/safe", "--ask", "--repeat-for", "24h")
	newModel(b, "chat", inTurn())
	b.hutch("budget", "--daily", "1000000")
	s.round(false)
	before, uid := s.settle(14, nil)

	kills, began := 0, time.Now()
	for ; time.Since(began) < *soakTime/2; kills++ {
		s.round(true)
		s.round(false)
	}
	for time.Since(began) < *soakTime*3/4 {
		s.round(false)
	}
	warm := s.census(s.metrics)[memory]
	for s.round(false); time.Since(began) < *soakTime; {
		s.round(false)
	}
	busy := s.census(s.metrics)[memory]

	after, uidAfter := s.settle(12, before) // fewer, since the last round's uids may not all be free yet
	t.Logf("%d rounds and %d kills; %d and then %d kB\nbefore: %v\nafter:  %v", s.rounds, kills, warm, busy, before, after)
	equal(t, "what has leaked", fmt.Sprint(leaks(before, after)), "[]")
	equal(t, "whether the uids of a crowd have risen", uidAfter > uid, false)
	equal(t, "charges", len(s.bank.charged()), s.rounds)
	if busy > warm*3/2 {
		t.Errorf("the core's memory has grown from %d kB to %d", warm, busy)
	}
	b.hutch("log", "verify")
}

type soak struct {
	*box
	bank    *bank
	metrics device
	port    string
	random  *rand.Rand
	rounds  int
}

// round takes one task of each kind from its start to its removal.
func (s *soak) round(kill bool) {
	s.rounds++
	n := fmt.Sprintln(s.rounds)
	s.write("edited", n)
	paying := s.start(pay("pay", "farm", "0.01")+`; cp edited kept; curl -sSf allowed.test:`+s.port+`; ! curl -sf other.test`, "--tool", "pay", "--allow", "lan:allowed.test:"+s.port)
	stopped := s.start(`echo x > dropped; echo ready; sleep 600`)
	failing := s.start(`seq 100000; mkdir -p a/b; exit 3`)
	if kill {
		time.Sleep(time.Duration(s.random.Int64N(int64(50 * time.Millisecond))))
		s.crash()
	}
	s.hutch("approve", s.pending(1)[0].ID)
	s.waitForOutput(stopped, "ready")
	for _, args := range [][]string{
		{"checkpoint", stopped}, {"fork", stopped, "--", "rm", "dropped"}, {"pause", stopped}, {"resume", stopped}, {"stop", stopped},
		{"agent", "Say that it is done"}, {"wait", paying}, {"diff", paying}, {"keep", paying}, {"undo", paying}, {"redo", paying},
	} {
		s.hutch(args...)
	}
	equal(s.t, "the failure's status", s.try("wait", failing).status, 3)
	equal(s.t, "what was kept", s.read("kept"), n)
	s.removeAll()
}

func (s *soak) removeAll() {
	for _, task := range decode[[]api.Task](s.box, "ls") {
		s.try("wait", task.ID)
		s.hutch("rm", "--force", task.ID)
	}
}

// settle runs more tasks at once than a round does, so that what the core keeps for each uid is all there. It then
// waits for the sweep, until no count is above those given, if there are any.
func (s *soak) settle(crowd int, most map[string]int) (counts map[string]int, highestUID string) {
	var uids []string
	for range crowd {
		s.waitFor("slots", func() bool { return decode[api.Status](s.box, "status").Parked == 4 })
		id := s.start(`id -u; exec sleep 600`)
		s.waitForOutput(id, "\n")
		uids = append(uids, strings.TrimSpace(s.hutch("logs", id)))
	}
	for _, task := range decode[[]api.Task](s.box, "ls") {
		s.hutch("stop", task.ID)
	}
	s.removeAll()
	if most == nil {
		time.Sleep(6 * time.Second)
	}
	rig.Eventually(func() bool {
		time.Sleep(200 * time.Millisecond)
		counts = s.census(s.metrics)
		return most == nil || leaks(most, counts) == nil
	})
	return counts, slices.Max(uids)
}

// poolOfIndex bounds the index's descriptors. SQLite keeps one for each reader that it has had at once.
const poolOfIndex = 16

func leaks(before, after map[string]int) (names []string) {
	for name, count := range after {
		most := before[name]
		if name == index {
			most = poolOfIndex
		}
		if name != memory && count > most {
			names = append(names, name)
		}
	}
	return names
}
