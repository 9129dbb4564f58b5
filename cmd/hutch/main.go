// Command hutch runs, reviews and manages the tasks of a box.
//
// Its start is part of a task's, so the runtime is spared what it does not need:
//
//go:debug decoratemappings=0
//go:debug updatemaxprocs=0
package main

import (
	"os"

	"hutch/cli"
)

func main() { os.Exit(cli.Main(nil)) }
