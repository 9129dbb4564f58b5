package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// mcpClient lists the task's tools, and then makes calls, each TOOL or TOOL#KEY, a space, and JSON.
func mcpClient(calls string) error {
	ctx := context.Background()
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { fmt.Println("progress") },
	})
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: os.Getenv("HUTCH_MCP_URL")}, nil)
	if err != nil {
		return err
	}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		fmt.Println("has", tool.Name, tool.InputSchema.(map[string]any)["required"])
	}
	for line := range strings.Lines(calls) {
		name, input, _ := strings.Cut(strings.TrimSpace(line), " ")
		name, key, _ := strings.Cut(name, "#")
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(input), Meta: mcp.Meta{"hutch/key": key, "progressToken": "p"}})
		if err != nil {
			return err
		}
		fmt.Println(result.IsError, len(result.Content), result.Content[0].(*mcp.TextContent).Text)
	}
	return nil
}

func clientFlags(t *testing.T) []string {
	self, err := os.Executable()
	must(t, err)
	return []string{"--read", self, "--env", "CLIENT=" + self}
}

func TestEndpointSpeaksMCP(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	b.write("../schema.json", "\ufeff{\r\n\"type\": \"object\", \"required\": [\"to\"]}\r\n")
	bank.addTool(b, "bank.pay", "/safe", "--schema", "../schema.json")
	bank.addTool(b, "other", "/safe")
	id := b.start(`$CLIENT as-client mcp "$CALLS"`, append(clientFlags(t), "--tool", "bank.pay", "-e", `CALLS=bank.pay {"to": "a", "amount": 0.1}
		bank.pay {"to": "a", "amount": 0.1}
		bank.pay#k {"to": "a", "amount": 0.1}
		bank.pay#k {"amount": 0.1, "to": "a"}
		bank.pay {"amount": 0.1}
		other {"amount": 0}
		ask_owner {"text": "Go on?"}`)...)
	asked := b.pending(1)[0]
	b.waitForOutput(id, "progress")
	b.hutch("deny", asked.ID, "not yet")
	contains(t, b.output(id), "has ask_owner [text]\nhas bank.pay [to]\nfalse 1 charge 1\nfalse 1 charge 2\nfalse 1 charge 3\nfalse 2 charge 3\n",
		"true 1 the input does not fit the schema", "true 1 the task has no tool other", "false 1 no: not yet\n")
}

// Such a client cannot name its call, so it can only make it again.
func TestMCPCallThatNeverHadItsAnswerIsNotMadeTwice(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "pay", "/safe", "--repeat-for", "1h")
	charged := bank.stall()
	id := b.start(`for i in 1 2; do until $CLIENT as-client mcp 'pay {"to": "a", "amount": 0.1}'; do sleep 0.1; done; done`, append(clientFlags(t), "--tool", "pay")...)
	<-charged
	b.crash()
	contains(t, b.output(id), " charge 1\n", "false 1 charge 2\n")
	equal(t, "charges", len(bank.charged()), 2)
}

func TestMCPCallThatIsCancelledIsTakenUpByItsNextTry(t *testing.T) {
	b := newBox(t)
	bank := newBank(b)
	bank.addTool(b, "pay", "/plain", "--ask")
	client, stdin, _ := b.launch(script(`
		post() { curl -sS -H 'Accept: application/json, text/event-stream' --json "{\"jsonrpc\": \"2.0\", $1}" "$HUTCH_MCP_URL"; }
		call() { post '"id": '$1', "method": "tools/call", "params": {"name": "pay", "arguments": {"to": "a", "amount": 0.1}}'; }
		echo ready; call 1 & read -r _
		post '"method": "notifications/cancelled", "params": {"requestId": 1}'; wait; echo cancelled; call 2`, "--tool", "pay")...)
	asked := b.pending(1)[0]
	fmt.Fprintln(stdin)
	b.waitForOutput("last", "cancelled")
	b.hutch("approve", asked.ID)
	b.waitForOutput("last", "charge 1")
	equal(t, "its status", status(client), 0)
}
