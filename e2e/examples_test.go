package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hutch/core/api"
	"hutch/e2e/rig"
	"hutch/e2e/scripted"
)

// cannotRun matches the examples that need a build, an install, Hutch OS or another maker's agent.
var cannotRun = regexp.MustCompile(`^(sudo )?(make|go|usermod|hutch update|bin/hutch-release|claude)\b`)

// reading is what a page's examples take for granted, and what they must have done. Its scripts can use testdata/reader.sh.
type reading struct {
	before, after string
	means         []string // a placeholder, path or address of the page's alternates with what stands for it here
	other         bool     // there is a second box
}

const (
	withModel = "hutch provider add anthropic\n"
	// A worker is shut down while NATS still runs, or it would wait to take its leave.
	natsAddress = "127.0.0.2:$PORT"
)

var readings = map[string]reading{
	"README.md": {
		before: `hutch box init ../nats ` + natsAddress + `; nats-server -c ../nats/nats-1.conf; hutch box invite big >../ticket; hutch box join ../ticket
			until approve; do sleep 1; done &`,
		after: `grep 'A project' README.md; hutch show last | prints big; hutch log --kind approval | prints approved; hutch trigger ls | prints nightly; other shutdown`,
		other: true,
	},
	"getting-started.md": {after: `test -s work; approve; hutch wait last; hutch diff last | prints '-Buy hay'`},
	"api.md":             {means: []string{"/var/lib/hutch", "$HUTCH_HOME", "/srv/project", `'"$PWD"'`, "follow=true", "follow=false"}, after: `hutch logs last | prints 'test -s'`},
	"agents.md": {
		before: `mkdir -p ~/site/src`, means: []string{"11434", "$MODEL_PORT", "--at 4", "--at 1"},
		after: `test -s work; hutch draft start "$(field id draft ls)"; hutch wait last`,
	},
	"approvals.md": {
		before: `hutch vault set PAY_KEY --host pay.example.com
			printf '#!/bin/sh\nmkdir invoices; for n in 1 2; do echo "{\\"amount\\": $n}" >invoices/$n.json; done' >fetch-invoices; chmod +x fetch-invoices`,
		means: []string{"approve ID", `approve "$(pending)"`},
		after: `approve; approve; hutch wait last; hutch show last | prints '$3.00 of $20.00'`,
	},
	"apps.md": {before: withModel, after: `hutch show last | prints web.search`},
	"boxes.md": {
		means: []string{"/etc/hutch-nats", "../nats", "nats.example.com ", natsAddress + " "}, other: true,
		after: `hutch logs last | prints 'test -s'; hutch show last | prints big; other shutdown`,
	},
	"log.md": {before: `hutch run -- true`, means: []string{" --follow", ""}, after: `head -1 january.csv | prints spent`},
	"mcp.md": {
		before: withModel + `hutch vault set ISSUES_TOKEN --host mcp.example.com; mkdir ~/docs; cp "$TESTDATA/files.py" ~/docs`,
		means:  []string{"mcp-server-filesystem", "python3 ~/docs/files.py"}, after: `hutch show last | prints issues.create_issue`,
	},
	"network.md": {
		before: `printf '#!/bin/sh\ncurl -fsS https://example.com https://api.example.com/repos/me/a' >build.sh; chmod +x build.sh`,
		after:  `hutch logs last | prints 'hello /repos/me/a'`,
	},
	"operating.md": {
		before: `hutch workspace create site; age-keygen -o ../key`, other: true,
		means: []string{"/mnt/disk", "..", "/etc/prometheus", "..", "age1...", "$(age-keygen -y ../key)"},
		after: `other workspace ls | prints site; curl -fsS -H "Authorization: Bearer $(cat ../hutch.token)" $PORTAL/metrics | prints hutch_healthy`,
	},
	"portal.md": {
		before: withModel + `mkdir ~/site; curl -fsS $PORTAL/v1/pair --json "{\"code\": \"$(field code pair)\"}"`,
		means:  []string{"revoke ID", `revoke "$(field id device ls)"`, "'https://.../pair#...'", `"$(field link pair --role owner)"`},
		after:  `hutch diff last | prints work`,
	},
	"secrets.md": {means: []string{"age1...", "$(age-keygen -y recovery.txt)"}, after: `hutch logs last | prints 'hello /user'; age -d -i recovery.txt $HUTCH_HOME/vault/secrets.age | prints GITHUB_TOKEN`},
	"team.md": {
		means: []string{"http://127.0.0.1:7700", "$PORTAL"},
		after: `hutch team | prints group:admins; hutch token ls --json | prints '[]'`,
	},
	"triggers.md":       {before: withModel + `for name in docs issues ci; do hutch profile set $name -w .; done`, after: `id=$(field id ls); hutch wait $id; hutch diff $id | prints work`},
	"writing-an-app.md": {after: `curl -fsS --unix-socket $HUTCH_HOME/hutch.sock http://hutch/v1/apps/notes/routes/notes | prints 'Buy hay'`},
}

