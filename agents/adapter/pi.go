package adapter

import (
	"github.com/tidwall/gjson"

	"hutch/agents"
	"hutch/core/api"
	"hutch/internal/inside"
)

func launchPi(t *agents.Task, standing string) launch {
	const dir = ".pi/agent/"
	shape, base := "openai-completions", inside.ModelURL+"/v1"
	if t.API == api.Anthropic {
		shape, base = "anthropic-messages", inside.ModelURL
	} else if t.Responses {
		shape = "openai-responses"
	}
	return launch{
		args: append([]string{"--print", "--mode", "json", "--model", "hutch/" + t.Model, "--append-system-prompt", inHome(dir + "hutch.md")}, resuming(t, "--session-id")...),
		env:  []string{"PI_OFFLINE=1", "PI_TELEMETRY=0"},
		files: object{
			dir + "hutch.md":      standing,
			dir + "settings.json": object{"httpIdleTimeoutMs": patience.Milliseconds()},
			dir + "mcp.json":      object{"mcpServers": object{"hutch": object{"url": inside.MCPURL, "exposure": "direct", "timeout": patience.Seconds()}}},
			dir + "models.json": object{"providers": object{"hutch": object{
				"baseUrl": base, "api": shape, "apiKey": "hutch", "models": []object{{"id": t.Model, "contextWindow": t.Context}},
			}}},
		},
	}
}

func readPi(line gjson.Result) (e event) {
	switch message := line.Get("message"); line.Get("type").Str {
	case "session":
		e.thread = line.Get("id").Str
	case "tool_execution_start":
		e.action = agents.Action(line.Get("toolName").Str, line.Get("args").Raw)
	case "tool_execution_end":
		e.acted = true
	case "message_end":
		if message.Get("role").Str == "assistant" {
			e.said, e.failure = texts(message.Get("content")), message.Get("errorMessage").Str
		}
	}
	return e
}
