// Package pins names the versions of other makers' agents that Hutch installs, and is tested with.
package pins

import (
	_ "embed" // for the manifest
	"encoding/json"
)

//go:embed package.json
var manifest []byte

// Package returns an agent's npm package with its version, or nothing if there is no such agent.
func Package(agent string) string {
	var m struct{ Dependencies map[string]string }
	_ = json.Unmarshal(manifest, &m) // npm reads it too
	name, known := map[string]string{
		"claude": "@anthropic-ai/claude-code", "codex": "@openai/codex", "opencode": "opencode-ai", "pi": "@earendil-works/pi-coding-agent",
	}[agent]
	if !known {
		return ""
	}
	return name + "@" + m.Dependencies[name]
}
