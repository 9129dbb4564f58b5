package layer

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"hutch/tasks/parcel"
	"hutch/tasks/pool"
)

// Travelling is the parts of a layer that go between boxes. Each is one that the task could write anyway,
// so a box that lies can do no more here than the task.
type Travelling []string

// Travels returns the changes to the workspace and, with home, all else that a later run would find.
func Travels(home bool) Travelling {
	if !home {
		return Travelling{Upper}
	}
	return Travelling{Upper, RootUpper + "/home/task", RootUpper + "/tmp", RootUpper + "/var/tmp"}
}

func (t Travelling) takes(path string, isDir bool) bool {
	return slices.ContainsFunc(t, func(top string) bool {
		return strings.HasPrefix(path, top+"/") || isDir && strings.HasPrefix(top+"/", path+"/")
	})
}

// List lists those parts of a layer that has held still since a time.
func (t Travelling) List(l Layer, since time.Time) (parcel.Listing, error) {
	return parcel.List(l.Dir, since, t.takes)
}

// Unpack makes some changes to those parts of a layer. If they are whole, they replace them.
func (t Travelling) Unpack(l Layer, from *parcel.Reader, whole bool) error {
	if err := l.Mkdir(tornMark, 0o700); err != nil && !os.IsExist(err) {
		return err
	}
	for i := 0; whole && i < len(t); i++ {
		if err := l.RemoveAll(t[i]); err != nil {
			return err
		}
	}
	err := from.Folder(l.Dir, t.takes)
	if mkdirErr := l.Mkdir(Upper, 0o755); !os.IsExist(mkdirErr) { // whatever was sent, a layer has one
		err = cmp.Or(err, mkdirErr)
	}
	if err != nil {
		return err
	}
	return l.RemoveAll(tornMark)
}

// tornMark is in a layer while that has only a part of some changes.
const tornMark = "torn"

// Mend takes a layer in which Unpack has not got to the end back to checkpoint n, so that no part passes for the whole.
func Mend(shelf pool.Shelf, id string, n int) error {
	l, err := Open(shelf, id)
	if err == nil {
		_, err = l.Lstat(tornMark)
		l.Close()
	}
	switch {
	case errors.Is(err, os.ErrNotExist): // it is whole, or there is none
		return nil
	case err != nil:
		return err
	}
	return RollBack(shelf, id, n)
}
