package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"hutch/agents/pins"
)

// The package here only has the real one's name. Make test-interop runs the real programs.
func TestPinnedAgentIsInstalledInsideATask(t *testing.T) {
	b := newBox(t)
	newModel(b, "chat", inTurn())
	name, version, _ := strings.Cut(pins.Package("opencode"), "@")
	home, outside := newFolder(t), newFolder(t)
	manifest := fmt.Sprintf(`{"name": %q, "version": %q, "bin": {"opencode": "cli.js"}, "scripts": {"postinstall": "touch %s/escaped || true"}`, name, version, outside)
	b.in(home).write("package/package.json", manifest+"}", "package/cli.js", "#!/usr/bin/env node\n"+`console.log('{"type": "text", "part": {"text": "I am the pinned copy."}}')`)
	b.in(home).host("tar czf package.tgz package")
	port := serveWith(t, "127.0.0.1", false, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			http.ServeFile(w, r, home+"/package.tgz")
			return
		}
		fmt.Fprintf(w, `{"name": %q, "versions": {%q: %s, "dist": {"tarball": "http://%s/p.tgz"}}}}`, name, version, manifest, r.Host)
	})
	must(t, os.WriteFile(home+"/.npmrc", []byte("registry=http://localhost:"+port+"/\n"), 0o600))
	b.write(".npmrc", "registry=http://other.test/\n")
	run := func(args ...string) result {
		cmd := b.command(append([]string{"agent", "--with", "opencode"}, args...)...)
		cmd.Env = []string{"HOME=" + home, "HUTCH_HOME=" + b.Home, "PATH=" + os.Getenv("PATH")}
		return finish(t, cmd)
	}
	if r := run("--install"); r.status != 0 {
		t.Fatal(r)
	}
	equal(t, "its answer", run("-q", "Who are you?"), result{stdout: "I am the pinned copy.\n"})
	equal(t, "what its script made outside", contents(t, outside), "")
}
