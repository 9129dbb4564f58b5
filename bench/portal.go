package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"hutch/core/actionlog"
	"hutch/core/api"
	"hutch/core/budget"
	"hutch/core/record"
	"hutch/e2e/rig"
)

// portal is a box, with a device that has been paired with it.
type portal struct {
	*rig.Box
	dir, credential string
	url             string
}

func (p *portal) hutch(args ...string) string {
	return strings.TrimSpace(string(must(p.Command(p.dir, args...).Output())))
}

func (p *portal) do(method, path, body string) []byte {
	r := must(http.NewRequest(method, p.url+path, strings.NewReader(body)))
	r.Header = http.Header{"Authorization": {"Bearer " + p.credential}, "Content-Type": {"application/json"}}
	reply, err := http.DefaultClient.Do(r)
	check(err)
	defer reply.Body.Close()
	text := must(io.ReadAll(reply.Body))
	if reply.StatusCode != http.StatusOK {
		panic(fmt.Sprintf("%s: %s\n%s", path, reply.Status, text))
	}
	return text
}

func (p *portal) pair() {
	p.url = must(p.Status()).Portal
	p.credential = parsed[api.Paired](p.do("POST", "/v1/pair", `{"code": "`+parsed[api.Invitation]([]byte(p.hutch("portal", "--json"))).Code+`"}`)).Credential
}

func parsed[T any](data []byte) (value T) {
	check(json.Unmarshal(data, &value))
	return value
}

// newPortal has a history of tasks that each spent something on one workspace, and then one with changes and one that asks.
func newPortal(scratch string, tasks int) (p *portal, paths []string) {
	p = &portal{Box: must(rig.NewBox()), dir: must(os.MkdirTemp(scratch, "portal"))}
	p.hutch("workspace", "create", "w")
	facts := sampleTask()
	created := facts[0].(record.Created)
	created.Workspace, created.Volume = "w", parsed[api.Task]([]byte(p.hutch("run", "-w", "w", "--json", "--", "true"))).Volume
	facts[0], facts[2] = created, record.ModelFinished{Cost: 100, Change: 100, Day: budget.Today()}
	withHistory(p.Box, (tasks-3)*len(facts), facts)
	changed := "/tasks/" + parsed[api.Task]([]byte(p.hutch("run", "-w", "w", "--json", "--", "sh", "-c", "seq 50 > a.py"))).ID
	p.hutch("run", "-w", "w", "-d", "--", "hutch", "ask", "Go on?")
	p.pair()
	return p, []string{
		"/", "/approvals/" + p.pending(1), "/tasks", "/tasks?q=test", "/new", changed, changed + "/changes", changed + "/network", changed + "/usage", "/workspaces", "/workspaces/w",
		"/workspaces/w/history", "/log", "/spending", "/vault", "/providers", "/profiles", "/devices", "/settings",
	}
}

// pending waits for so many approvals, and returns the newest.
func (p *portal) pending(n int) string {
	for {
		if all := parsed[[]api.Approval](p.do("GET", "/v1/approvals", "")); len(all) == n {
			return all[0].ID
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func benchPortal(scratch string) {
	few, paths := newPortal(scratch, 10)
	defer remove(few.Box)
	many, samePaths := newPortal(scratch, 10_000)
	defer remove(many.Box)
	fmt.Println("\nA page, over TCP: median ms with 10 tasks, with 10,000, and their ratio")
	var worst [2]*contender
	for i, path := range paths {
		a := &contender{name: "the same with 10 tasks", run: func() { few.do("GET", path, "") }}
		b := &contender{name: path + " with 10,000", run: func() { many.do("GET", samePaths[i], "") }}
		race(*rounds, 2*time.Millisecond, a, b)
		fmt.Printf("  %-32s %5.2f  %5.2f  %.2f\n", path, a.median(), b.median(), b.median()/a.median())
		if i == 0 || b.median()/a.median() > worst[0].median()/worst[1].median() {
			worst = [2]*contender{b, a}
		}
	}
	target(worst[0], worst[1], 2)
	benchAnswer(many)

	fmt.Println("\nIn Chromium, until it shows")
	large := func(script string) string {
		id := few.hutch("run", "-d", "--", "sh", "-c", script)
		few.hutch("wait", id)
		return id
	}
	browser := exec.Command("node", "e2e/browser/large.js", large(rig.ManyFiles), large(rig.MuchOutput))
	browser.Env, browser.Stdout, browser.Stderr = append(browser.Environ(), "HUTCH_HOME="+few.Home, "PATIENCE_MS=60000"), os.Stdout, os.Stderr
	check(browser.Run())
}

// asker asks again and again, and prints the time at which each answer reaches it.
const asker = `import http.client, json, time
while True:
    c = http.client.HTTPConnection("127.0.0.1", 7701)
    c.request("POST", "/v1/ask", json.dumps({"text": str(time.time())}), {"Content-Type": "application/json"})
    c.getresponse().read()
    print(time.time_ns(), flush=True)
    time.sleep(0.02)`

func benchAnswer(p *portal) {
	id := p.hutch("run", "-d", "--", "/usr/bin/python3", "-c", asker)
	defer p.hutch("stop", id)
	var approval string
	answer := &contender{name: "an answer, until the task has it", prepare: func() { approval = p.pending(2) }, measure: func() time.Duration {
		began := time.Now()
		p.do("POST", "/v1/approvals/"+approval+"/approve", "{}")
		p.pending(2)
		times := bytes.Fields([]byte(p.hutch("logs", id)))
		return time.Unix(0, must(strconv.ParseInt(string(times[len(times)-1]), 10, 64))).Sub(began)
	}}
	log := must(actionlog.Open(filepath.Join(p.dir, "log.jsonl")))
	defer log.Close()
	floor := &contender{name: "a synced log write and an API call", run: func() {
		check(log.Append(record.Event("", "root", record.BoxPaused{})))
		p.do("GET", "/v1/budget", "")
	}}
	race(*rounds, 10*time.Millisecond, floor, answer)
	report("Answering over TCP", floor, answer)
	target(answer, floor, 5)
}
