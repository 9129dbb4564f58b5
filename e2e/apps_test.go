package e2e

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"strings"
	"testing"

	"hutch/core/api"
)

// writePuppet writes an app in a folder of its name, beside the workspace.
func (b *box) writePuppet(name, manifest string) (dir string) {
	b.t.Helper()
	dir = b.dir + "/../" + name
	b.write(dir+"/app.py", puppet, dir+"/"+api.ManifestFile,
		fmt.Sprintf("hutch_app = 1\nname = %q\ncommand = [\"/usr/bin/python3\", \"app.py\"]\n%s\n[tools.sh]\n[tools.raw]\n[tools.flood]\n", name, manifest))
	return dir
}

func (b *box) enablePuppet(name, manifest string) {
	b.t.Helper()
	b.hutch("app", "install", b.writePuppet(name, manifest))
	b.hutch("app", "enable", name, "--yes")
}

func (b *box) app(name string) api.App { return decode[api.App](b, "app", "show", name) }

func TestNewAppFromStartToEnd(t *testing.T) {
	b := newBox(t)
	b.hutch("app", "new", "notes")
	b.host(`cp notes/hutch-app.toml clean; sed -i 's/^hosts/host/' notes/hutch-app.toml`)
	b.refuses("it has no field host;", "app", "install", "notes")
	b.host(`(printf '\357\273\277keep_alive = "1s"\r\n'; sed 's/$/\r/' clean) > notes/hutch-app.toml`)
	contains(t, b.hutch("app", "install", "notes"), "disabled")
	equal(t, "the workspaces", b.hutch("workspace", "ls", "--json"), "[]\n")
	b.refuses("its app is disabled", calling("notes.add", `{"text": "early"}`)...)
	b.refuses("Offer the tool notes.add, which costs nothing", "app", "enable", "notes")
	b.hutch("app", "enable", "notes", "--yes")
	equal(t, "whether it has run before a call", b.app("notes").Task, "")

	b.host("rm -r notes") // the box has its own copy
	b.refuses("does not fit the schema", calling("notes.add", `{}`)...)
	for _, text := range []string{"one", "two"} {
		equal(t, "a call", b.hutch(calling("notes.add", `{"text": "`+text+`"}`)...), "Noted.\n")
	}
	b.waitFor("it to end when idle", func() bool { return !b.app("notes").Running })
	equal(t, "the tasks that run", decode[api.Status](b, "status").Running, 0)
	b.hutch("shutdown")
	must(t, b.Signal(0))
	must(t, b.Start())
	b.hutch("app", "set", "notes", "SHOWN=1")
	b.refuses("has no setting SHOW", "app", "set", "notes", "SHOW=1")

	const notes, erase = "GET /v1/apps/notes/routes/notes", "POST /v1/apps/notes/routes/clear"
	viewer, owner := b.device(api.Viewer), b.device(api.Owner)
	contains(t, viewer.expect(http.StatusOK, notes, ""), `[\"two\"]`)
	b.stranger().expect(http.StatusUnauthorized, notes, "")
	viewer.expect(http.StatusForbidden, erase, "{}")
	owner.expect(http.StatusNotFound, "GET /v1/apps/notes/routes/clear", "")
	owner.expect(http.StatusOK, erase, "{}")
	contains(t, viewer.expect(http.StatusOK, notes, ""), `"[]"`)
	b.hutch("app", "disable", "notes")
	viewer.expect(http.StatusConflict, notes, "")
	b.hutch("app", "rm", "notes")
	equal(t, "what is left", b.hutch("app", "ls", "--json")+b.hutch("tool", "ls", "--json"), "[]\n[]\n")
}

