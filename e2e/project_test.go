package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func goSays(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("go", args...).Output()
	must(t, err)
	return strings.TrimSpace(string(out))
}

func TestRealProjectBuildsAndPassesItsTests(t *testing.T) {
	b := newBox(t)
	must(t, os.CopyFS(b.dir, os.DirFS(goSays(t, "list", "-m", "-f", "{{.Dir}}", "github.com/docker/go-units"))))
	b.host(`test -e go.mod || echo 'module github.com/docker/go-units' > go.mod`)
	before, readme := contents(t, b.dir), b.read("README.md")
	goRoot := goSays(t, "env", "GOROOT")
	r := b.try(script(filepath.Join(goRoot, "bin/go")+` test ./... && sed -i s/a/b/ README.md`, "--allow", "example.com", "--read", goRoot)...)
	equal(t, "its status", r.status, 0)
	contains(t, r.stdout+r.stderr, "ok  \tgithub.com/docker/go-units", "modified  README.md", "hutch keep ")
	equal(t, "the folder before keep", contents(t, b.dir), before)

	contains(t, b.hutch("diff", "last"), "--- a/README.md")
	b.hutch("keep", "last")
	equal(t, "the kept file", b.read("README.md"), b.host(`printf %s "$1" | sed s/a/b/`, readme))
	b.hutch("undo", "last")
	equal(t, "the folder after undo", contents(t, b.dir), before)
}

func TestNewFilesAreNotMistakenForOldOnes(t *testing.T) {
	b := newBox(t)
	b.host(`for i in $(seq 40); do mkdir d$i; echo old > f$i; done`)
	equal(t, "inode numbers that repeat", b.sh(`for i in $(seq 40); do mkdir e$i; echo new > g$i; done; find . -printf '%D %i\n' | sort | uniq -d`), "")
}

func TestLargeFolderIsRefusedAndCanBeRead(t *testing.T) {
	b := newBox(t, "--max-workspace", "20M")
	b.host(`mkdir data; head -c 30M /dev/zero > data/set; head -c 1M /dev/zero > model; echo code > main`)
	b.refuses("its largest parts are data (30MiB), model (1MiB), main", "run", "--", "true")
	equal(t, "with --read", b.sh(`cat data/set model | wc -c`, "--read", "data", "--read", "model"), "32505856\n")
	equal(t, "its changes", b.task("last").Changes, "none")
}
