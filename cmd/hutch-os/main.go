// Command hutch-os is the parts of Hutch OS that run beside its core. Its services start them.
package main

import (
	"log"
	"os"

	"hutch/image/boot"
)

func main() {
	log.SetFlags(0)
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "disk":
		err = boot.OpenDisk()
	case len(args) == 1 && args[0] == "trial":
		err = boot.Try()
	case len(args) == 2 && args[0] == "console":
		err = boot.Console(args[1], core{})
	default:
		log.Fatal("hutch-os: only the services of Hutch OS run this")
	}
	if err != nil {
		log.Fatal("hutch-os: ", err)
	}
}
