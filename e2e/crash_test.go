package e2e

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// strace makes the nth call of each kind that keep makes fatal, or fail as on a full disk.
// Package keep's own tests go through every step; this shows the same of the real core.
func TestKeepAndUndoAreAllOrNothing(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"signal=KILL", "error=ENOSPC"} {
		t.Run(fault, func(t *testing.T) {
			b := newBox(t, "--parked", "0")
			b.expectErrors()
			b.write("edited", "1\n2\n3\n", "gone/file", "old")
			id := b.done(`sed -i s/1/one/ edited; rm -r gone; mkdir added; echo new > added/file`)
			b.write("edited", "1\n2\nthree\n")
			folder := map[bool]string{false: contents(t, b.dir)}
			b.hutch("keep", id)
			folder[true] = contents(t, b.dir)

			kept, hits := true, 0
			for _, call := range []string{"renameat2", "renameat", "fsync", "pwrite64", "mkdirat", "unlinkat"} {
				for _, startKept := range []bool{true, false} {
					for nth, hit := 1, true; hit; nth++ {
						if kept != startKept {
							b.hutch(map[bool]string{true: "undo", false: "keep"}[kept], id)
						}
						b.hutch("ls") // so that the index has nothing left to write
						detach := b.trace("-e", "trace="+call, "-e", fmt.Sprintf("inject=%s:%s:when=%d", call, fault, nth))
						r := b.try(map[bool]string{true: "undo", false: "keep"}[startKept], id)
						calls := detach()
						if hit = r.status != 0 || strings.Contains(calls, "INJECTED"); hit {
							hits++
							b.crash()
						}
						kept = b.task(id).Changes == "kept"
						if got := contents(t, b.dir); got != folder[kept] || r.status == 0 && kept == startKept {
							t.Fatalf("after %s number %d (%+v), it is kept: %t, and the folder is\n%s", call, nth, r, kept, got)
						}
					}
				}
			}
			if hits < 20 {
				t.Errorf("only %d calls were hit", hits)
			}
		})
	}
}

func (b *box) mountTmpfs(at, options string) {
	must(b.t, unix.Mount("tmpfs", at, "tmpfs", 0, options))
	b.t.Cleanup(func() { _ = unix.Unmount(at, unix.MNT_DETACH) }) // the test may have done it
}

func TestKeepOntoAFullDisk(t *testing.T) {
	b := newBox(t)
	b.mountTmpfs(b.dir, "size=1m")
	b.write("small", "old")
	before := contents(t, b.dir)
	id := b.done(`echo new > small; head -c 2M /dev/urandom > big`)
	b.refuses("nothing was changed: write big: no space left on device; make room", "keep", id)
	equal(t, "the folder", contents(t, b.dir), before)
	must(t, unix.Mount("", b.dir, "", unix.MS_REMOUNT, "size=8m"))
	b.hutch("keep", id)
	equal(t, "with room, the file", b.read("small"), "new\n")
}
