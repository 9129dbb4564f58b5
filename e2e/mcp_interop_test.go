//go:build interop

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"hutch/e2e/scripted"
)

// realMCP returns the folder in which make has installed other makers' MCP programs, and the flags that show a task those and their Node.
func realMCP(t *testing.T) (bin string, flags []string) {
	dir, err := filepath.EvalSymlinks(os.Getenv("MCP_PROGRAMS"))
	must(t, err)
	node, err := exec.LookPath("node")
	must(t, err)
	if flags = []string{"--read", dir}; !strings.HasPrefix(node, "/usr/") {
		flags = append(flags, "--read", filepath.Dir(filepath.Dir(node)))
	}
	return dir + "/node_modules/.bin/", flags
}

func TestRealServersFromOtherAgents(t *testing.T) {
	for agent, shape := range map[string]string{"claude": "messages", "opencode": "chat", "pi": "responses"} {
		t.Run(agent, func(t *testing.T) {
			b := newBox(t)
			bin, flags := realMCP(t)
			b.write("../docs/note.txt", "clover and hay")
			docs := filepath.Dir(b.dir) + "/docs"
			b.hutch(append(append([]string{"mcp", "add", "all"}, flags...), "--", bin+"mcp-server-everything")...)
			b.hutch(append(append([]string{"mcp", "add", "fs", "--read", docs}, flags...), "--", bin+"mcp-server-filesystem", docs)...)
			m := newModel(b, shape, func(a asked) answer {
				sum := a.Tool("get-sum", "get_sum")
				switch {
				case sum == "":
					return answer{Text: "That was a side question."}
				case a.Has("result", "") == 0:
					return scripted.Call(sum, "a", 20, "b", 22)
				case a.Has("result", "") == 1:
					return scripted.Call(a.Tool("read_text_file"), "path", docs+"/note.txt")
				}
				return answer{Text: fmt.Sprint("Found ", a.Has("result", "is 42"), a.Has("result", "clover and hay"), a.Tool("echo", "write_file") == "")}
			})
			if said := b.hutch("agent", "-q", "--with", agent, "--tool", "all.get-sum,fs.read_text_file", "Look it up"); !strings.Contains(said, "Found 1 1 true") {
				t.Errorf("it says %q, after the result %q", said, m.last("result"))
			}
		})
	}
}

// The server is the one that the Go SDK has for the suite's own scenarios.
func TestConformanceThroughHutch(t *testing.T) {
	b := newBox(t)
	bin, flags := realMCP(t)
	l := listen(t, "tcp", "127.0.0.1:0")
	address, suite := l.Addr().String(), `conformance server --suite all --url "$1" || true`
	must(t, l.Close())
	server := exec.Command(bin+"everything-server", "-http", address, "-stateless=false")
	must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	b.waitFor("the server", func() bool { conn, err := net.Dial("tcp", address); return err == nil && conn.Close() == nil })
	passed := regexp.MustCompile(`(?m)^✓ (tools-\S+|json-schema\S+|elicitation\S+|server-initialize|ping|logging\S+|dns\S+):`)
	direct := passed.FindAllString(b.host(bin+suite, "http://"+address+"/mcp"), -1)
	if t.Log(direct); len(direct) < 14 {
		t.Errorf("only %d scenarios pass against the server itself", len(direct))
	}

	b.hutch("mcp", "add", "remote", "--url", "http://"+address+"/mcp")
	b.hutch(append(append([]string{"mcp", "add", "stdio"}, flags...), "--", bin+"everything-server")...)
	for _, name := range []string{"remote", "stdio"} {
		grants := flags
		for _, tool := range b.connection(name).Tools {
			grants = append(grants, "--tool", tool.ID)
		}
		contains(t, b.sh(`set -- $HUTCH_MCP_URL/`+name+"; "+bin+suite, grants...), direct...)
	}
}
