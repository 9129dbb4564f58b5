package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hutch/client"
	"hutch/core/api"
	"hutch/e2e/rig"
)

// door is one of Hutch's interfaces. Each job is on the workspace w, and on the last task.
type door struct {
	name       string
	run        func(script string)
	diff, keep func()
}

// benchInterfaces does the same jobs through each interface, on a small workspace and on a large one.
func benchInterfaces(scratch string) {
	for _, size := range []struct{ files, edits, rounds int }{{10, 1, *rounds}, {20_000, 1000, *rounds / 10}} {
		p := &portal{Box: must(rig.NewBox()), dir: filepath.Join(scratch, fmt.Sprint("interfaces", size.files))}
		generate(p.dir, size.files)
		p.hutch("workspace", "import", "w", ".")
		p.pair()
		session := must(mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(context.Background(), &mcp.CommandTransport{Command: p.Command(p.dir, "mcp", "serve", "-w", "w")}, nil))
		var paths []string
		for i := range size.edits {
			paths = append(paths, sourcePath(i*size.files/size.edits))
		}
		edit := "for f in " + strings.Join(paths, " ") + "; do echo $HUTCH_TASK >> $f; done"

		var starts, diffs, keeps, review []*contender
		for _, d := range doors(p, session) {
			starts = append(starts, &contender{name: d.name, run: func() { d.run("true") }})
			diff := &contender{name: d.name, run: d.diff, prepare: func() { d.run(edit) }}
			diffs, review = append(diffs, diff), append(review, diff)
			if keep := (&contender{name: d.name, run: d.keep}); d.keep != nil {
				keeps, review = append(keeps, keep), append(review, keep)
			}
		}
		quiet()
		race(size.rounds, rest, starts...)
		report(fmt.Sprintf("Running sh -c true, on %d files", size.files), starts...)
		race(size.rounds, rest/2, review...)
		report(fmt.Sprintf("The diff of %d of them", size.edits), diffs...)
		report("Keeping that", keeps...)
		check(session.Close())
		remove(p.Box)
	}
}

func doors(p *portal, session *mcp.ClientSession) []door {
	task := func(script string) api.NewTask {
		return api.NewTask{Command: []api.Text{"sh", "-c", api.Text(script)}, Workspace: "w"}
	}
	bySocket := func(method, path string) func() {
		return func() {
			body := must(p.Open(method, path, nil))
			defer body.Close()
			must(io.Copy(io.Discard, body))
		}
	}
	var last string
	call := func(tool, name, value string) map[string]any {
		result := must(session.CallTool(context.Background(), &mcp.CallToolParams{Name: tool, Arguments: map[string]string{name: value}}))
		check(result.GetError())
		return result.StructuredContent.(map[string]any)
	}
	return []door{{
		name: "the command line",
		run:  func(script string) { p.hutch("run", "-w", "w", "--", "sh", "-c", script) },
		diff: hutchIn(p.Box, p.dir, "diff", "last"), keep: hutchIn(p.Box, p.dir, "keep", "last"),
	}, {
		name: "the API, on its socket",
		run:  func(script string) { runByAPI(p.Box, task(script)) },
		diff: bySocket(client.Get, "/tasks/last/diff"), keep: bySocket(client.Post, "/tasks/last/keep"),
	}, {
		name: "the portal's requests", // a form is sent to the API, and then its page is fetched
		run: func(script string) {
			last = "/tasks/" + parsed[api.Task](p.do("POST", "/v1/tasks", string(must(json.Marshal(task(script)))))).ID
			p.do("GET", "/v1"+last+"/wait", "")
			p.do("GET", last, "")
		},
		diff: func() { p.do("GET", last+"/changes", "") },
		keep: func() { p.do("POST", "/v1"+last+"/keep", "{}"); p.do("GET", last, "") },
	}, {
		name: "MCP", // which cannot keep
		run:  func(script string) { last = call("run", "command", script)["task"].(string) },
		diff: func() { call("diff", "task", last) },
	}}
}
