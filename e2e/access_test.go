package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestUnfitWorkspacesAreRefused(t *testing.T) {
	b := newBox(t)
	b.write("file", "")
	b.host(`ln -s / root`)
	for dir, why := range map[string]string{
		"/": "system folder", "/etc": "system folder", "/usr/lib": "system folder", "/var/lib/dpkg": "system folder",
		"/tmp": "system folder", "/home": "system folder", "/proc/self": "system folder", "root": "system folder",
		"/root": "whole home folder", filepath.Dir(b.Home): "HUTCH_HOME", b.Home: "HUTCH_HOME", b.Home + "/run": "HUTCH_HOME",
		"file": "not a folder", "missing": "does not exist",
	} {
		b.refuses(why, "run", "-w", dir, "--", "true")
	}
	b.as(aliceUID).refuses("you may not write to it", "run", "-w", b.dir, "--", "true")
	equal(t, "tasks made", b.hutch("ls", "--json"), "[]\n")
}

func TestOnlyRootAndTheGroupReachTheBox(t *testing.T) {
	b := newBox(t)
	stranger := b.as(bobUID)
	stranger.user = &syscall.Credential{Uid: bobUID, Gid: bobUID}
	stranger.refuses("join the group hutch", "status")
	alice := b.as(aliceUID)
	alice.sh(`true`, "-e", "A=b")
	equal(t, "what a member can read of the box's home", alice.host(`find "$1" -mindepth 1 -readable -printf '%P\n' 2>/dev/null || true`, b.Home), "hutch.sock\n")
}

func TestMembersDoNotGainRoot(t *testing.T) {
	b := newBox(t)
	b.write("private/open/file", "secret", "shared/secret", "secret", "shared/public", "public")
	b.host(`chmod 700 private; chmod 777 private/open; chmod 600 shared/secret`)
	alice := b.as(aliceUID)
	alice.host(`ln -s "$1/private/open" link`, b.dir)
	for _, path := range []string{b.dir + "/private", b.dir + "/private/open", b.dir + "/shared/secret", "link"} {
		alice.refuses("permission denied", "run", "--read", path, "--", "true")
		alice.refuses("permission denied", "run", "-w", path, "--", "true")
	}
	for _, path := range []string{"/proc/self/cwd", "/proc/self/root" + b.dir + "/shared"} {
		alice.refuses("cannot open", "run", "--read", path, "--", "true")
	}
	equal(t, "what she sees of root's folder", alice.sh(`cat $D/* 2>/dev/null || true`, "--read", b.dir+"/shared", "-e", "D="+b.dir+"/shared"), "public")

	// Root's files in her own folder.
	b.in(alice.dir).host(`echo secret > unreadable; chmod 600 unreadable; echo theirs > readable; mkdir theirs; mkdir -m 700 shut; echo secret > shut/file`)
	equal(t, "what her task sees", alice.sh(`find . -type f; ls`), "./readable\nlink\nreadable\ntheirs\n")
	before := contents(t, alice.dir)
	for change, why := range map[string]string{
		`echo mine > readable`: "not yours to change", `echo mine > theirs/new`: "permission denied",
		`echo mine > unreadable`: "conflict", `mkdir shut; echo mine > shut/new`: "conflict", `chmod 777 theirs`: "not yours to change",
	} {
		alice.refuses(why, "keep", alice.done(change+"; echo > also"))
		equal(t, "her folder after "+change, contents(t, alice.dir), before)
	}
}

func TestMembersCannotUseEachOthersTasks(t *testing.T) {
	b := newBox(t)
	alice, bob := b.as(aliceUID), b.as(bobUID)
	ended, running := alice.done(`echo secret | tee file`), alice.start(`exec cat`, "--tty")
	for _, verb := range []string{"diff", "logs", "keep", "undo", "rm", "attach"} {
		bob.refuses("only they or root", verb, ended)
	}
	contains(t, bob.host(`curl -s --unix-socket "$HUTCH_HOME/hutch.sock" -d x http://hutch/v1/tasks/$1/input`, running), `"status":403`)
	bob.refuses("you have no task yet", "show", "last")
	bob.hutch("stop", running)

	b.hutch("keep", ended)
	info, err := os.Stat(filepath.Join(alice.dir, "file"))
	must(t, err)
	equal(t, "the owner of what root kept for her", info.Sys().(*syscall.Stat_t).Uid, aliceUID)
}
