// Command hutch-init is hutchd's helper for the jobs that need a process of
// their own. It is not meant to be run by hand.
//
// Its start is part of a task's, so the runtime is spared what it does not need:
//
//go:debug decoratemappings=0
//go:debug updatemaxprocs=0
package main

import (
	"fmt"
	"io"
	"os"

	"hutch/tasks/supervisor"
	"hutch/tasks/systemd/boot"
)

func main() {
	jobs := map[string]func() error{
		"launch":    supervisor.Launch,
		"supervise": supervisor.Run,
		"manager":   boot.Manager,
		"connect":   boot.Connect,
		"wait":      waitForEOF,
	}
	if len(os.Args) != 2 || jobs[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "hutch-init is started by hutchd; to run a task, use hutch run")
		os.Exit(2)
	}
	if err := jobs[os.Args[1]](); err != nil {
		fmt.Fprintf(os.Stderr, "hutch-init %s: %v\n", os.Args[1], err)
		os.Exit(1)
	}
}

// waitForEOF keeps a new user namespace alive until hutchd has opened it.
func waitForEOF() error {
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
