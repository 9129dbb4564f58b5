package builtin

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"hutch/agents"
	"hutch/agents/history"
	"hutch/agents/toolkit"
	"hutch/client"
	"hutch/core/api"
	"hutch/internal/limits"
)

// toolset is the agent's own tools and the task's, under names that providers take.
type toolset struct {
	offered []api.Tool
	byName  map[string]func(input, key string) (string, error)
}

func newToolset() (toolset, error) {
	s := toolset{byName: map[string]func(string, string) (string, error){}}
	for _, own := range toolkit.All() {
		s.add(own.Tool, func(input, _ string) (string, error) { return own.Run(input) })
	}
	granted, err := agents.Ask[[]api.Tool](client.Get, "/tools", nil)
	for _, tool := range granted {
		s.add(tool, func(input, key string) (string, error) { return callCore(tool.ID, input, key) })
	}
	return s, err
}

func (s *toolset) add(tool api.Tool, run func(input, key string) (string, error)) {
	plain := strings.ReplaceAll(tool.ID, ".", "_")
	tool.ID = plain[:min(len(plain), limits.OfferedName)]
	for n := 2; s.byName[tool.ID] != nil; n++ {
		tool.ID = fmt.Sprint(plain[:min(len(plain), limits.OfferedName-5)], "_", n)
	}
	s.offered, s.byName[tool.ID] = append(s.offered, tool), run
}

// run makes a call. One that the core has had under the same key gets its first result.
func (s *toolset) run(c history.Call, key string) (string, error) {
	if run := s.byName[c.Name]; run != nil {
		return run(c.Input, key)
	}
	return callCore(c.Name, c.Input, key) // which refuses it, and logs that
}

func callCore(tool, input, key string) (string, error) {
	if !json.Valid([]byte(input)) {
		return "", errors.New("the input is not JSON")
	}
	result, err := agents.Ask[api.Result](client.Post, "/call", api.Call{Key: key, Tool: tool, Input: json.RawMessage(input)})
	result.Replayed = false // the model has not seen it before
	text := strings.Join(append([]string{result.Text}, result.Notes()...), "\n")
	if result.Failed {
		return "", errors.New(text)
	}
	return text, err
}
