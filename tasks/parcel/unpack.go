package parcel

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"hutch/internal/show"
	"hutch/tasks/tree"
)

const typeBits, regular = unix.S_IFMT, unix.S_IFREG

// Unpacker makes entries in a folder that nothing else writes to.
type Unpacker struct {
	root    tree.Dir
	fill    func(Item, *os.File) error
	folders Listing
}

// NewUnpacker returns an unpacker that has fill write each file's content.
func NewUnpacker(root tree.Dir, fill func(Item, *os.File) error) *Unpacker {
	return &Unpacker{root: root, fill: fill}
}

func inside(p string) bool { return filepath.IsLocal(p) && path.Clean(p) == p }

// Put makes an entry in place of any other at its path, though a folder keeps what it holds.
func (u *Unpacker) Put(item Item) error {
	if !inside(item.Path) || item.Path == "." && !item.IsDir() || item.SameAs != "" && !inside(item.SameAs) || item.Size < 0 {
		return ErrDamaged
	}
	if item.Mode == 0 {
		return u.root.RemoveAll(item.Path)
	}
	err := u.root.In(item.Path, func(dir tree.Dir, name string) error {
		err := u.make(dir, name, item)
		if errors.Is(err, os.ErrExist) {
			if err = dir.RemoveAll(name); err == nil {
				err = u.make(dir, name, item)
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%.200s: %w", show.Name(item.Path), err)
	}
	return nil
}

func (u *Unpacker) make(dir tree.Dir, name string, item Item) (err error) {
	switch kind := item.Mode & typeBits; {
	case kind == unix.S_IFDIR:
		if st, missing := dir.Lstat(name); missing != nil || st.Mode&typeBits != unix.S_IFDIR {
			err = dir.Mkdir(name, 0o700)
		}
		if err == nil {
			u.folders = append(u.folders, item)
		}
		return err
	case kind == regular && item.SameAs != "":
		return u.root.In(item.SameAs, func(from tree.Dir, first string) error {
			return os.NewSyscallError("link", unix.Linkat(from.FD(), first, dir.FD(), name, 0))
		})
	case kind == regular:
		f, err := dir.Create(name, 0o600)
		if err != nil {
			return err
		}
		defer f.Close()
		if item.Size > 0 {
			err = u.fill(item, f)
		}
		return cmp.Or(err, describe(f, item, 0o777))
	case kind == unix.S_IFLNK:
		err = dir.Symlink(item.Target, name)
	case kind == unix.S_IFIFO || kind == unix.S_IFSOCK:
		err = unix.Mknodat(dir.FD(), name, item.Mode&(typeBits|0o777), 0)
	default: // any device is a whiteout
		err = unix.Mknodat(dir.FD(), name, unix.S_IFCHR, 0)
	}
	if err != nil {
		return err
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(item.Mtime)}
	return cmp.Or(unix.Fchownat(dir.FD(), name, int(item.UID), int(item.GID), unix.AT_SYMLINK_NOFOLLOW), unix.UtimesNanoAt(dir.FD(), name, times, unix.AT_SYMLINK_NOFOLLOW))
}

func describe(f *os.File, item Item, modes uint32) (err error) {
	if item.UID != 0 || item.GID != 0 {
		err = f.Chown(int(item.UID), int(item.GID))
	}
	return cmp.Or(err, unix.Fchmod(int(f.Fd()), item.Mode&modes), tree.SetMtime(f, item.Mtime))
}

// Finish gives the folders their owners, modes and times, now that they are filled.
func (u *Unpacker) Finish() error {
	for _, item := range u.folders {
		dir, err := u.root.OpenDir(item.Path)
		if err != nil {
			return err
		}
		err = cmp.Or(dir.SetAttribute(tree.Opaque, item.Opaque), dir.SetAttribute(tree.Redirect, item.Redirect), describe(dir.File, item, 0o777|unix.S_ISVTX|unix.S_ISGID))
		if dir.Close(); err != nil {
			return fmt.Errorf("%.200s: %w", show.Name(item.Path), err)
		}
	}
	return nil
}
