package adapter

import (
	"cmp"

	"github.com/tidwall/gjson"

	"hutch/agents"
	"hutch/core/api"
	"hutch/internal/inside"
)

func launchOpencode(t *agents.Task, standing string) launch {
	const settings, prompt = ".config/hutch/opencode.json", ".config/hutch/opencode.md"
	sdk := "@ai-sdk/openai-compatible"
	if t.API == api.Anthropic {
		sdk = "@ai-sdk/anthropic"
	} else if t.Responses {
		sdk = "@ai-sdk/openai"
	}
	l := launch{
		args:   append([]string{"run", "--pure", "--auto", "--format", "json", "--title", t.ID}, resuming(t, "--session")...), // or it pays for a title
		env:    []string{"OPENCODE_CONFIG=" + inHome(settings)},
		sealed: ".config/opencode", // or it tries to install packages there at every start
		files: object{prompt: standing, settings: object{
			"model": "hutch/" + t.Model, "small_model": "hutch/" + t.Model, "enabled_providers": []string{"hutch"},
			"instructions": []string{inHome(prompt)}, "share": "disabled", "snapshot": false,
			"provider": object{"hutch": object{
				"npm":     sdk,
				"options": object{"baseURL": inside.ModelURL + "/v1", "apiKey": "hutch", "timeout": false},
				"models":  object{t.Model: object{"limit": object{"context": t.Context, "output": min(32_000, t.Context/4)}}},
			}},
			"mcp": object{"hutch": object{"type": "remote", "url": inside.MCPURL, "oauth": false, "timeout": patience.Milliseconds()}},
		}},
	}
	for _, name := range []string{"MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"} {
		l.env = append(l.env, "OPENCODE_DISABLE_"+name+"=1")
	}
	return l
}

func readOpencode(line gjson.Result) (e event) {
	switch e.thread = line.Get("sessionID").Str; line.Get("type").Str {
	case "text":
		e.said = line.Get("part.text").Str
	case "tool_use":
		e.action, e.acted = agents.Action(line.Get("part.tool").Str, line.Get("part.state.input").Raw), true
	case "error":
		e.failure = cmp.Or(line.Get("error.data.message").Str, line.Get("error").Raw)
	}
	return e
}