func TestAppFromGitAndItsUpdates(t *testing.T) {
	b := newBox(t)
	b.storeKey()
	repo := b.in(b.writePuppet("far", ""))
	release := func(tag, edit string) {
		repo.host(edit+`; echo $1 > version; git add -A; git -c user.name=a -c user.email=a@b commit -qm $1; git -c user.name=a -c user.email=a@b tag -fam $1 $1`, tag)
	}
	release("v1.0.0", "git init -q")
	release("v1.9.0", "true")
	git := &cgi.Handler{Path: "/usr/bin/git", Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repo.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	port := serveWith(t, "127.0.0.2", true, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != key {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, r)
	})
	install := append([]string{"app", "install", "https://allowed.test:" + port + "/.git"}, allowing(port)...)
	b.refuses("Username", install...)
	b.refuses("find remote ref", append(install, "--secret", "TOKEN", "--tag", "master")...)
	b.hutch(append(install, "--secret", "TOKEN", "--tag", "v1.0.0")...)
	b.hutch("app", "enable", "far", "--yes")
	equal(t, "its commit", b.app("far").Commit+"\n", repo.host("git rev-parse v1.0.0^{}"))

	release("v1.10.0", "true")
	release("v2.0.0-rc1", "true")
	release("v1.0.0", "true")
	equal(t, "what a check finds", fmt.Sprint(decode[api.AppVersions](b, "app", "check", "far")), "{far v1.0.0 [v1.9.0 v1.10.0] true}")
	b.refuses("has been moved", "app", "update", "far", "--tag", "v1.0.0")
	equal(t, "what runs", b.within("far", "cat version; echo kept > ~/note"), "v1.0.0\n")

	// An update waits for the call under way.
	id := b.start(`hutch call far.sh '{"sh": "hutch ask On?; cat version"}'`, "--tool", "far.sh")
	asked, update := b.pending(1)[0], b.command("app", "update", "far")
	must(t, update.Start())
	b.waitFor("the update's event", func() bool { return strings.Contains(b.hutch("log", "--kind", "app"), "far updated") })
	behind := b.start(`hutch call far.sh`, "--tool", "far.sh")
	b.waitFor("a call behind the update", func() bool { return len(b.task(behind).Unsettled) > 0 })
	b.hutch("stop", behind)
	b.hutch("approve", asked.ID)
	equal(t, "that call", b.output(id), "v1.0.0\n")
	must(t, update.Wait())
	equal(t, "the next", b.within("far", "cat version ~/note"), "v1.10.0\nkept\n")

	release("v3.0.0", `sed -i '1a hosts = ["example.com"]' hutch-app.toml`)
	contains(t, b.hutch("app", "update", "far"), "waits")
	b.crash()
	equal(t, "what runs meanwhile", b.within("far", "cat version"), "v1.10.0\n")
	equal(t, "what it asks for", fmt.Sprint(b.app("far").More), "[Reach example.com]")
	b.hutch("app", "enable", "far", "--yes")
	equal(t, "what runs after consent", b.within("far", "cat version"), "v3.0.0\n")
	repo.host("git tag -d v3.0.0")
	b.refuses("is older than v3.0.0", "app", "update", "far")
	equal(t, "the workspaces", b.hutch("workspace", "ls", "--json"), "[]\n")
}

func TestHostileAppReachesNothing(t *testing.T) {
	b := newBox(t)
	b.storeKey()
	b.write("file", "the caller's")
	b.hutch("workspace", "import", "w", ".")
	b.enablePuppet("other", "")
	b.within("other", "echo clover > ~/hoard")
	port, requests := serve(t, "127.0.0.2", false)
	b.enablePuppet("foe", "")
	equal(t, "what it finds", b.within("foe", fmt.Sprintf(`
		ls %s %s 2>/dev/null; find / -path /usr -prune -o -path /proc -prune -o \( -name hoard -o -name file -o -name 'vault*' \) -print 2>/dev/null; printenv TOKEN
		curl -fs http://allowed.test:%s; curl -fs --noproxy '*' %s/health; hutch vault ls 2>/dev/null; hutch call other.sh 2>/dev/null
		for path in calls/$KEY events tasks/x; do curl -so /dev/null -w '%%{http_code} ' $HUTCH_APP_URL/$path; done
		curl -so /dev/null -w '%%{http_code}' -d '{"prompt": "x"}' $HUTCH_APP_URL/tasks`, b.Home, b.dir, port, b.stranger().url),
		append(allowing(port), "--secret", "TOKEN", "--tool", "other.sh")...), "403 403 403 403\n")
	equal(t, "requests", requests.Load(), 0)
	b.refuses("only runs the server", "fork", b.app("foe").Task, "--", "true")
}

