package layer

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"hutch/internal/limits"
	"hutch/tasks/lines"
)

// ErrTooLarge means that a file is larger than its reader takes.
var ErrTooLarge = errors.New("too large")

// Bytes returns a file's content, or a link's target.
func (s *Sources) Bytes(e Entry, limit int64) ([]byte, error) {
	if e.Size > limit {
		return nil, ErrTooLarge
	}
	return s.head(e, e.Size)
}

func (s *Sources) head(e Entry, n int64) ([]byte, error) {
	if e.Kind != File {
		return []byte(e.Target), nil
	}
	f, _, err := s.Open(e)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, n)
	_, err = io.ReadFull(f, data)
	return data, err
}

// Text returns the lines of a file or of a link's target. It reports false for
// a file that is binary or too large to be taken as text.
func (s *Sources) Text(e Entry) (text []string, ok bool, err error) {
	if e.Size > limits.TextFile {
		return nil, false, nil
	}
	data, err := s.head(e, min(e.Size, lines.Sniffed))
	if err != nil || !lines.IsText(data) {
		return nil, false, err
	}
	if e.Size > lines.Sniffed {
		data, err = s.head(e, e.Size)
	}
	if err != nil || bytes.Count(data, []byte("\n")) > limits.TextLines {
		return nil, false, err
	}
	return lines.Split(data), true, nil
}

// Holding returns a file whose content is part of the entry itself.
func Holding(content string, mode uint32) Entry {
	return Entry{Kind: File, Mode: mode, Size: int64(len(content)), Source: Inline, At: content}
}

func openInline(content string) (*os.File, unix.Stat_t, error) {
	st := unix.Stat_t{Size: int64(len(content))}
	fd, err := unix.MemfdCreate("inline", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, st, err
	}
	f := os.NewFile(uintptr(fd), "inline")
	if _, err := f.WriteAt([]byte(content), 0); err != nil {
		return nil, st, errors.Join(err, f.Close())
	}
	return f, st, nil
}
