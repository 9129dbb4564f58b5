package adapter

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"hutch/agents"
	"hutch/internal/inside"
)

const codexSettings = `model = %s
model_context_window = %d
developer_instructions = %s
model_provider = "hutch"
check_for_update_on_startup = false
web_search = %q
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false }

[model_providers.hutch]
name = "hutch"
base_url = %q
env_key = "OPENAI_API_KEY"
wire_api = "responses"
stream_idle_timeout_ms = %d

[mcp_servers.hutch]
url = %q
required = true
tool_timeout_sec = %d
omit_tools_from = ["code_mode", "deferred"] # where a call gives up after 30 seconds
`

func launchCodex(t *agents.Task, standing string) launch {
	search := map[bool]string{false: "disabled", true: "live"}[t.ProviderTools]
	return launch{
		args: slices.Concat([]string{"exec", "--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"}, resuming(t, "resume"), []string{"-"}),
		files: object{".codex/config.toml": fmt.Sprintf(codexSettings, tomlString(t.Model), t.Context, tomlString(standing), search,
			inside.ModelURL+"/v1", patience.Milliseconds(), inside.MCPURL, int(patience.Seconds()))},
	}
}

// tomlString quotes as JSON does, which TOML reads alike but for one control character.
func tomlString(text string) string {
	quoted, _ := json.Marshal(text) // it is a string
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

func readCodex(line gjson.Result) (e event) {
	item := line.Get("item")
	e.thread = line.Get("thread_id").Str
	switch kind := line.Get("type").Str; kind + " " + item.Get("type").Str {
	case "turn.failed ":
		e.failure = line.Get("error.message").Str
	case "item.completed agent_message":
		e.said = item.Get("text").Str
	case "item.started command_execution":
		e.action = agents.Action("shell", item.Raw)
	case "item.started mcp_tool_call":
		e.action = agents.Action(item.Get("tool").Str, item.Get("arguments").Raw)
	case "item.completed file_change":
		e.action, e.acted = agents.Action("edit", item.Get("changes.0").Raw), true
	case "item.completed command_execution", "item.completed mcp_tool_call":
		e.acted = true
	}
	return e
}
