package api

import (
	"encoding/json"
	"time"
)

// StepVariable holds, in a step's command, the id of that step.
const StepVariable = "HUTCH_STEP"

// Origin lets the core know a task's request when it comes again.
type Origin struct {
	Key   string `json:"key,omitempty"`   // the task's own name for it, good for as long as the task
	Token string `json:"token,omitempty"` // the same in each try of one request
	Step  string `json:"step,omitempty"`  // that it is made in
}

// Call asks for a tool to be run.
type Call struct {
	Origin
	Tool  string          `json:"tool"`
	Input json.RawMessage `json:"input,omitempty"`
}

// Result is what became of a call.
type Result struct {
	ID       string `json:"id"`
	Text     string `json:"text"`
	Failed   bool   `json:"failed,omitempty"`
	Cut      bool   `json:"cut,omitempty"`      // the text is only the start of what the tool said
	Replayed bool   `json:"replayed,omitempty"` // it is the result of an earlier request
	Cost     Money  `json:"cost_micros"`
	// MCP is the whole of a result that is more than a text, in that protocol's form.
	MCP json.RawMessage `json:"mcp,omitempty"`
}

// Ask is a task's question: yes or no, unless it has choices or is free.
type Ask struct {
	Origin
	Text    string   `json:"text"`
	Choices []string `json:"choices,omitempty"`
	Free    bool     `json:"free,omitempty"`
}

// Reply answers an Ask.
type Reply struct {
	State  Decision `json:"state"`
	Answer string   `json:"answer,omitempty"`
}

// NewStep says that a step is about to run.
type NewStep struct {
	Origin
	Name    string `json:"name"`
	Command []Text `json:"command,omitempty"` // which tells apart steps of one name
}

// Step is a part of a task's work that is not done twice.
type Step struct {
	ID         string    `json:"id"`
	Name       string    `json:"name,omitempty"`
	ExitCode   int       `json:"exit_code"`
	Checkpoint int       `json:"checkpoint,omitempty" doc:"Of the task's files at its end; absent until then"`
	Ended      time.Time `json:"ended,omitzero"`
}

// Notes returns what a caller should know besides the text.
func (r Result) Notes() (notes []string) {
	if r.Replayed {
		notes = append(notes, "this call had been made before; that is its result, and it was not made again")
	}
	if r.Cut {
		notes = append(notes, "the result was too long, and is cut off")
	}
	return notes
}
