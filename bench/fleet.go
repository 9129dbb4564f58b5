package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"hutch/e2e/rig"
)

// benchFleet times tasks on a worker beside the same ones on the hub. The hub, NATS and the worker each have a network namespace, on one bridge.
func benchFleet(scratch string) {
	lan := must(rig.NewLAN())
	defer lan.Close()
	hubAt, natsAt, workerAt := must(lan.Add()), must(lan.Add()), must(lan.Add())
	hub := must(rig.NewBoxIn(hubAt.Network))
	defer remove(hub)
	worker := must(rig.NewBoxIn(workerAt.Network))
	defer remove(worker)
	hutchIn(hub, scratch, "box", "init", "nats", natsAt.Address)()
	nats := rig.CommandIn(natsAt.Network, "nats-server", "-c", scratch+"/nats/nats-1.conf")
	check(lan.Start(nats))
	check(os.WriteFile(scratch+"/ticket", must(hub.Command(scratch, "box", "invite", "big").Output()), 0o600))
	rig.Eventually(func() bool { return worker.Command(scratch, "box", "join", "ticket").Run() == nil })

	// rsync's daemon has no encryption, and runs nothing. So it takes less than rsync and ssh would.
	check(os.WriteFile(scratch+"/rsyncd.conf", fmt.Appendf(nil, "[copy]\npath = %s\nread only = no\nuid = 0\ngid = 0\nreverse lookup = no\n", scratch), 0o600))
	check(lan.Start(rig.CommandIn(workerAt.Network, "rsync", "--daemon", "--no-detach", "--config", scratch+"/rsyncd.conf")))

	for _, files := range []int{100, 20_000} {
		folder, edits := filepath.Join(scratch, fmt.Sprint("fleet", files)), 0
		generate(folder, files)
		there := fmt.Sprintf("rsync://%s/copy/copy%d/", workerAt.Address, files)
		rsync := func(from, to string) func() {
			return command(func() *exec.Cmd { return rig.CommandIn(hubAt.Network, "rsync", "-a", "--delete", from, to) })
		}
		on := func(box string, job ...string) func() {
			return hutchIn(hub, folder, append([]string{"run", "--on", box, "--"}, job...)...)
		}
		on("here", "true")()
		quiet()
		first := []*contender{{name: "hutch run --on", run: on("big", "true")}, {name: "rsync there", run: rsync(folder+"/", there)}}
		for _, c := range first {
			c.samples = append(c.samples, c.once())
			quiet()
		}
		report(fmt.Sprintf("The first task of a folder of %d files on a worker", files), first...)
		edit := func() {
			edits++
			check(os.WriteFile(filepath.Join(folder, sourcePath(edits*37%files)), fmt.Append(nil, "edit ", edits), 0o644))
		}
		write := []string{"sh", "-c", "echo edit > " + sourcePath(0)}
		later := []*contender{
			{name: "true, on the hub", run: on("here", "true")}, {name: "true, on a named box", prepare: on("big", "true"), run: on("big", "true")}, {name: "true, on any", run: on("any", "true")},
			{name: "after an edit, writing a file, on the hub", prepare: edit, run: on("here", write...)},
			{name: "the same on a named box", prepare: edit, run: on("big", write...)},
			{name: "rsync there and back", prepare: edit, run: all(rsync(folder+"/", there), rsync(there, folder+"/"))},
		}
		race(*rounds/5, rest, later...)
		report("Later tasks", later...)
	}

	const tasks, atOnce = 400, 8
	quiet()
	processes := map[string]int{"the hub's core": hub.PID(), "nats-server": nats.Process.Pid}
	cpu, bytes, began := map[string]time.Duration{}, must(hubAt.Received())+must(workerAt.Received()), time.Now()
	for name, pid := range processes {
		cpu[name] = cpuOf(pid)
	}
	var senders sync.WaitGroup
	for range atOnce {
		senders.Go(all(slices.Repeat([]func(){hutchIn(hub, scratch+"/fleet100", "run", "--on", "any", "--", "true")}, tasks/atOnce)...))
	}
	senders.Wait()
	fmt.Printf("\n%d tasks on any box, %d at once: %.0f a second, with %d bytes to the hub and the worker for each\n",
		tasks, atOnce, tasks/time.Since(began).Seconds(), (must(hubAt.Received())+must(workerAt.Received())-bytes)/tasks)
	for name, pid := range processes {
		fmt.Printf("  %s: %.2f ms of CPU for each\n", name, (cpuOf(pid)-cpu[name]).Seconds()*1000/tasks)
	}
}

// cpuOf returns the CPU time that a process has used.
func cpuOf(pid int) time.Duration {
	var now unix.Timespec
	check(unix.ClockGettime(int32(^pid<<3|2), &now)) // as clock_getcpuclockid makes it
	return time.Duration(now.Nano())
}
