// Package frames is the format of a task's output, on disk and in the API: a
// stream number, a big-endian 32-bit length, and that many bytes. It keeps
// stdout and stderr apart and in order.
package frames

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// Stream says what a frame carries.
type Stream byte

// Only Stdout and Stderr are stored; the API adds the others.
const (
	Stdout    Stream = 1
	Stderr    Stream = 2
	Suspended Stream = 3  // the command was stopped by a signal, as by Ctrl-Z
	Ended     Stream = 4  // one byte: the exit status
	Progress  Stream = 5  // of a long start: the bytes done and the total, in decimal
	Accepted  Stream = 6  // the id of a task that has started
	Queued    Stream = 7  // the id of one that waits its turn
	Refused   Stream = 8  // why no task was made, after some Progress
	Report    Stream = 9  // the ended task as JSON, if its status is not all there is to say
	Note      Stream = 10 // something that the task does not get, told as it starts
	Asked     Stream = 11 // an approval that the task waits for, as JSON
)

const (
	// HeaderSize is the number of bytes before a frame's data.
	HeaderSize = 5
	// MaxData bounds what a reader will allocate for one frame.
	MaxData = 32 << 20
)

// ErrDamaged means that the bytes read are not a frame.
var ErrDamaged = errors.New("damaged output frame")

// Seal fills in the header of a frame whose data already follows it.
func Seal(frame []byte, s Stream) []byte {
	frame[0] = byte(s)
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-HeaderSize))
	return frame
}

// New returns a frame that holds a copy of data.
func New(s Stream, data []byte) []byte {
	return Seal(append(make([]byte, HeaderSize, HeaderSize+len(data)), data...), s)
}

// Frame is one whole frame, header included.
type Frame []byte

// Stream says what f carries.
func (f Frame) Stream() Stream { return Stream(f[0]) }

// Data returns what f carries.
func (f Frame) Data() []byte { return f[HeaderSize:] }

// Reader splits a byte stream into frames.
type Reader struct {
	in  *bufio.Reader
	buf []byte
}

// NewReader reads frames from r.
func NewReader(r io.Reader) *Reader { return &Reader{in: bufio.NewReader(r)} }

// Next returns a frame that is valid until the next call. The error is io.EOF
// between frames and io.ErrUnexpectedEOF within one.
func (r *Reader) Next() (Frame, error) {
	r.buf = slices.Grow(r.buf[:0], HeaderSize)[:HeaderSize]
	if _, err := io.ReadFull(r.in, r.buf); err != nil {
		return nil, err
	}
	s, n := Stream(r.buf[0]), binary.BigEndian.Uint32(r.buf[1:])
	if s < Stdout || s > Asked || n > MaxData {
		return nil, ErrDamaged
	}
	r.buf = slices.Grow(r.buf, int(n))[:HeaderSize+int(n)]
	_, err := io.ReadFull(r.in, r.buf[HeaderSize:])
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	return r.buf, nil
}

// WholeLength returns how many leading bytes of r are whole frames. A power cut
// can leave anything after them.
func WholeLength(r io.Reader) int64 {
	var n int64
	for in := NewReader(r); ; {
		f, err := in.Next()
		if err != nil {
			return n
		}
		n += int64(len(f))
	}
}
