package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"time"

	"hutch/core/api"
	"hutch/e2e/rig"
	"hutch/e2e/scripted"
)

// benchAgents gives each agent a job that its model answers at once. All run as tasks, behind the same gateway.
func benchAgents(scratch string) {
	b, dir := must(rig.NewBox()), must(os.MkdirTemp(scratch, "agents"))
	defer remove(b)
	hutch := func(args ...string) []byte { return must(b.Command(dir, args...).Output()) }
	arrivals := make(chan time.Time, 100)
	model := httptest.NewServer(scripted.Script(func(scripted.Asked) scripted.Answer {
		arrivals <- time.Now()
		return scripted.Answer{Text: "Hello."}
	}))
	defer model.Close()
	hutch("provider", "add", "messages", "--api", "anthropic", "--url", model.URL, "--model", "claude-sonnet-5-5")
	hutch("provider", "add", "responses", "--api", "openai", "--responses", "--url", model.URL, "--model", "gpt-6-sol")

	memory := map[*contender][]int64{}
	agent := func(with, provider string) *contender {
		c := &contender{name: cmp.Or(with, "the built-in agent") + ", " + provider}
		c.measure = func() time.Duration {
			for len(arrivals) > 0 {
				<-arrivals
			}
			began := time.Now()
			hutch("agent", "--with", with, "--model", provider, "Say hello.")
			var t api.Task
			check(json.Unmarshal(hutch("show", "last", "--json"), &t))
			memory[c] = append(memory[c], t.Usage.PeakMemory)
			return (<-arrivals).Sub(began)
		}
		return c
	}
	ours := []*contender{agent("", "messages"), agent("", "responses")}
	theirs := []*contender{agent("claude", "messages"), agent("codex", "responses"), agent("opencode", "messages"), agent("pi", "messages")}
	all := slices.Concat(ours, theirs)
	race(11, 200*time.Millisecond, all...)
	report("From starting hutch agent to the model's first request", all...)
	byTime := func(a, b *contender) int { return cmp.Compare(a.median(), b.median()) }
	target(slices.MaxFunc(ours, byTime), slices.MinFunc(theirs, byTime), 0.2)

	megabytes := func(c *contender) float64 {
		return float64(slices.Sorted(slices.Values(memory[c]))[len(memory[c])/2]) / 1e6
	}
	fmt.Println("\nThe task's peak memory, as its cgroup counts it")
	for _, c := range all {
		fmt.Printf("  %s%s%.0f MB\n", c.name, strings.Repeat(" ", 32-len(c.name)), megabytes(c))
	}
	byMemory := func(a, b *contender) int { return cmp.Compare(megabytes(a), megabytes(b)) }
	most, least := slices.MaxFunc(ours, byMemory), slices.MinFunc(theirs, byMemory)
	verdict(most, least, megabytes(most)/megabytes(least), 0.2)
}
