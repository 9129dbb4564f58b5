// Package parcel carries a folder of the pool elsewhere: into a backup, or to another box.
//
// A parcel holds only what differs from a listing that the other side has. It keeps what overlayfs needs of an
// upper directory, hard links and holes. It drops setuid, devices and all other attributes. Unpacking
// trusts nothing in it: no link is followed, and nothing is made outside the folder.
package parcel

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hutch/internal/limits"
	"hutch/tasks/tree"
)

// Item is one entry of a folder. Its fields are stored.
type Item struct {
	Path             string
	Mode             uint32 // with the type; 0 says that the path is gone
	UID, GID         uint32
	Size, Mtime      int64
	Target           string // of a symbolic link
	SameAs           string // an earlier path of the same file
	CopyOf           string // an earlier path with the same content, which then does not travel again
	Opaque, Redirect string // overlayfs's, of a folder
	Sum              string // of a file's content, if Hash has been called

	stamp stamp
}

// stamp is the same in two snapshots only if the entry is. The zero one says nothing.
type stamp struct {
	ino   uint64
	ctime int64
}

// IsDir reports whether it is a folder.
func (i Item) IsDir() bool { return i.Mode&unix.S_IFMT == unix.S_IFDIR }

// HasContent reports whether its bytes travel with it.
func (i Item) HasContent() bool {
	return i.Mode&unix.S_IFMT == unix.S_IFREG && i.SameAs == "" && i.Size > 0
}

const (
	// tick is more than a step of the clock that stamps files.
	tick = 20 * time.Millisecond
	// deepest is a little past what can be reviewed, so that a layer which is too deep for that stays so.
	deepest = limits.FolderPath + 20
)

// Listing is a folder's entries, each folder before what it holds.
type Listing []Item

// Filter says which entries travel. Nil takes all.
type Filter func(path string, isDir bool) bool

func (f Filter) takes(i Item) bool { return f == nil || f(i.Path, i.IsDir()) }

// List lists a folder that holds still. If it is a snapshot of one that is written in place, taken says when that was.
func List(root tree.Dir, taken time.Time, filter Filter) (Listing, error) {
	l := lister{filter: filter, taken: taken, links: map[uint64]string{}}
	err := l.visit(root, ".", ".")
	return l.items, err
}

// Relist is List for a folder that is as in an earlier listing, but for some paths and the folders above them.
func (l Listing) Relist(root tree.Dir, differs map[string]bool) (Listing, error) {
	next := lister{links: map[uint64]string{}, items: make(Listing, 0, len(l)+len(differs)), differs: differs, same: map[string]Listing{}}
	for i := 0; i < len(l); {
		end := i + 1
		for !differs[l[i].Path] && end < len(l) && (l[i].Path == "." || strings.HasPrefix(l[end].Path, l[i].Path) && l[end].Path[len(l[i].Path)] == '/') {
			end++
		}
		next.same[l[i].Path], i = l[i:end], end
	}
	err := next.visit(root, ".", ".")
	return next.items, err
}

type lister struct {
	differs map[string]bool
	same    map[string]Listing // all at and below a path
	filter  Filter
	taken   time.Time
	links   map[uint64]string
	items   Listing
}

func (l *lister) visit(parent tree.Dir, name, path string) error {
	if same := l.same[path]; same != nil && !l.differs[path] {
		l.items = append(l.items, same...)
		return nil
	}
	st, err := parent.Lstat(name)
	item := Item{Path: path, Mode: st.Mode, UID: st.Uid, GID: st.Gid, Mtime: st.Mtim.Nano()}
	if err != nil || path != "." && !l.filter.takes(item) {
		return err
	}
	if l.taken.IsZero() || st.Ctim.Nano() < l.taken.Add(-tick).UnixNano() { // or a later write could leave the same stamp
		item.stamp = stamp{st.Ino, st.Ctim.Nano()}
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return l.folder(parent, name, item)
	case unix.S_IFLNK:
		item.Target, err = parent.Readlink(name)
	case unix.S_IFREG:
		if item.Size, item.SameAs = st.Size, l.links[st.Ino]; st.Nlink > 1 && item.SameAs == "" {
			l.links[st.Ino] = path
		}
	}
	l.items = append(l.items, item)
	return err
}

func (l *lister) folder(parent tree.Dir, name string, item Item) error {
	dir, err := parent.OpenDir(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if item.Opaque, err = dir.Attribute(tree.Opaque); err == nil {
		item.Redirect, err = dir.Attribute(tree.Redirect)
	}
	if l.items = append(l.items, item); err != nil || len(item.Path) > deepest {
		return err
	}
	names, err := dir.Names()
	for i := 0; i < len(names) && err == nil; i++ {
		err = l.visit(dir, names[i], tree.Join(item.Path, names[i]))
	}
	return err
}

func (l Listing) byPath() map[string]*Item {
	found := make(map[string]*Item, len(l))
	for i := range l {
		found[l[i].Path] = &l[i]
	}
	return found
}

// Since returns what turns a folder that is as before into one that is as l.
func (l Listing) Since(before Listing) (changes Listing) {
	had, has := before.byPath(), l.byPath()
	for _, was := range before {
		if has[was.Path] == nil {
			changes = append(changes, Item{Path: was.Path})
		}
	}
	for _, item := range l {
		if was := had[item.Path]; was == nil || !item.equals(*was) {
			changes = append(changes, item)
		}
	}
	return changes
}

// With returns the listing after some changes, in no order. Since can still start from that.
func (l Listing) With(changes Listing) Listing {
	changed := changes.byPath()
	kept := slices.DeleteFunc(slices.Clone(l), func(item Item) bool { return changed[item.Path] != nil })
	return append(kept, slices.DeleteFunc(slices.Clone(changes), func(item Item) bool { return item.Mode == 0 })...)
}

// Bytes is about what unpacking it takes.
func (l Listing) Bytes() (bytes int64) {
	for _, item := range l {
		bytes += min(item.Size, 1<<40) + entryBytes
	}
	return bytes
}

func (i Item) equals(other Item) bool {
	if i.Sum != "" || i.Mode&typeBits != regular { // then all of it is in the listing
		i.stamp, other.stamp = stamp{}, stamp{}
	} else if i.stamp == (stamp{}) {
		return false
	}
	return i == other
}
