package adapter

import (
	"cmp"
	"fmt"

	"github.com/tidwall/gjson"

	"hutch/agents"
	"hutch/internal/inside"
)

func launchClaude(t *agents.Task, standing string) launch {
	const servers, prompt = ".claude/hutch-mcp.json", ".claude/hutch.md"
	l := launch{
		args: append([]string{
			"--print", "--output-format", "stream-json", "--verbose", "--dangerously-skip-permissions", "--model", t.Model,
			"--mcp-config", inHome(servers), "--strict-mcp-config", "--append-system-prompt-file", inHome(prompt),
		}, resuming(t, "--resume")...),
		env: []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", fmt.Sprint("CLAUDE_CODE_AUTO_COMPACT_WINDOW=", t.Context)},
		files: object{prompt: standing, servers: object{"mcpServers": object{
			"hutch": object{"type": "http", "url": inside.MCPURL, "timeout": patience.Milliseconds(), "alwaysLoad": true},
		}}},
	}
	// It has other models for small jobs, and the task has only one.
	for _, name := range []string{"ANTHROPIC_DEFAULT_HAIKU_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL"} {
		l.env = append(l.env, name+"="+t.Model)
	}
	for _, name := range []string{"API_TIMEOUT_MS", "CLAUDE_STREAM_IDLE_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS", "MCP_TOOL_TIMEOUT"} {
		l.env = append(l.env, fmt.Sprint(name, "=", patience.Milliseconds()))
	}
	return l
}

func readClaude(line gjson.Result) (e event) {
	content := line.Get("message.content")
	switch e.thread = line.Get("session_id").Str; line.Get("type").Str {
	case "assistant":
		if use := content.Get(`#(type=="tool_use")`); use.Exists() {
			e.action = agents.Action(use.Get("name").Str, use.Get("input").Raw)
		} else if !line.Get("error").Exists() {
			e.said = texts(content)
		}
	case "user":
		e.acted = content.Get(`#(type=="tool_result")`).Exists()
	case "result":
		if line.Get("is_error").Bool() {
			e.failure = cmp.Or(line.Get("result").Str, line.Get("errors.0").Str, line.Get("subtype").Str)
		}
	}
	return e
}
