package e2e

import (
	"fmt"
	"net/http"
	"testing"
)

func TestImportAndExportAreExact(t *testing.T) {
	alice := newBox(t).as(aliceUID)
	alice.host(`mkdir -p src/empty src/deep; cd src; echo a > 'deep/a b'; echo secret > .env; echo '#!' > run; chmod 750 run; ln -s deep link`)
	want := contents(t, alice.dir+"/src")
	alice.hutch("workspace", "import", "folder", "src")
	for _, archive := range []string{"a.tar", "a.tgz", "a.zip"} {
		alice.hutch("workspace", "export", "folder", archive)
		alice.hutch("workspace", "import", archive, archive)
		alice.hutch("workspace", "export", archive, archive+".d")
		equal(t, "by way of "+archive, contents(t, alice.dir+"/"+archive+".d"), want)
	}
	alice.host(`mkdir piped; hutch workspace export folder - | tar -xpC piped; test -z "$(find . ! -user alice)"`)
	equal(t, "by way of a pipe", contents(t, alice.dir+"/piped"), want)
	equal(t, "tasks left", alice.hutch("ls", "--json"), "[]\n")

	bob := alice.as(bobUID)
	bob.refuses("only they or root", "workspace", "export", "folder", "stolen")
	bob.refuses("only they or root", "run", "-w", "folder", "--", "true")
	bob.refuses("only they or root", "workspace", "rm", "folder")
}

func TestArchiveCannotWriteElsewhere(t *testing.T) {
	b := newBox(t)
	outside := newFolder(t)
	b.host(`python3 -c '
import sys, tarfile
with tarfile.open("bad.tar", "w") as archive:
    link = tarfile.TarInfo("link"); link.type, link.linkname = tarfile.SYMTYPE, sys.argv[1]
    for entry in link, tarfile.TarInfo("link/through"), tarfile.TarInfo("../.." + sys.argv[1] + "/up"):
        archive.addfile(entry)' "$1"`, outside)
	b.refuses("nothing was imported", "workspace", "import", "bad", "bad.tar")
	equal(t, "outside", contents(t, outside), "")
	equal(t, "workspaces", b.hutch("workspace", "ls", "--json"), "[]\n")
}

func TestImportClonesInsideATask(t *testing.T) {
	alice := newRepo(t)
	alice.host(`git update-server-info`)
	port := serveWith(t, "127.0.0.2", false, http.FileServer(http.Dir(alice.dir)).ServeHTTP)
	alice.refuses("allow it with --allow lan:allowed.test:"+port, "workspace", "import", "named", "http://allowed.test:"+port+"/.git")
	alice.hutch("workspace", "import", "named", "http://allowed.test:"+port+"/.git", "--allow", "lan:allowed.test:"+port)
	alice.hutch("workspace", "import", "literal", "http://127.0.0.2:"+port+"/.git")
	alice.hutch("workspace", "import", "local", "file://"+alice.dir)
	alice.crash()
	for _, name := range []string{"named", "literal", "local"} {
		equal(t, name, alice.sh(`pwd; git log --format=%s; git status --short`, "-w", name), "/workspace\nfirst\n")
	}
	alice.refuses("credentials", "workspace", "import", "x", "https://me:secret@allowed.test/repo")
}

func TestManyFoldersStayFreshAndFewAreWatched(t *testing.T) {
	b := newBox(t)
	var all []*box
	for range 20 {
		all = append(all, b.in(newFolder(t)))
	}
	for _, word := range []string{"first", "second"} {
		for _, in := range all {
			in.write("file", word)
			equal(t, "the file", in.sh("cat file"), word)
		}
	}
	equal(t, "queues of notices", b.host(fmt.Sprintf("ls -l /proc/%d/fd | grep -c inotify", b.PID())), "16\n")
}
