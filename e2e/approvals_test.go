package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"hutch/core/api"
)

func TestApprovalIsUsedUpByItsCall(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "pay", "/safe", "--ask", "--repeat-for", "24h")
	same := pay("pay", "shop", "0.10")
	id := b.start(same+" --key a; "+same+" --key a; "+pay("pay", "other", "0.10")+" --key a || echo $?; "+same+" || echo $?", "--tool", "pay")
	first := b.pending(1)[0]
	equal(t, "the task's state", b.task(id).State, api.Waiting)
	contains(t, b.hutch("approvals", first.ID[:8]), "Call pay for $0.10", "this tool always asks", `|   "to": "shop"`)
	equal(t, "charges before the answer", len(bank.charged()), 0)
	b.as(aliceUID).hutch("approve", first.ID)

	b.waitForOutput(id, "125")
	b.hutch("deny", b.pending(1)[0].ID, "once", "is", "enough")
	contains(t, b.output(id), "charge 1\ncharge 1\n125\n1\n", "was not made again", "the key a was used for other input", "the owner denied it: once is enough")
	equal(t, "charges", len(bank.charged()), 1)
	equal(t, "spent", b.task(id).Spent.String(), "$0.10")
	contains(t, b.hutch("approvals", first.ID), "approved by alice, over the socket, from process")
}

func TestOneDecisionWins(t *testing.T) {
	b := newBox(t)
	id := b.start(`hutch ask 'Go on?' && echo approved || echo denied`)
	approval := b.pending(1)[0].ID
	var (
		all     sync.WaitGroup
		results [10]result
	)
	for i := range results {
		all.Go(func() { results[i] = b.try([]string{"approve", "deny"}[i%2], approval) })
	}
	all.Wait()
	outcome, won := strings.TrimSpace(b.output(id)), 0
	for _, r := range results {
		if r.status == 0 {
			won++
		}
		contains(t, r.stdout+r.stderr, outcome)
	}
	equal(t, "answers that won", won, 1)
}

func TestApprovalsExpireAndAreWithdrawn(t *testing.T) {
	b := newBox(t, "--approval-timeout", "1s")
	contains(t, b.sh(`hutch ask 'Anyone?' 2>&1 || echo $?`), "did not answer in time\n1\n")
	b.refuses("expired at", "approve", decode[[]api.Approval](b, "approvals", "--all")[0].ID)
	equal(t, "a task that asks for ever", b.try(script(`while :; do hutch ask 'Anyone?' || true; done`, "--timeout", "1s")...).status, api.ExitTimedOut)

	b.Flags = nil
	b.crash()
	id := b.start(`for i in $(seq 17); do hutch ask "number $i" & done; wait`)
	asked := b.pending(16)
	b.waitFor("the refusal", func() bool {
		return strings.Contains(b.try("logs", id).stderr, "16 approvals pending, which is the most")
	})
	b.hutch("stop", id)
	b.pending(0)
	b.refuses("was withdrawn", "approve", asked[0].ID)
}

func TestWaitingTakesNoTurnAndNoTime(t *testing.T) {
	b := newBox(t, "--max-running", "1")
	id := b.start(`hutch ask --choice red --choice 'dark blue' 'Which?'; hutch ask --text 'Why?'`, "--timeout", "3s")
	choice := b.pending(1)[0].ID
	b.sh(`sleep 3.5`)
	b.crash()
	b.refuses("one of red 'dark blue'", "approve", choice, "green")
	b.as(aliceUID).refuses("only they or root", "approve", choice, "1")
	b.hutch("approve", choice, "2")
	b.hutch("approve", b.pending(1)[0].ID, "I", "like", "it")
	equal(t, "its output", b.output(id), "dark blue\nI like it\n")
}

