package frames

import (
	"bytes"
	"testing"
)

func FuzzWholeFramesAreReadBackExactly(f *testing.F) {
	f.Add(append(New(Stdout, []byte("one")), New(Stderr, nil)...), []byte{1, 0, 0, 0, 9, 'x'})
	f.Add([]byte("text"), []byte{0, 0, 0, 0, 0})
	f.Add([]byte{}, []byte{1, 255, 255, 255, 255})
	f.Fuzz(func(t *testing.T, data, tail []byte) {
		stream := append(New(Stdout, data), tail...)
		var read []byte
		in := NewReader(bytes.NewReader(stream))
		for frame, err := in.Next(); err == nil; frame, err = in.Next() {
			read = append(read, New(frame.Stream(), frame.Data())...)
		}
		if n := WholeLength(bytes.NewReader(stream)); len(read) < HeaderSize+len(data) || !bytes.Equal(read, stream[:n]) {
			t.Errorf("of %q, %q was read and %d bytes are whole", stream, read, n)
		}
	})
}
