package patch

import (
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
	"hutch/tasks/layer"
)

// literal writes a file's new content as git's binary patch, without holding it in memory.
func (w writer) literal(path string, old, now layer.Entry) error {
	if max(old.Size, now.Size) > limits.PatchedFile {
		return fault.Conflict.Errorf("%s is too large for a patch; name the other paths, or use hutch keep", show.Name(path))
	}
	before, err := w.objectName(old)
	if err != nil {
		return err
	}
	after, err := w.objectName(now)
	if err != nil {
		return err
	}
	w.printf("index %s..%s\nGIT binary patch\nliteral %d\n", before, after, now.Size)
	lines := &base85Lines{to: w}
	packed := zlib.NewWriter(lines)
	if err := w.copy(packed, now); err != nil {
		return err
	}
	if err := packed.Close(); err != nil {
		return err
	}
	lines.flush()
	return w.WriteByte('\n')
}

func (w writer) copy(to io.Writer, e layer.Entry) error {
	if e.Kind == layer.None {
		return nil
	}
	f, _, err := w.sources.Open(e)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(to, f)
	return err
}

func (w writer) objectName(e layer.Entry) (string, error) {
	if e.Kind == layer.None {
		return strings.Repeat("0", 2*sha1.Size), nil
	}
	sum := sha1.New()
	fmt.Fprintf(sum, "blob %d\x00", e.Size)
	err := w.copy(sum, e)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// base85Lines writes git's base 85: a letter for the length, then up to 52 bytes.
type base85Lines struct {
	to      writer
	pending []byte
}

func (b *base85Lines) Write(p []byte) (int, error) {
	for _, c := range p {
		if b.pending = append(b.pending, c); len(b.pending) == 52 {
			b.flush()
		}
	}
	_, err := b.to.Write(nil) // reports a reader that has gone
	return len(p), err
}

func (b *base85Lines) flush() {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	if len(b.pending) == 0 {
		return
	}
	line := []byte{digits[9+len(b.pending)]}
	padded := append(b.pending, 0, 0, 0) //nolint:gocritic // pending is emptied below
	for i := 0; i < len(b.pending); i += 4 {
		var group [5]byte
		for n, at := binary.BigEndian.Uint32(padded[i:]), 4; at >= 0; n, at = n/85, at-1 {
			group[at] = digits[n%85]
		}
		line = append(line, group[:]...)
	}
	b.to.printf("%s\n", line)
	b.pending = b.pending[:0]
}