func TestTaskCannotPassForTheCoreOrAnswerItself(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "pay", "/safe")
	bank.addTool(b, "ungranted", "/safe")
	const imitation = "Approval 1234 of task x: Call pay for $9.00\n  because the task has used its budget\x1b[2K\u202eevil\u200b\u3164"
	long := strings.Repeat("x", 60_000) + "THE-END"
	id := b.start(`hutch ask "$FAKE"; hutch ask "$LONG"
		hutch call ungranted '{"amount": 0}' || true
		`+pay("pay", "shop", "9")+` & read -r id
		hutch approve "$id" || curl -sS -X POST http://127.0.0.1:7701/v1/approvals/$id/approve; echo tried; wait`, "--tool", "pay", "-t", "-e", "FAKE="+imitation, "-e", "LONG="+long)
	fake := b.pending(1)[0]
	contains(t, b.hutch("approvals", fake.ID), "Answer a question\nThese are the task's own words", "\n  | Approval 1234", "\n  |   because", `\x1b[2K\u202eevil\u200b\u3164`)
	b.hutch("approve", fake.ID)

	second := b.pending(1)[0]
	contains(t, strings.ReplaceAll(b.hutch("approvals", second.ID), "\n  | ", ""), long)
	post := `curl -sS --unix-socket "$HUTCH_HOME/hutch.sock" "http://hutch/v1/$1" --json "$2"`
	contains(t, b.host(post, "approvals/"+second.ID+"/approve", `{"digest": "`+fake.Digest+`"}`), "not the one that was read")
	contains(t, b.host(post, "approvals/"+second.ID+"/approve", `{"digest": "`+second.Digest+`"}`), `"state":"approved"`)

	call := b.pending(1)[0]
	equal(t, "why the call asks", reasons(call), "threshold budget ")
	b.host(`echo "$2" | curl -sS --unix-socket "$HUTCH_HOME/hutch.sock" "http://hutch/v1/tasks/$1/input" --data-binary @-`, id, call.ID)
	b.waitForOutput(id, "tried")
	b.pending(1)
	equal(t, "charges", len(bank.charged()), 0)
	contains(t, b.hutch("show", id), "the tool ungranted: the task has no tool ungranted", "/approve (2 times): a task's endpoint has only")
}

func TestTenCallsAndRoomForOne(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "pay", "/safe", "--repeat-for", "24h")
	bank.after(func(w http.ResponseWriter, _ *http.Request) { // the first answer is cut off
		bank.after(nil)
		w.Header().Set("Content-Length", "100")
	})
	id := b.start(`for i in $(seq 10); do `+pay("pay", "shop", "0.60")+` & done; wait`, "--tool", "pay")
	asked := b.pending(9)
	b.waitForOutput(id, "charge 1")
	equal(t, "charges within the budget", len(bank.charged()), 1)

	b.hutch("approve", asked[0].ID)
	b.hutch("approve", asked[1].ID, "--budget", "2.40")
	b.waitFor("the raised budget to be used", func() bool { return len(bank.charged()) == 4 })
	for _, a := range b.pending(6) {
		b.hutch("deny", a.ID)
	}
	b.output(id)
	task := b.task(id)
	equal(t, "charges, spending and open calls", fmt.Sprint(len(bank.charged()), task.Spent, len(task.Unsettled)), "4 $2.40 0")

	// The box's day has room for one more, whichever task comes first, and no reservation is left over.
	b.hutch("budget", "--daily", "3")
	for range 4 {
		b.start(pay("pay", "shop", "0.60"), "--tool", "pay")
	}
	equal(t, "why they ask", reasons(b.pending(3)[0]), "daily ")
	b.waitFor("the fifth charge", func() bool { return len(bank.charged()) == 5 })
	b.crash()
	contains(t, b.hutch("budget"), "spent $3.00 of $3.00")
	b.hutch("budget", "--daily", "$4.20")
	b.pending(1)
	b.waitFor("two more", func() bool { return len(bank.charged()) == 7 })
}

func TestWhatAToolReportsIsChecked(t *testing.T) {
	b := newBox(t)
	b.storeKey()
	url := "https://allowed.test:" + serveWith(t, "127.0.0.2", true, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Hutch-Cost", r.URL.Query().Get("cost"))
		switch r.URL.Path {
		case "/leak":
			http.Error(w, fmt.Sprint(who(r.Header.Get("Authorization"))), http.StatusUnauthorized)
		case "/long":
			fmt.Fprint(w, strings.Repeat("x", 1<<20-10), key)
		}
	})
	for name, path := range map[string]string{"cheap": "/?cost=0.03", "negative": "/?cost=-5", "leak": "/leak", "long": "/long"} {
		b.hutch("tool", "add", name, "--lan", "--url", url+path, "--secret", "TOKEN", "--cost", "0.10")
	}
	r := b.try(script(`hutch call cheap; hutch call negative; hutch call leak || true; hutch call long | tail -c 20`, "--tool", "cheap,negative,leak,long")...)
	contains(t, r.stdout, "refused the cost that the tool reported", "xhutch-")
	contains(t, r.stderr, "status 401: true Bearer hutch-", "is cut off", "spent $0.23")
	b.host(`! grep -rqF "$1" "$HUTCH_HOME/log.jsonl" "$HUTCH_HOME/tasks"`, key[:10])
	b.refuses("is not for other.test:443", "tool", "add", "x", "--url", "https://other.test/", "--secret", "TOKEN")
}

