// Command bench measures Hutch beside its peers, in one run. See docs/performance.md.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"hutch/e2e/rig"
)

var suites = map[string]func(scratch string){
	"start":      benchStart,
	"row":        benchRow,
	"interfaces": benchInterfaces,
	"agents":     benchAgents,
	"portal":     benchPortal,
	"servers":    benchServers,
	"log":        benchLog,
	"proxy":      benchProxy,
	"files":      benchFiles,
	"history":    benchHistory,
	"neighbour":  benchNeighbour,
	"fleet":      benchFleet,
	"backup":     benchBackup,
	"work":       benchWork,
	"crowd":      benchCrowd,
}

var rounds = flag.Int("rounds", 101, "samples of each quick measurement")

func main() {
	if len(os.Args) == 5 && os.Args[1] == loadMode {
		load(os.Args[2], os.Args[3], os.Args[4])
		return
	}
	if len(os.Args) == 3 && os.Args[1] == serverMode {
		serveEcho(os.Args[2])
		return
	}
	if len(os.Args) == 4 && os.Args[1] == callerMode {
		callEcho(os.Args[2], os.Args[3])
		return
	}
	bin := flag.String("bin", "bin", "the folder of Hutch's programs")
	names := slices.Sorted(maps.Keys(suites))
	only := flag.String("only", strings.Join(names, ","), "the suites to run")
	flag.Parse()
	rig.Isolate()
	confineCgroups()
	rig.Must(rig.UseBin(*bin))
	scratch, err := os.MkdirTemp("/var/tmp", "hutch-bench-")
	rig.Must(err)
	defer os.RemoveAll(scratch)
	for name := range strings.SplitSeq(*only, ",") {
		if suites[name] == nil {
			panic(fmt.Sprintf("there is no suite %q; there are %s", name, names))
		}
		suites[name](scratch)
	}
}

// must panics, so that deferred clean-up still runs.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func remove(b *rig.Box) {
	if b != nil {
		must(b.Remove())
	}
}
