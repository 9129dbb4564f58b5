package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// disk is an ext4 file system that holds a box and its folder, and can lose power.
type disk struct {
	*box
	image, at string
}

// onItsOwnDisk moves a new box there. The test does not run beside others,
// whose private systemd would hold on to the mount.
func onItsOwnDisk(t *testing.T) *disk {
	b := startBox(t, "--parked", "0")
	b.expectErrors()
	must(t, b.Signal(syscall.SIGINT))
	d := &disk{b, filepath.Join(b.dir, "image"), newFolder(t)}
	b.host(`truncate -s 3G image; mkfs.ext4 -q -E nodiscard image; mount -o loop image "$1"; mkdir "$1/home" "$1/work"; rm -r "$2"; ln -s "$1/home" "$2"`, d.at, b.Home)
	t.Cleanup(func() {
		must(t, b.Signal(syscall.SIGINT))
		b.host(`umount "$1"; rm "$2"`, d.at, b.Home)
	})
	must(t, b.Start())
	d.box = b.in(d.at + "/work")
	return d
}

// cutPower drops every write that was not synced, ends every process, and starts again.
func (d *disk) cutPower() {
	var manager struct{ PID int }
	if record, err := os.ReadFile(d.Home + "/run/manager.json"); err == nil {
		must(d.t, json.Unmarshal(record, &manager))
	}
	const shutdown, withoutFlush = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH
	top, err := os.Open(d.at)
	must(d.t, err)
	must(d.t, errors.Join(unix.IoctlSetPointerInt(int(top.Fd()), shutdown, withoutFlush), top.Close(), d.Signal(syscall.SIGKILL)))
	if manager.PID != 0 {
		must(d.t, syscall.Kill(manager.PID, syscall.SIGKILL))
	}
	d.waitFor("the disk to be let go", func() bool { return unix.Unmount(d.at, 0) == nil })
	d.waitFor("its device to be let go", func() bool { return d.in("/").host(`losetup -j "$1"`, d.image) == "" })
	d.in("/").host(`mount -o loop "$1" "$2"`, d.image, d.at)
	must(d.t, d.Start())
}

func TestPowerCuts(t *testing.T) {
	d := onItsOwnDisk(t)
	d.write("edited", "1\n2\n3\n", "gone/file", "old")
	d.host(`sync -f .`)
	folder := map[bool]string{false: contents(t, d.dir)}
	id := d.done(`sed -i s/1/one/ edited; rm -r gone; mkdir added; seq 1000 > added/file`)
	diff := d.hutch("diff", id)
	d.cutPower()
	equal(t, "the diff of a task that had ended", d.hutch("diff", id), diff)

	d.hutch("keep", id)
	folder[true] = contents(t, d.dir)
	kept, verb := true, map[bool]string{true: "undo", false: "keep"}
	for _, call := range []string{"renameat2", "fsync", "fdatasync"} {
		for nth, cut := 1, true; cut; nth++ {
			detach := d.trace("-e", "trace="+call, "-e", fmt.Sprintf("inject=%s:signal=KILL:when=%d", call, nth))
			cut = d.try(verb[kept], id).status != 0
			detach()
			d.cutPower()
			was := kept
			kept = d.task(id).Changes == "kept"
			if got := contents(t, d.dir); got != folder[kept] || !cut && kept == was {
				t.Fatalf("after a cut at %s number %d, it is kept: %t, and the folder is\n%s", call, nth, kept, got)
			}
		}
	}

	many := d.done(`mkdir many; for i in $(seq 100); do echo $i > many/$i; done`) // synced another way
	d.hutch("keep", many)
	want := contents(t, d.dir)
	d.cutPower()
	equal(t, "the folder after a large keep", contents(t, d.dir), want)
}
