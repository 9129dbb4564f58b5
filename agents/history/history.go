// Package history is an agent's conversation. It lies in the task's home, so every
// checkpoint holds the conversation and the files as they were at one moment.
package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"hutch/core/api"
)

// FileName has the format's version. The format is JSON Lines, one Entry each.
const FileName = ".hutch-history.1.jsonl"

// Role is who speaks in an entry.
type Role string

// The roles. An entry without one only marks the agent's place.
const (
	User    Role = "user"
	Model   Role = "model"
	Tool    Role = "tool"
	Summary Role = "summary" // stands for all before it
)

// Call is a model's call of a tool.
type Call struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Input string `json:"input"` // JSON, unless the model has erred
}

// Entry is one thing said, in no provider's form, so that a fork can go on with another model.
type Entry struct {
	Role   Role   `json:"role,omitempty"`
	Text   string `json:"text,omitempty"`
	Calls  []Call `json:"calls,omitempty"`
	CallID string `json:"call_id,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	Tokens int64  `json:"tokens,omitempty"` // of the conversation up to here, as the provider counted
	// Native is a reply as the model named in From gave it, with the reasoning that only it can read.
	Native []json.RawMessage `json:"native,omitempty"`
	From   string            `json:"from,omitempty"`
	Place
}

// Place is how far an agent has come.
type Place struct {
	Task    string          `json:"task"`
	Seen    int             `json:"seen"` // of that task's messages
	Turns   int             `json:"turns"`
	With    string          `json:"with,omitempty"`   // the other maker's agent
	Thread  string          `json:"thread,omitempty"` // that agent's id for the conversation
	Verdict *api.Conclusion `json:"verdict,omitempty"`
}

// History is the entries since the last summary.
type History struct {
	Entries []Entry
	Place       // which is stored with the next entry
	Count   int // of all entries ever
	file    *os.File
}

// Open reads a history, or starts one. A last line that was cut off is dropped.
func Open(path string) (*History, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	h, whole := &History{file: file}, data[:bytes.LastIndexByte(data, '\n')+1]
	for line := range bytes.Lines(whole) {
		var e Entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("line %d of %s is damaged (%w); fork the task at an earlier step", h.Count+1, path, err)
		}
		h.take(e)
	}
	if len(whole) < len(data) {
		err = file.Truncate(int64(len(whole)))
	}
	return h, err
}

func (h *History) take(e Entry) {
	if h.Place, h.Count = e.Place, h.Count+1; e.Role == Summary {
		h.Entries = nil
	}
	if e.Role != "" {
		h.Entries = append(h.Entries, e)
	}
}

// Add stores an entry, with the present place.
func (h *History) Add(e Entry) error {
	e.Place = h.Place
	if err := json.NewEncoder(h.file).Encode(e); err != nil {
		return err
	}
	h.take(e)
	return nil
}

// Unanswered returns the calls of the model's last reply that have no result yet.
func (h *History) Unanswered() []Call {
	last := len(h.Entries) - 1
	for last >= 0 && h.Entries[last].Role == Tool {
		last--
	}
	if last < 0 {
		return nil
	}
	calls := h.Entries[last].Calls
	return calls[min(len(h.Entries)-1-last, len(calls)):]
}
