package mirror

import (
	"context"
	"errors"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
	"hutch/tasks/folder"
	"hutch/tasks/hide"
	"hutch/tasks/tree"
)

// Watcher tells which files of a folder change, of those that a mirror of it would have. It leaves out git's own.
type Watcher struct {
	folder  *folder.Folder
	hide    hide.Rules
	notices *notices
	queue   *os.File
}

// Watch begins to watch f, and takes it over.
func Watch(f *folder.Folder, rules hide.Rules) (*Watcher, error) {
	w := &Watcher{folder: f, hide: rules, notices: watch(f, identity{})}
	if w.notices == nil {
		return nil, errors.Join(fault.Invalid.Errorf("the file system of %s does not tell of changes; use a schedule", show.Name(f.Path)), f.Close())
	}
	w.queue = os.NewFile(uintptr(w.notices.fd), "inotify")
	if err := w.descend(".", func(string) {}); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// descend watches a folder and those below it, and tells of each file there.
func (w *Watcher) descend(top string, found func(path string)) error {
	err := w.folder.Person.Do(func() error {
		for next := []string{top}; len(next) > 0 && !w.notices.failed; next = next[1:] {
			dir, err := w.folder.OpenDir(next[0])
			if err != nil {
				continue // it is gone, or out of the person's sight
			}
			w.notices.add(dir, next[0])
			names, _ := dir.Names() // the same
			for _, name := range names {
				st, err := dir.Lstat(name)
				switch at, isDir := tree.Join(next[0], name), st.Mode&unix.S_IFMT == unix.S_IFDIR; {
				case err != nil || !w.sees(at, isDir):
				case isDir:
					next = append(next, at)
				default:
					found(at)
				}
			}
			dir.Close()
		}
		return nil
	})
	if err == nil && w.notices.failed {
		err = fault.Conflict.Errorf("%s has more folders than can be watched, which is at most %d; hide some in the profile", show.Name(w.folder.Path), limits.WatchedFolders)
	}
	return err
}

// sees leaves out what a keep stages beside its place.
func (w *Watcher) sees(at string, isDir bool) bool {
	return path.Base(at) != ".git" && !tree.IsStaging(at) && !w.hide.Covers(at, isDir)
}

// Next tells of the changes that the kernel has queued, and waits up to a time for some; with 0, for as long as ctx lasts.
// It reports whether there were any. A folder that has been moved out ends in a slash. When the kernel has lost count, it tells of every file.
func (w *Watcher) Next(ctx context.Context, wait time.Duration, changed func(path string)) (heard bool, err error) {
	var deadline time.Time
	if wait > 0 {
		deadline = time.Now().Add(wait)
	}
	if err := w.queue.SetReadDeadline(deadline); err != nil {
		return false, err
	}
	defer context.AfterFunc(ctx, func() { _ = w.queue.SetReadDeadline(time.Now()) })() // it may be closed
	events, paths := make([]byte, 64<<10), map[string]bool{}
	n, err := w.queue.Read(events)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return false, ctx.Err()
	} else if err != nil {
		return false, err
	}
	defer clear(w.notices.open)
	if !w.notices.read(events[:n], dirt{}, paths) {
		if w.isGone() {
			return false, fault.NotFound.Errorf("%s is gone", show.Name(w.folder.Path))
		}
		return true, w.descend(".", changed)
	}
	for at := range paths {
		st, _ := w.folder.Lstat(at) // what is gone counts as a file
		switch isDir := st.Mode&unix.S_IFMT == unix.S_IFDIR; {
		case !w.sees(at, isDir):
		case isDir:
			heard, err = true, errors.Join(err, w.descend(at, changed))
		default:
			heard = true
			changed(at)
		}
	}
	w.forgetMoved(paths, changed)
	return heard, err
}

// forgetMoved tells of each folder that has been moved out, whose files have no notices of their own.
func (w *Watcher) forgetMoved(paths map[string]bool, changed func(path string)) {
	for _, at := range w.notices.folders {
		if _, named := paths[at]; !named {
			continue
		}
		if _, err := w.folder.Lstat(at); !tree.Missing(err) {
			continue
		}
		changed(at + "/")
		for wd, below := range w.notices.folders {
			if folder.Within(below, at) {
				_, _ = unix.InotifyRmWatch(w.notices.fd, uint32(wd)) // it may be gone
				delete(w.notices.folders, wd)
			}
		}
	}
}

// IsAs reports whether a path has the same bytes as one in another folder, or whether neither is a plain file.
func (w *Watcher) IsAs(at string, dir tree.Dir, other string) bool {
	own, st, ownErr := w.folder.OpenRegular(at)
	theirs, theirSt, theirErr := dir.OpenRegular(other)
	defer own.Close()
	defer theirs.Close()
	if ownErr != nil || theirErr != nil || st.Size != theirSt.Size {
		return ownErr != nil && theirErr != nil
	}
	same, _ := tree.Equal(own, theirs, st.Size) // what cannot be read is not the same
	return same
}

func (w *Watcher) isGone() bool {
	var st unix.Stat_t
	return unix.Fstat(w.folder.FD(), &st) != nil || st.Nlink == 0
}

// Close ends the watch.
func (w *Watcher) Close() {
	w.queue.Close()
	w.folder.Close()
}
