// Command hutch-remote is what hutch becomes after hutch login, since TLS would slow its start on the box itself.
package main

import (
	"log"
	"os"

	"hutch/cli"
	"hutch/remote"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("hutch: ")
	os.Exit(cli.Main(&cli.Network{Open: remote.Open, Login: remote.Login}))
}