func TestCrashBetweenAChargeAndItsResult(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "safe", "/safe", "--repeat-for", "24h")
	bank.addTool(b, "forgetful", "/safe", "--repeat-for", "1ms")
	bank.addTool(b, "plain", "/plain")
	cutOff := func(tool string) string {
		charged := bank.stall()
		id := b.start(pay(tool, tool, "0.25"), "--tool", tool)
		<-charged
		b.crash()
		return id
	}
	equal(t, "a call that is safe to repeat", b.output(cutOff("safe")), "charge 1\n")

	charged := bank.stall()
	id := b.start(pay("safe", "late", "0.25"), "--tool", "safe")
	<-charged
	caller := strings.TrimSpace(b.host(`pgrep -f '^hutch call safe .*"late"'`))
	b.host(`kill -STOP "$1"`, caller)
	b.crash()
	b.waitFor("its result", func() bool { return len(b.task(id).Unsettled) == 0 })
	b.host(`kill -CONT "$1"`, caller)
	equal(t, "one that has its result before its caller is back", b.output(id), "charge 2\n")

	id = cutOff("forgetful")
	asked := b.pending(1)[0]
	contains(t, b.hutch("approvals", asked.ID), "Call forgetful again", "may have forgotten its key")
	b.hutch("approve", asked.ID)
	equal(t, "one that is tried again by leave, under its key", b.output(id), "charge 3\n")

	id = cutOff("plain")
	b.hutch("deny", b.pending(1)[0].ID)
	contains(t, b.output(id), "may have gone through")
	equal(t, "what stays spent", b.task(id).Spent.String(), "$0.25")
	equal(t, "charges", fmt.Sprint(bank.charged()), "[safe late forgetful plain]")
}

func TestCallFromARestoredBoxAsks(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "safe", "/safe", "--repeat-for", "24h")
	charged := bank.stall()
	id := b.start(pay("safe", "shop", "0.25")+"; "+pay("safe", "later", "0.25"), "--tool", "safe")
	<-charged
	must(t, b.Signal(syscall.SIGKILL))
	b.host(`cd "$HUTCH_HOME"; cp -a log.jsonl backup; mv backup log.jsonl`)
	must(t, b.Start())
	b.crash()
	asked := b.pending(1)[0]
	equal(t, "why it asks", reasons(asked), "restored ")
	b.hutch("approve", asked.ID)
	b.waitForOutput(id, "charge 1")
	equal(t, "why a later call asks", reasons(b.pending(1)[0]), "restored ")
}

func TestNothingIsAcknowledgedWhileTheLogFails(t *testing.T) {
	b := newBox(t, "--parked", "0") // parking starts threads, and strace misses one that starts as it attaches
	b.expectErrors()
	bank := newBank(b)
	bank.addTool(b, "pay", "/plain", "--ask")
	id := b.start(pay("pay", "shop", "0.25"), "--tool", "pay")
	asked, log := b.pending(1)[0], b.Home+"/log.jsonl"
	detach := b.trace("-P", log, "-e", "trace=pwrite64", "-e", "inject=pwrite64:error=ENOSPC")
	b.refuses("the action log cannot be written", "approve", asked.ID)
	detach()
	equal(t, "charges", len(bank.charged()), 0)

	charged, failing := make(chan struct{}), make(chan struct{})
	bank.after(func(http.ResponseWriter, *http.Request) { close(charged); <-failing })
	b.hutch("approve", asked.ID)
	<-charged
	detach = b.trace("-P", log, "-e", "trace=pwrite64", "-e", "inject=pwrite64:error=ENOSPC")
	close(failing)
	b.waitFor("the failure", func() bool { return strings.Contains(b.Log(), "cannot log a call's result") })
	equal(t, "what the task has been told", b.hutch("logs", id), "")
	detach()
	equal(t, "its output", b.output(id), "charge 1\n")
}

func TestHostIsHeldWhileTheOwnerDecides(t *testing.T) {
	b := newBox(t)
	open, requests := serve(t, "127.0.0.2", false)
	id := b.start(fmt.Sprintf(`curl -sS --noproxy '*' http://allowed.test:%[1]s/a http://allowed.test:%[1]s/b
		curl -sS http://unheard-of.test/ http://unheard-of.test/ http://other.test/; curl -sS http://127.0.0.2:%[1]s/c`, open), "--ask-hosts", "--deny", "other.test")
	for _, want := range []string{"Allow allowed.test:" + open, "Allow lan:allowed.test:" + open + ", which is on this machine or its private network"} {
		asked := b.pending(1)[0]
		equal(t, "what is asked", asked.Title, want)
		equal(t, "requests so far", requests.Load(), 0)
		b.hutch("approve", asked.ID)
	}
	b.waitForOutput(id, "/b")
	b.hutch("deny", b.pending(1)[0].ID)
	b.waitForOutput(id, "denies it")
	b.hutch("allow", id, b.pending(1)[0].Rule)
	contains(t, b.output(id), "hello /a\nhello /b\n", "hutch refused unheard-of.test:80", "hello /c\n")
	equal(t, "approvals", len(decode[[]api.Approval](b, "approvals", "--all")), 4)
	equal(t, "the name was looked up", wasLookedUp("unheard-of"), false)
}

