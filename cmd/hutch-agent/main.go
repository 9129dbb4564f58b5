// Command hutch-agent is the program of a task that is an agent. hutchd starts it there.
package main

import (
	"os"

	"hutch/agents"
	"hutch/agents/adapter"
	"hutch/agents/builtin"
	"hutch/core/api"
)

func main() {
	var ending api.Ending
	t, err := agents.Open()
	switch {
	case err != nil:
	case t.Brief.With == "":
		ending, err = t.Converse(builtin.Work)
	default:
		ending, err = t.Converse(adapter.Work)
	}
	if err != nil {
		agents.Note("hutch-agent: %s", err)
	}
	if err != nil || ending != api.Answered {
		os.Exit(1)
	}
}
