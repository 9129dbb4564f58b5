package main

import (
	"fmt"
	"os"
	"path/filepath"

	"hutch/e2e/rig"
)

const history = 2000

// benchHistory compares a box that has kept many tasks in one folder with a new one.
func benchHistory(scratch string) {
	var cycles []*contender
	for _, kept := range []int{0, history / 10, history} {
		folder := filepath.Join(scratch, fmt.Sprint("history", kept))
		generate(folder, 1000)
		box := must(rig.NewBox())
		defer remove(box)
		n := 0
		cycle := func() {
			n++
			hutchIn(box, folder, "run", "--keep", "--", "sh", "-c", "echo edit >> "+sourcePath(n*37%1000))()
		}
		for range kept {
			cycle()
		}
		cycles = append(cycles, &contender{name: fmt.Sprint("after ", kept, " kept tasks"), run: cycle})
	}
	quiet()
	race(*rounds/3, rest, cycles...)
	report("Running a task that edits a file, and keeping it", cycles...)
}

// benchNeighbour times tasks beside one that holds 500 MB of unsynced writes.
func benchNeighbour(scratch string) {
	folder := filepath.Join(scratch, "neighbour")
	check(os.Mkdir(folder, 0o755))
	box := must(rig.NewBox())
	defer remove(box)
	writer := ""
	stop := func() {
		if writer != "" {
			all(hutchIn(box, folder, "stop", writer), hutchIn(box, folder, "rm", "--force", writer), quiet)()
		}
		writer = ""
	}
	write := func() {
		stop()
		writer = string(must(box.Command(folder, "run", "-d", "--", "sh", "-c", "head -c 500M /dev/zero > big; echo written; exec sleep 600").Output()))[:12]
		rig.Eventually(func() bool { return len(must(box.Command(folder, "logs", writer).Output())) > 0 })
	}
	for _, job := range []string{"true", "echo edit > file"} {
		task := hutchIn(box, folder, "run", "--", "sh", "-c", job)
		three := all(task, task, task) // the first one's teardown is the others' trouble
		alone, beside := &contender{name: "alone", run: three, prepare: stop}, &contender{name: "beside the writer", run: three, prepare: write}
		race(slowRounds, rest, alone, beside)
		report(fmt.Sprintf("Three tasks in a row that run %q", job), alone, beside)
	}
}
