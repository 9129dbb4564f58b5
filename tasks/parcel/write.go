package parcel

import (
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"hutch/tasks/tree"
)

const (
	pieceBytes = 256 << 10
	// maxValue bounds what one value can make a reader allocate.
	maxValue = 80 << 20
	// roomEvery is how many bytes are unpacked between two calls of Reader.Room. An entry counts as entryBytes more.
	roomEvery, entryBytes = 32 << 20, 4 << 10
)

// piece is some of a file. What no piece covers is a hole.
type piece struct {
	At   int64
	Data []byte
	Last bool
}

// Writer writes values, files and folders, for a Reader to read in the same order.
type Writer struct {
	*gob.Encoder
	buf []byte
}

// NewWriter returns a writer to w.
func NewWriter(w io.Writer) *Writer { return &Writer{gob.NewEncoder(w), make([]byte, pieceBytes)} }

// Content writes the first size bytes of a file. Holes cost nothing.
func (w *Writer) Content(f *os.File, size int64) error {
	ended := false
	err := tree.EachExtent(f, size, func(at, end int64) error {
		for at < end {
			n, err := f.ReadAt(w.buf[:min(end-at, pieceBytes)], at)
			if ended = at+int64(n) == size; err == nil {
				err = w.Encode(piece{at, w.buf[:n], ended})
			}
			if at += int64(n); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || ended {
		return err
	}
	return w.Encode(piece{Last: true})
}

// Files is Content for each of some items of a folder.
func (w *Writer) Files(root tree.Dir, files Listing) error {
	return readAhead(root, files, func(i int, f *os.File) error { return w.Content(f, files[i].Size) })
}

// readAhead calls each with every item in turn, and its file if it has content. The next few are being read meanwhile, since a snapshot's are seldom cached.
func readAhead(root tree.Dir, items Listing, each func(int, *os.File) error) (err error) {
	type opened struct {
		*os.File
		err error
	}
	ahead, stop := make(chan opened, 128), make(chan struct{})
	go func() {
		defer close(ahead)
		for _, item := range items {
			var next opened
			if item.HasContent() {
				if next.File, _, next.err = root.OpenRegular(item.Path); next.err == nil {
					_ = unix.Fadvise(int(next.Fd()), 0, pieceBytes, unix.FADV_WILLNEED) // it is only advice
				}
			}
			select {
			case ahead <- next:
			case <-stop:
				next.Close()
				return
			}
		}
	}()
	i := 0
	for next := range ahead {
		if err == nil {
			if err = next.err; err == nil {
				err = each(i, next.File)
			}
			if i++; err != nil {
				close(stop)
			}
		}
		next.Close()
	}
	return err
}

// Items writes entries without their content, for Reader.Items.
func (w *Writer) Items(items Listing) error {
	for _, item := range items {
		if err := w.Encode(item); err != nil {
			return err
		}
	}
	return w.Encode(Item{})
}

// Folder writes some of a folder's entries with their content, for Reader.Folder.
func (w *Writer) Folder(root tree.Dir, changes Listing) error {
	large := originals{}
	err := readAhead(root, changes, func(i int, f *os.File) error {
		item := changes[i]
		if f != nil && item.Size > pieceBytes {
			item.CopyOf = large.find(root, item, f)
		}
		if err := w.Encode(item); err != nil || f == nil || item.CopyOf != "" {
			return err
		}
		return w.Content(f, item.Size)
	})
	if err != nil {
		return err
	}
	return w.Encode(Item{})
}

// originals are the last few large files of each size that have been written. A copy shares their
// blocks, and so takes nothing of a task's disk cap; it must not take more elsewhere.
type originals map[int64][]string

func (o originals) find(root tree.Dir, item Item, f *os.File) string {
	const compared = 4
	for _, path := range o[item.Size] {
		if other, _, err := root.OpenRegular(path); err == nil { // or else it is written whole
			same, _ := tree.Equal(f, other, item.Size) // the same
			if other.Close(); same {
				return path
			}
		}
	}
	o[item.Size] = append(o[item.Size][max(len(o[item.Size])+1-compared, 0):], item.Path)
	return ""
}

// Hash gives each file its Sum. It reads only those that are not as they were in an earlier listing.
func (l Listing) Hash(root tree.Dir, earlier Listing) error {
	had := sync.OnceValue(earlier.byPath)
	var (
		unread Listing
		places []int
	)
	for i, item := range l {
		if item.Mode&typeBits != regular || item.Sum != "" {
			continue
		}
		if was := had()[item.Path]; was != nil && was.stamp == item.stamp && was.Size == item.Size && was.Mtime == item.Mtime {
			l[i].Sum = was.Sum
		} else {
			unread, places = append(unread, item), append(places, i)
		}
	}
	buf := make([]byte, pieceBytes)
	return readAhead(root, unread, func(i int, f *os.File) (err error) {
		l[places[i]].Sum, err = sum(f, unread[i].Size, buf)
		return err
	})
}

func sum(f *os.File, size int64, buf []byte) (string, error) {
	hash := sha256.New()
	if f == nil {
		return "empty", nil
	}
	err := tree.EachExtent(f, size, func(at, end int64) error {
		fmt.Fprintln(hash, at, end)
		_, err := io.CopyBuffer(hash, io.NewSectionReader(f, at, end-at), buf)
		return err
	})
	fmt.Fprintln(hash, size)
	return string(hash.Sum(nil)), err
}