// TestExamples follows each page of the manual in a box of its own.
func TestExamples(t *testing.T) {
	t.Parallel()
	for _, file := range manualPages(t) {
		examples := slices.DeleteFunc(examplesIn(readPage(t, file)), cannotRun.MatchString)
		r, expected := readings[filepath.Base(file)]
		if len(examples) == 0 && !expected {
			continue
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			script := r.script(t, examples)
			newBox(t).follow(script, r.other)
		})
	}
}

func (r reading) script(t *testing.T, examples []string) string {
	for pair := range slices.Chunk(r.means, 2) {
		contains(t, strings.Join(examples, "\n"), pair[0])
	}
	script := ". \"$TESTDATA/reader.sh\"\nset -e\n" + r.before + "\n"
	for _, example := range examples {
		command := "{ " + strings.NewReplacer(r.means...).Replace(example) + "\n}"
		if _, text, found := strings.Cut(example, "# prints: "); found {
			command += " | prints " + quoted(text)
		} else if strings.Contains(example, "# fails") {
			command = "! " + command
		}
		script += "echo " + quoted("$ "+example) + "\n" + command + " || exit\n"
	}
	return script + "echo Afterwards:\n" + r.after
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func (b *box) follow(script string, withOther bool) {
	testdata, err := filepath.Abs("testdata")
	must(b.t, err)
	b.standIn(internet())
	ctx, cancel := context.WithTimeout(b.t.Context(), 3*rig.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-c", script)
	cmd.SysProcAttr, cmd.Cancel = &syscall.SysProcAttr{Setsid: true}, func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = b.dir, strings.NewReader(""), time.Second
	cmd.Env = append(cmd.Environ(), "HUTCH_HOME="+b.Home, "HOME="+newFolder(b.t), "XDG_CONFIG_HOME=", "TESTDATA="+testdata, "KEY="+key,
		"PORTAL="+decode[api.Status](b, "status").Portal, "PORT="+freePort(b.t), "MODEL_PORT="+serveWith(b.t, "127.0.0.1", false, worker.ServeHTTP),
		fmt.Sprint("PATIENCE=", int(rig.Patience.Seconds())))
	if withOther {
		cmd.Env = append(cmd.Env, "OTHER_HOME="+startBox(b.t).Home)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		b.t.Fatalf("%v:\n%s", err, out)
	}
}

// worker is a model that does every job by writing one file.
var worker scripted.Script = func(a asked) answer {
	if a.Turns[len(a.Turns)-1].Kind == "result" {
		return answer{Text: "All done."}
	}
	return shell("echo done >> work")
}

// internet stands for each service that the manual names. Those that want the key refuse a request without it.
func internet() http.HandlerFunc {
	issues := mcp.NewServer(&mcp.Implementation{Name: "issues"}, nil)
	mcp.AddTool(issues, &mcp.Tool{Name: "create_issue"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{}, nil, nil
	})
	tracker := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return issues },
		&mcp.StreamableHTTPOptions{Stateless: true, DisableLocalhostProtection: true})
	return func(w http.ResponseWriter, r *http.Request) {
		shown := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") + r.Header.Get("X-Subscription-Token")
		switch {
		case r.Host == "id.example.com":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"issuer": "%s", "authorization_endpoint": "%[1]s/auth", "token_endpoint": "%[1]s/token", "jwks_uri": "%[1]s/keys"}`, "https://"+r.Host)
		case !strings.HasSuffix(shown, key) && r.Host != "example.com" && !strings.HasPrefix(r.URL.Path, "/repos/"):
			http.Error(w, "that is not the key", http.StatusUnauthorized)
		case r.Host == "api.anthropic.com":
			worker.ServeHTTP(w, r)
		case r.Host == "mcp.example.com":
			tracker.ServeHTTP(w, r)
		case r.Host == "api.search.brave.com":
			fmt.Fprint(w, `{"web": {"results": [{"title": "Hay", "url": "https://example.com/"}]}}`)
		default:
			fmt.Fprintln(w, "hello", r.URL)
		}
	}
}
