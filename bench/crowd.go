package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"hutch/client"
	"hutch/core/api"
	"hutch/e2e/rig"
)

var crowdSize = flag.Int("crowd", 1000, "tasks that sleep at once")

// benchCrowd measures an idle core, and then one with many sleeping tasks beside one with none.
func benchCrowd(scratch string) {
	folder := filepath.Join(scratch, "crowd")
	generate(folder, 10)
	box, calm := must(rig.NewBox("--max-running", fmt.Sprint(*crowdSize+1))), must(rig.NewBox())
	defer remove(box)
	defer remove(calm)
	quiet()
	idle("An idle core", box)

	available := func() int { quiet(); return kilobytes("/proc/meminfo", "MemAvailable") }
	before, began := available(), time.Now()
	for range *crowdSize {
		must(box.Call[api.Task](client.Post, "/tasks", api.NewTask{Command: []api.Text{"sleep", "3600"}, Workspace: api.Text(folder)}))
	}
	fmt.Printf("\n%d sleeping tasks started in %.0f s\n", must(box.Status()).Running, time.Since(began).Seconds())
	fmt.Printf("  each takes %.2f MB of the machine's available memory, against an aim of 3\n", float64(before-available())*1024/1e6/float64(*crowdSize))
	idle("Their core", box)

	starts := []*contender{{name: "among them", run: hutchIn(box, folder, "run", "--", "true")}, {name: "on another box", run: hutchIn(calm, folder, "run", "--", "true")}}
	race(*rounds/5, 2*rest, starts...)
	report("Starting one more", starts...)
	target(starts[0], starts[1], 2)

	// As many writes as Hutch makes, since a cgroup above them all would also hold what is not a task.
	switches := strings.Fields(string(must(exec.Command("find", cgroupRoot, "-path", "*/hutch_"+box.ID+"-*.service/cgroup.freeze").Output())))
	freeze := func(value string) {
		for _, file := range switches {
			_ = os.WriteFile(file, []byte(value), 0) // a parked slot may have been replaced
		}
	}
	post := func(path string) { must(box.Call[api.Status](client.Post, path, nil)) }
	timed := func(do, undo func()) func() time.Duration {
		return func() time.Duration { defer undo(); return (&contender{run: do}).once() }
	}
	pauses := []*contender{
		{name: "by the API", measure: timed(func() { post("/pause") }, func() { post("/resume") })},
		{name: "a bare freeze of each, and one call", measure: timed(func() { freeze("1"); must(box.Status()) }, func() { freeze("0") })},
	}
	race(slowRounds, time.Second, pauses...)
	report("Pausing them all", pauses...)
	target(pauses[0], pauses[1], 2)
}

func idle(title string, b *rig.Box) {
	const watched = 10 * time.Second
	cpu, status := cpuOf(b.PID()), fmt.Sprintf("/proc/%d/status", b.PID())
	time.Sleep(watched)
	megabytes := func(name string) float64 { return float64(kilobytes(status, name)) * 1024 / 1e6 }
	fmt.Printf("\n%s\n  %.1f MB resident, of which %.1f are pages of its programs; %.3f%% of a CPU\n",
		title, megabytes("VmRSS"), megabytes("RssFile"), 100*(cpuOf(b.PID())-cpu).Seconds()/watched.Seconds())
}

func kilobytes(file, name string) (n int) {
	_, line, _ := strings.Cut(string(must(os.ReadFile(file))), name+":")
	must(fmt.Sscan(line, &n))
	return n
}
