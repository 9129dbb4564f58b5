// Package slots is the two systems on a disk, and their boot entries.
//
// An entry's name is all of its state. The boot loader starts the newest that has not failed, and counts
// an entry as failed from the moment that it tries it. So whatever goes wrong before Keep, the other system comes back.
package slots

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"

	"hutch/internal/fault"
)

// State is where a boot entry stands.
type State int

// The states.
const (
	Missing State = iota
	Good
	Untried
	Tried // and not kept, or not yet
)

// Entry is a boot entry.
type Entry struct {
	Release int64
	State   State
	Tries   int
	path    string
}

var entryName = regexp.MustCompile(`^hutch_(\d+)(\+(\d+)(?:-(\d+))?)?\.efi$`)

func (d Disk) entryDir() string { return filepath.Join(d.ESP, "EFI/Linux") }

func (d Disk) entryPath(release int64, counter string) string {
	return filepath.Join(d.entryDir(), fmt.Sprintf("hutch_%d%s.efi", release, counter))
}

// Entries returns that of the running system, and that of the other.
func (d Disk) Entries() (own, other Entry, err error) {
	files, err := os.ReadDir(d.entryDir())
	for _, file := range files {
		m := entryName.FindStringSubmatch(file.Name())
		if info, err := file.Info(); m == nil || err != nil || info.Size() == 0 { // the boot loader ignores those too
			continue
		}
		e := Entry{State: Untried, path: filepath.Join(d.entryDir(), file.Name())}
		e.Release, _ = strconv.ParseInt(m[1], 10, 64) // these are digits
		e.Tries, _ = strconv.Atoi(m[4])
		if m[2] == "" {
			e.State = Good
		} else if m[3] == "0" {
			e.State = Tried
		}
		if e.Release == d.Release {
			own = e
		} else {
			other = e
		}
	}
	if err == nil && own.State == Missing {
		err = fmt.Errorf("%s has no entry for the running release, %d", d.entryDir(), d.Release)
	}
	return own, other, err
}

func (d Disk) rename(e Entry, counter string) error {
	if err := os.Rename(e.path, d.entryPath(e.Release, counter)); err != nil {
		return err
	}
	return settle(d.entryPath(e.Release, counter))
}

// settle makes a change to a file on FAT durable. Syncing its folder would not: a file that was renamed
// gets its size and its blocks only from its own sync, so until then a power cut leaves it empty.
func settle(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return errors.Join(file.Sync(), unix.Syncfs(int(file.Fd())))
}

// Keep marks the running system as good.
func (d Disk) Keep() error {
	own, _, err := d.Entries()
	if err != nil || own.State == Good {
		return err
	}
	return d.rename(own, "")
}

var errOnTrial = fault.Conflict.Errorf("the running release has not been kept yet, or the box is about to go back from it; wait, or restart the box")

// GoBack has the next boot try the older system. If that fails its trial, as it does
// with data that it cannot read, both have failed, and the boot loader takes the newer again.
func (d Disk) GoBack() (Entry, error) {
	own, other, err := d.Entries()
	switch {
	case err != nil:
		return other, err
	case own.State != Good:
		return other, errOnTrial
	case other.State == Missing || other.Release > own.Release:
		return other, fault.Conflict.Errorf("the box has no release older than %d", own.Release)
	}
	if err := d.rename(other, "+1"); err != nil {
		return other, err
	}
	return other, d.rename(own, "+0")
}

// clear removes every file among the entries but one.
func (d Disk) clear(but Entry) error {
	files, err := os.ReadDir(d.entryDir())
	for _, file := range files {
		if path := filepath.Join(d.entryDir(), file.Name()); path != but.path {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return errors.Join(err, settle(d.entryDir()))
}
