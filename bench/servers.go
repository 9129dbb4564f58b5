package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hutch/core/actionlog"
	"hutch/core/api"
	"hutch/core/record"
	"hutch/e2e/rig"
)

// The bench is also the server, and the client that times calls to one, both on the official SDK.
const serverMode, callerMode = "as-server", "as-caller"

type echoed struct {
	Text string `json:"text"`
}

func serveEcho(address string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "echo"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "echo"}, func(_ context.Context, _ *mcp.CallToolRequest, in echoed) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Text}}}, nil, nil
	})
	if address == "stdio" {
		_ = server.Run(context.Background(), &mcp.StdioTransport{}) // it ends with its stdin
		return
	}
	check(http.ListenAndServe(address, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)))
}

// callEcho makes a call for each size on stdin, and prints how long that took.
func callEcho(at, tool string) {
	at = os.ExpandEnv(at)
	echo := func(text string) string {
		input := must(json.Marshal(api.Call{Token: text[:min(len(text), 20)], Tool: tool, Input: must(json.Marshal(echoed{text}))}))
		reply := must(http.Post(at, "application/json", bytes.NewReader(input))) //nolint:bodyclose // it is, below
		defer reply.Body.Close()
		var result api.Result
		check(json.Unmarshal(must(io.ReadAll(reply.Body)), &result))
		return result.Text
	}
	if !strings.HasSuffix(at, "/v1/call") {
		var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: at}
		if at == "stdio" {
			transport = &mcp.CommandTransport{Command: exec.Command(os.Args[0], serverMode, at)}
		}
		session := must(mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(context.Background(), transport, nil))
		defer session.Close()
		echo = func(text string) string {
			return must(session.CallTool(context.Background(), &mcp.CallToolParams{Name: tool, Arguments: echoed{text}})).Content[0].(*mcp.TextContent).Text
		}
	}
	for n, size := 0, 0; ; n++ {
		if _, err := fmt.Scanln(&size); err != nil {
			return
		}
		text, began := fmt.Sprint(n, strings.Repeat("x", size)), time.Now()
		said := echo(text)
		if fmt.Println(int64(time.Since(began))); said != text {
			panic(said)
		}
	}
}

func benchServers(scratch string) {
	b, dir, self := must(rig.NewBox()), must(os.MkdirTemp(scratch, "servers")), must(os.Executable())
	defer remove(b)
	hutch := func(args ...string) { must(b.Command(dir, args...).Output()) }
	const address = "127.0.0.1:7800"
	remote := exec.Command(self, serverMode, address)
	check(remote.Start())
	defer func() { _, _ = remote.Process.Kill(), remote.Wait() }()
	rig.Eventually(func() bool { conn, err := net.Dial("tcp", address); return err == nil && conn.Close() == nil })
	hutch("mcp", "add", "local", "--read", self, "--", self, serverMode, "stdio")
	hutch("mcp", "add", "remote", "--url", "http://"+address)

	var size int
	var ends []func()
	caller := func(name string, cmd *exec.Cmd) *contender {
		in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
		check(cmd.Start())
		ends = append(ends, func() { in.Close(); check(cmd.Wait()) })
		return &contender{name: name, measure: func() (took time.Duration) {
			must(fmt.Fprintln(in, size))
			must(fmt.Fscanln(out, &took))
			return took
		}}
	}
	through := func(name, url, tool string) *contender {
		return caller(name, b.Command(dir, "run", "-q", "--read", self, "--tool", tool, "--", self, callerMode, url, tool))
	}
	log := must(actionlog.Open(filepath.Join(scratch, "servers.jsonl")))
	defer log.Close()
	synced := func() { check(log.Append(record.Event("", "root", record.BoxPaused{}))) }
	for _, server := range [][2]string{{"local", "stdio"}, {"remote", "http://" + address}} {
		direct, tool := caller("directly", exec.Command(self, callerMode, server[1], "echo")), server[0]+".echo"
		ours, own := through("through Hutch, by MCP", "$HUTCH_MCP_URL", tool), through("through Hutch, as its agent calls", "$HTTP_PROXY/v1/call", tool)
		writes := &contender{name: "two synced log writes", run: func() { synced(); synced() }}
		for _, size = range []int{20, 100_000} {
			direct.samples, ours.samples, own.samples, writes.samples = nil, nil, nil, nil
			race(3**rounds, 2*time.Millisecond, direct, ours, own, writes)
			report(fmt.Sprintf("A call of %d bytes each way, to a %s server", size, server[0]), direct, ours, own, writes)
			for _, c := range []*contender{ours, own} {
				verdict(c, &contender{name: "a direct call and twice those writes"}, c.median()/(direct.median()+2*writes.median()), 1)
			}
		}
	}
	for _, end := range ends {
		end()
	}
	hutch("mcp", "rm", "local")
	benchIdleApp(b, dir)
}

func benchIdleApp(b *rig.Box, dir string) {
	hutch := func(args ...string) func() { return command(func() *exec.Cmd { return b.Command(dir, args...) }) }
	hutch("app", "new", "idle")()
	manifest := filepath.Join(dir, "idle", api.ManifestFile)
	check(os.WriteFile(manifest, append([]byte("keep_alive = '300ms'\n"), must(os.ReadFile(manifest))...), 0o644))
	hutch("app", "install", "./idle")()
	hutch("app", "enable", "idle", "--yes")()
	processes := func() int {
		return len(slices.DeleteFunc(must(filepath.Glob("/proc/[0-9]*/cmdline")), func(path string) bool {
			line, _ := os.ReadFile(path) // it may have ended
			return string(line) != "python3\x00app.py\x00"
		}))
	}
	call := hutch("run", "--tool", "idle.add", "--", "hutch", "call", "idle.add", `{"text": "x"}`)
	cold := &contender{name: "when it is idle", run: call, prepare: func() { time.Sleep(time.Second) }}
	warm := &contender{name: "when it runs", run: call}
	race(11, 20*time.Millisecond, cold, warm)
	report("A whole task that calls the app of hutch app new", warm, cold)
	running := processes()
	time.Sleep(time.Second)
	fmt.Printf("  its processes: %d after a call, and %d when idle, against a target of 0\n", running, processes())
}
