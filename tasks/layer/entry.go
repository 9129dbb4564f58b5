package layer

import (
	"os"

	"golang.org/x/sys/unix"

	"hutch/tasks/tree"
)

// Kind is a type of entry. Sockets, pipes and devices count as None: they never
// reach a workspace.
type Kind uint8

// The kinds. Their numbers are stored.
const (
	None Kind = iota
	File
	Dir
	Link
)

// Source is a tree that holds content. Its numbers are stored.
type Source uint8

// The sources.
const (
	InBase Source = iota
	InUpper
	InFolder // the workspace as it is now
	InStore  // copies of files that a keep replaced
	Inline   // At is the content itself
	sources
)

// Entry is what stands at one path.
type Entry struct {
	Kind   Kind
	Mode   uint32 // without setuid, setgid and sticky
	Size   int64  // of a file
	Stored int64  // the space that a file takes, which is less if it has holes
	Target string // of a link
	Source Source // where a file's content is
	At     string // and its path there
	Owner  *Owner // who had it in the workspace, if it was ever there
}

// Owner is a uid and gid of the host.
type Owner struct{ UID, GID uint32 }

// Change is one path that differs.
type Change struct {
	Path     string
	Old, New Entry
	Rule     Rule
}

// Rule says what becomes of a change if its path no longer holds Old. Its numbers are stored.
type Rule uint8

// The rules.
const (
	Merge   Rule = iota // merge by lines; what does not merge is a conflict
	Exact               // it is a conflict, and no choice settles it
	Yield               // it is dropped
	Prevail             // it is made anyway
	Unseen              // the path is hidden: it is dropped, with all below it
	Whole               // it is a conflict, and lines are not merged
	Union               // merge by lines; where both sides wrote, take both
)

// Describe returns the entry that st describes, which is name in dir and at in source.
func Describe(dir tree.Dir, name string, st *unix.Stat_t, source Source, at string) (e Entry, err error) {
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		e = Entry{Kind: File, Mode: st.Mode & 0o777, Size: st.Size, Stored: st.Blocks * 512, Source: source, At: at}
	case unix.S_IFDIR:
		e = Entry{Kind: Dir, Mode: st.Mode & 0o777}
	case unix.S_IFLNK:
		e = Entry{Kind: Link}
		e.Target, err = dir.Readlink(name)
	}
	return e, err
}

// Opener opens a plain file of one source.
type Opener func(path string) (*os.File, unix.Stat_t, error)

// Sources finds the content of entries.
type Sources [sources]Opener

// Open opens a file's content.
func (s *Sources) Open(e Entry) (*os.File, unix.Stat_t, error) {
	if e.Source == Inline {
		return openInline(e.At)
	}
	return s[e.Source](e.At)
}

// SameContent reports whether two entries are equal but for their modes.
func (s *Sources) SameContent(a, b Entry) (bool, error) {
	if a.Kind != b.Kind || a.Size != b.Size || a.Target != b.Target {
		return false, nil
	}
	if a.Size == 0 || a.Source == b.Source && a.At == b.At {
		return true, nil
	}
	fileA, _, err := s.Open(a)
	if err != nil {
		return false, err
	}
	defer fileA.Close()
	fileB, _, err := s.Open(b)
	if err != nil {
		return false, err
	}
	defer fileB.Close()
	return tree.Equal(fileA, fileB, a.Size)
}

// Same reports whether two entries are equal.
func (s *Sources) Same(a, b Entry) (bool, error) {
	if a.Mode != b.Mode {
		return false, nil
	}
	return s.SameContent(a, b)
}