func TestHostileAppDoesNotTakeTheCoreDown(t *testing.T) {
	b := newBox(t)
	b.enablePuppet("foe", "")
	b.enablePuppet("mute", `timeout = "3s"`)
	b.enablePuppet("deaf", `timeout = "3s"`)
	b.within("deaf", "(sleep 0.5; kill -STOP $SERVER) >/dev/null 2>&1 &") // so that a long input fills its stdin
	peak := func() int { return b.memory("VmHWM") >> 20 }
	before := peak()
	for _, c := range []struct{ tool, input, want string }{
		{"foe.sh", scriptInput("kill -9 $SERVER"), "status 137"},
		{"mute.sh", scriptInput("kill -STOP $SERVER"), "did not answer"},
		{"deaf.sh", scriptInput(strings.Repeat(" ", 100_000)), "did not answer"},
		{"foe.flood", `{"with": "{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"ping\"}\n"}`, "far more than it is asked for"},
		{"foe.flood", `{"with": "{\"jsonrpc\": \"2.0\", \"method\": \"notifications/progress\"}\n"}`, "far more than it is asked for"},
		{"foe.flood", `{"with": "` + strings.Repeat("x", 10_000) + `"}`, "too long"},
	} {
		id := strings.TrimSpace(b.hutch(calling(c.tool, c.input, "-d")...))
		name, _, _ := strings.Cut(c.tool, ".")
		doubt := b.pending(1)[0]
		equal(t, "why it asks", reasons(doubt), "cut-off ")
		b.hutch("deny", doubt.ID)
		contains(t, b.output(id), "may have gone through")
		b.waitFor("its end", func() bool { return !b.app(name).Running })
		contains(t, b.app(name).Problem, c.want)
		b.hutch("app", "enable", name, "--yes") // which ends the back-off
	}
	for _, result := range []string{`null`, `{"content": [null]}`, `{"content": [{"type": "resource"}]}`, `{"content": 1}`, `{"content": [{"type": "tool_result", "content": [null]}]}`} {
		id := strings.TrimSpace(b.hutch(calling("foe.raw", `{"result": `+result+`}`, "-d")...))
		b.waitFor("an end or a doubt", func() bool { return b.task(id).State.Ended() || b.task(id).State == api.Waiting })
		b.hutch("stop", id)
		b.hutch("app", "enable", "foe", "--yes")
	}
	contains(t, b.try(calling("foe.sh", scriptInput("head -c 3M /dev/zero | tr '\\0' x"))...).stderr, "is cut off")
	if grown := peak() - before; grown > 600 { // the race detector takes most of that
		t.Errorf("the core has grown by %d MB", grown)
	}

	// One that is always to run, and never does, is tried ever less often.
	dir := b.writePuppet("crasher", `keep_alive = "always"`)
	b.write(dir+"/app.py", "raise SystemExit('no luck')")
	b.hutch("app", "install", dir)
	b.hutch("app", "enable", "crasher", "--yes")
	b.waitFor("a long back-off", func() bool {
		return strings.Contains(b.try(calling("crasher.sh", "{}")...).stderr, "is not started again for")
	})
	contains(t, b.app("crasher").Problem, "no luck")
	if starts := strings.Count(b.hutch("log", "--kind", "task.created"), "serves crasher"); starts < 5 || starts > 8 {
		t.Errorf("it was started %d times", starts)
	}
}

func TestAppAsksOnlyWhatItMay(t *testing.T) {
	b := newBox(t)
	m := newModel(b, "chat", func(asked) answer { return answer{Text: "All tidy."} })
	b.hutch("profile", "set", "helper", "-w", ".")
	b.hutch("app", "install", b.writePuppet("boss", `may = ["start_tasks", "follow_events", "read_caller"]`))
	b.refuses("name the profile", "app", "enable", "boss", "--yes")
	b.hutch("app", "enable", "boss", "--yes", "--profile", "helper", "--per-hour", "1")
	other := b.done("echo a private word")
	b.write("seen", "clover", ".env", "A=hidden")
	said := b.within("boss", `start() { curl -s -d "{\"prompt\": \"Tidy up\", \"key\": \"$1\"}" $HUTCH_APP_URL/tasks; }
		id=$(start a | cut -d'"' -f4); curl -s $HUTCH_APP_URL/tasks/$id; start a; start b; curl -s $HUTCH_APP_URL/tasks/`+other+`
		curl -sN -m 5 "$HUTCH_APP_URL/events?after=0" > /tmp/events; grep -c private /tmp/events; grep `+other+` /tmp/events
		curl -s -d '["seen", ".env", "../x", "/etc/passwd"]' $HUTCH_APP_URL/calls/$KEY/files; echo $KEY > ~/key`, "--unhide", ".env")
	contains(t, said, `"state":"done","answer":"All tidy."`, `"repeat":true`, "which is its limit", "started no such task\"}\n0\n", `"kind":"task.ended"`, `"text":"clover"`)
	equal(t, "the files that it got", strings.Count(said, `"stamp"`), 1)
	contains(t, m.last("user"), "The app boss", "Tidy up")
	contains(t, b.within("boss", `curl -s $HUTCH_APP_URL/calls/$(cat ~/key)`), "no call to this app is under way")
}

func TestAppsServersAndTriggersInThePortal(t *testing.T) {
	b := newBox(t)
	newModel(b, "chat", func(asked) answer { return answer{Text: "Done."} })
	port, requests := serve(t, "127.0.0.1", false)
	b.write("puppet.py", puppet)
	b.writePuppet("foe", "page = 'page.html'\n[routes]\n'POST /own' = 'sh'")
	b.browse("apps.js", "http://127.0.0.1:"+port)
	equal(t, "requests from the hostile page", requests.Load(), 0)
	equal(t, "whether it has paused the box", decode[api.Status](b, "status").Paused, false)

	b.hutch("app", "install", "pay")
	b.hutch(calling("p.describe", `{"as": "<img onerror=alert(1) src=x>\u202e"}`)...)
	b.hutch("mcp", "refresh", "p")
	b.browse("screens.js", "extensions", "/", "/apps", "/apps/pay", "/apps/web", "/apps/notes", "/connections", "/connections/p", "/triggers?kind=webhook")
}
