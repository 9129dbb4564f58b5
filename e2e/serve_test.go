package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

func TestOutsideClientStartsTasksOverMCP(t *testing.T) {
	b := newBox(t)
	newModel(b, "chat", inTurn(shell("echo made > file")))
	owners := b.done("echo private")
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: b.command("mcp", "serve", "--budget", "0.50")}, nil)
	must(t, err)
	defer session.Close()
	var names []string
	for tool, err := range session.Tools(t.Context(), nil) {
		must(t, err)
		names = append(names, tool.Name)
	}
	equal(t, "its tools", strings.Join(names, " "), "agent diff reply result run stop")
	call := func(tool, input string) string {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(input)})
		must(t, err)
		return result.Content[0].(*mcp.TextContent).Text
	}

	contains(t, call("run", `{"command": "echo hello; exit 4"}`), `"exit_code":4`, `"output":"hello\n"`)
	id := gjson.Get(call("agent", `{"prompt": "Make a file."}`), "task").Str
	contains(t, call("reply", fmt.Sprintf(`{"task": %q, "text": "Is it there?"}`, id)), `"outcome":"answered"`, `"changed_files":1`, "All done.")
	contains(t, call("diff", fmt.Sprintf(`{"task": %q}`, id)), "+made")
	equal(t, "its budget", b.task(id).Caps.Budget.String(), "$0.50")
	contains(t, call("run", `{"command": "true", "allow": ["*"]}`), "additional properties")
	for _, tool := range []string{"result", "diff", "stop"} {
		contains(t, call(tool, fmt.Sprintf(`{"task": %q}`, owners)), "not the id of a task that was started over this connection")
	}
}
