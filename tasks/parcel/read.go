package parcel

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"errors"
	"io"
	"os"

	"hutch/tasks/tree"
)

// ErrDamaged means that what was read is not what a Writer writes.
var ErrDamaged = errors.New("the files that were sent are damaged")

// Reader reads what a Writer has written.
type Reader struct {
	// Room, if it is set, is asked for space as a folder is unpacked.
	Room func(bytes int64) error

	in      bounded
	decoder *gob.Decoder
	buf     []byte
	written int64 // since Room was last asked
}

// NewReader returns a reader of r.
func NewReader(r io.Reader) *Reader {
	in := &Reader{in: bounded{Reader: bufio.NewReaderSize(r, 64<<10)}}
	in.decoder = gob.NewDecoder(&in.in)
	return in
}

// bounded is a byte reader, so that gob reads no further than each value.
type bounded struct {
	*bufio.Reader
	left int
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.left <= 0 {
		return 0, ErrDamaged
	}
	n, err := b.Reader.Read(p)
	b.left -= n
	return n, err
}

// Decode reads a value. The stream must not end before it.
func (r *Reader) Decode(value any) error {
	r.in.left = maxValue
	err := r.decoder.Decode(value)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// End fails unless the stream ends here, and ends well.
func (r *Reader) End() error {
	if _, err := r.in.ReadByte(); !errors.Is(err, io.EOF) {
		return cmp.Or(err, ErrDamaged)
	}
	return nil
}

// Expect asks for room ahead, since btrfs crawls when it is short of that. Whether there is enough shows only as the bytes come.
func (r *Reader) Expect(bytes int64) {
	const plenty = 512 << 20
	if r.Room != nil && bytes > roomEvery {
		_ = r.Room(min(bytes, plenty))
	}
}

// Charge counts some bytes as unpacked.
func (r *Reader) Charge(bytes int64) error {
	if r.written += bytes; r.Room == nil || r.written < roomEvery {
		return nil
	}
	r.written = 0
	return r.Room(roomEvery)
}

// Content fills an empty file of some size.
func (r *Reader) Content(f *os.File, size int64) error {
	for end := int64(0); ; {
		p := piece{Data: r.buf[:0]}
		if err := r.Decode(&p); err != nil {
			return err
		}
		if r.buf = p.Data; len(p.Data) > 0 {
			if p.At < end || p.At > size-int64(len(p.Data)) {
				return ErrDamaged
			}
			_, err := f.WriteAt(p.Data, p.At)
			if end = p.At + int64(len(p.Data)); err != nil {
				return err
			}
		}
		switch err := r.Charge(int64(len(p.Data))); {
		case err != nil, p.Last && end == size:
			return err
		case p.Last:
			return f.Truncate(size)
		}
	}
}

// Items calls each with every entry that Writer.Items has written.
func (r *Reader) Items(each func(Item) error) error {
	for {
		var item Item
		if err := r.Decode(&item); err != nil || item.Path == "" {
			return err
		}
		if err := r.Charge(entryBytes); err != nil {
			return err
		}
		if err := each(item); err != nil {
			return err
		}
	}
}

// Folder makes the changes that Writer.Folder has written. It fails at one that the filter does not take.
func (r *Reader) Folder(root tree.Dir, filter Filter) error {
	u := NewUnpacker(root, func(item Item, f *os.File) error {
		if item.CopyOf == "" {
			return r.Content(f, item.Size)
		}
		return root.CopyTo(f, item.CopyOf)
	})
	err := r.Items(func(item Item) error {
		if item.Path != "." && !filter.takes(item) {
			return ErrDamaged
		}
		if other := cmp.Or(item.SameAs, item.CopyOf); other != "" && (!inside(other) || !filter.takes(Item{Path: other})) {
			return ErrDamaged
		}
		return u.Put(item)
	})
	return cmp.Or(err, u.Finish())
}