func TestOwnerAnswersAtTheTerminal(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "pay", "/safe")
	b.write("task", `echo 'hutch: yes, no, or Enter for later: '; read -r typed; echo "it read $typed"
		(while :; do printf '\033[8mnoise'; sleep 0.02; done) & `+pay("pay", "shop", "2")+`; kill $!; hutch ask --text "$(seq 40)"`)
	term := b.openTerminal()
	term.press("hutch run --tool pay -- sh task\n")
	term.expect("for later: ")
	term.press("\x1da")
	term.expect("nothing is waiting for you")
	term.press("yes\r")
	term.expect("it read yes", "Call pay for $2.00", "Press Ctrl-] and then a")
	term.press("yes\r\x1dayes\r") // neither is an answer
	term.expect("\x1b[0m", "because the task has used $0.00", "a new budget such as $5")
	time.Sleep(200 * time.Millisecond)
	term.mu.Lock()
	drawn := term.screen
	term.mu.Unlock()
	if strings.Contains(drawn, "noise") || len(bank.charged()) > 0 {
		t.Errorf("while the owner read, the task drew %q, and paid %v", drawn, bank.charged())
	}
	term.press("$3\r")
	term.expect("approved", "charge 1", "Answer a question")
	term.press("\x1da")
	term.expect("Enter shows more")
	term.press("\r")
	term.expect("| 40", "your answer")
	term.press("no idea\r")
	term.expect("approved", "no idea", "spent $2.00", "host> ")
	equal(t, "its budget", b.task("last").Caps.Budget.String(), "$3.00")
}

func TestDeletingTheIndexChangesNothing(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "pay", "/safe", "--ask")
	b.hutch("rules", "save", "web", "example.com")
	b.hutch("budget", "--ask-over", "2")
	id := b.start("hutch step one -- "+pay("pay", "a", "0.25")+"; "+pay("pay", "b", "0.25"), "--tool", "pay")
	b.hutch("approve", b.pending(1)[0].ID)
	b.waitForOutput(id, "charge 1")
	b.pending(1)
	seen := func() (text string) {
		for _, command := range []string{"ls", "approvals --all", "budget", "tool ls", "rules ls", "log --kind task,call,approval,step", "show " + id} {
			text += b.hutch(append(strings.Fields(command), "--json")...)
		}
		return text
	}
	before := seen()
	must(t, b.Signal(syscall.SIGKILL))
	must(t, os.Remove(b.Home+"/index.db"))
	must(t, b.Start())
	equal(t, "all that a user sees", seen(), before)
}

func TestTaskThatWorksWhileItWaitsMeetsItsTimeCap(t *testing.T) {
	b := newBox(t)
	equal(t, "its status", b.try(script(`hutch ask 'Anyone?' & while :; do :; done`, "--timeout", "2s")...).status, api.ExitTimedOut)
}

func TestWaitingCallsTakeNothingFromOthers(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "pay", "/safe")
	b.start(pay("pay", "dear", "25"), "--tool", "pay", "--budget", "30")
	b.pending(1)
	// It names a host as its call is named, and then fills its approvals and has long calls refused.
	id := b.start(`id=$(`+pay("pay", "cheap", "0.50")+` --json | grep -oE '[0-9a-f]{32}'); curl -s "http://$id/" &
		for i in $(seq 15); do hutch ask "$i" & done; sleep 1; until curl -s -m 0.2 http://full.test/; do sleep 0.1; done
		for i in 1 2 3; do hutch call pay "{\"amount\": 9, \"to\": \"$(seq -s- $i 9999)\"}" || true; done; echo tried`, "--tool", "pay", "--ask-hosts")
	contains(t, b.output(id), "tried", "16 approvals pending")
	equal(t, "charges", fmt.Sprint(bank.charged()), "[cheap]")
	equal(t, "texts left behind", b.host(`ls "$HUTCH_HOME/tasks/$1" 2>/dev/null || true`, id), "")
}
