// Package layer is a task's own volume in the pool, and what it changes.
//
// The volume holds two overlayfs upper directories, one over the workspace's
// base and one over the task's root, and the task's output. One quota covers
// them all. Changes are read from the upper directory itself, with nothing
// mounted, so their cost does not depend on the size of the workspace.
package layer

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"hutch/internal/frames"
	"hutch/tasks/pool"
	"hutch/tasks/tree"
)

// The entries of a layer's volume.
const (
	Upper      = "upper" // over the workspace
	Work       = "work"
	RootUpper  = "root" // over the task's root: its home and /tmp
	RootWork   = "root-work"
	outputFile = "output"
)

// Layer is an open layer.
type Layer struct{ *pool.Volume }

// Create makes an empty layer.
func Create(shelf pool.Shelf, id string) (Layer, error) {
	v, err := shelf.Create(id)
	if err != nil {
		return Layer{}, err
	}
	for _, dir := range []string{Upper, Work, RootUpper, RootWork} {
		err = errors.Join(err, v.Mkdir(dir, 0o755))
	}
	if err = errors.Join(err, unix.Fchownat(v.FD(), RootUpper, pool.TrueRoot, pool.TrueRoot, 0)); err != nil {
		return Layer{}, errors.Join(err, v.Close())
	}
	return Layer{v}, nil
}

// Open opens a layer.
func Open(shelf pool.Shelf, id string) (Layer, error) {
	v, err := shelf.Open(id)
	return Layer{v}, err
}

// OpenOrCreate opens a layer, which is empty if it was not there.
func OpenOrCreate(shelf pool.Shelf, id string) (Layer, error) {
	l, err := Open(shelf, id)
	if errors.Is(err, os.ErrNotExist) {
		return Create(shelf, id)
	}
	return l, err
}

// PrepareRemount clears the mark by which overlayfs refuses a second volatile mount.
func (l Layer) PrepareRemount() error { return l.RemoveAll(tree.Join(RootWork, "work")) }

// AppendOutput opens the output for the supervisor, and returns where to carry on.
func (l Layer) AppendOutput() (*os.File, int64, error) {
	f, err := l.Open(outputFile, unix.O_RDWR|unix.O_CREAT, 0o600)
	if err != nil {
		return nil, 0, err
	}
	size := frames.WholeLength(f)
	if err := f.Truncate(size); err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, size, nil
}

// Output opens the output for reading.
func (l Layer) Output() (*os.File, error) { return l.Open(outputFile, unix.O_RDONLY, 0) }

// Touched reports whether the task wrote to its workspace at all.
func (l Layer) Touched() (bool, error) {
	st, err := l.Lstat(Upper)
	return st.Size > 0, err // on btrfs, a folder's size is the sum of its names
}
