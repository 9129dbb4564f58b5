package folder

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"hutch/internal/fault"
	"hutch/internal/show"
	"hutch/tasks/tree"
)

// Folder is an open host path and the person it was opened for.
type Folder struct {
	tree.Dir
	Path   string // absolute, without links
	Person Person
	Stat   unix.Stat_t
}

func open(who Person, path string) (*Folder, error) {
	if !filepath.IsAbs(path) {
		return nil, fault.Invalid.Errorf("%s is not an absolute path", show.Name(path))
	}
	f := &Folder{Person: who}
	err := who.Do(func() error {
		// A link in /proc would lead into the core's own descriptors.
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS})
		if err != nil {
			return err
		}
		f.File = os.NewFile(uintptr(fd), path)
		if err := unix.Fstat(fd, &f.Stat); err != nil {
			return err
		}
		if f.IsDir() {
			return f.access(unix.R_OK | unix.X_OK)
		}
		return f.access(unix.R_OK)
	})
	if err == nil {
		f.Path, err = os.Readlink(tree.ProcPath(f.File))
	}
	if err != nil {
		f.Close()
		kind := fault.Invalid
		if errors.Is(err, os.ErrPermission) {
			kind = fault.Denied
		}
		return nil, kind.Errorf("cannot open %s: %w; name a path that you can read", show.Name(path), err)
	}
	return f, nil
}

// OpenAsPerson opens a plain file in f for reading.
func (f *Folder) OpenAsPerson(path string) (file *os.File, st unix.Stat_t, err error) {
	err = f.Person.Do(func() error { file, st, err = f.OpenRegular(path); return err })
	return file, st, err
}

// ListAsPerson lists a folder in f.
func (f *Folder) ListAsPerson(path string) (names []string, err error) {
	err = f.Person.Do(func() error {
		dir, err := f.OpenDir(path)
		if err != nil {
			return err
		}
		defer dir.Close()
		names, err = dir.Names()
		return err
	})
	return names, err
}

// IsDir reports whether f is a folder rather than a file.
func (f *Folder) IsDir() bool { return f.Stat.Mode&unix.S_IFMT == unix.S_IFDIR }

func (f *Folder) access(mode uint32) error {
	return unix.Faccessat2(f.FD(), "", mode, unix.AT_EMPTY_PATH|unix.AT_EACCESS)
}

// Within reports whether path is dir or lies below it. Both are clean, and
// both absolute or both relative.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/") || dir == "."
}

const holdsHome = "it overlaps HUTCH_HOME, where the box keeps its own data"
