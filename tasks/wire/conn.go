package wire

import (
	"encoding/gob"
	"io"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// maxFiles is the most descriptors that one message carries.
const maxFiles = 32

// Conn sends Out messages and receives In messages, each with optional files.
// Any goroutine may send; one receives.
type Conn[In, Out any] struct {
	sock    socket
	dec     *gob.Decoder
	sending sync.Mutex
	enc     *gob.Encoder
}

// NewConn takes over c.
func NewConn[In, Out any](c *net.UnixConn) *Conn[In, Out] {
	conn := &Conn[In, Out]{sock: socket{conn: c}}
	conn.enc, conn.dec = gob.NewEncoder(&conn.sock), gob.NewDecoder(&conn.sock)
	return conn
}

// Send writes one message. The files stay the caller's to close.
func (c *Conn[In, Out]) Send(msg Out, files ...*os.File) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		c.sock.rights = unix.UnixRights(fds...)
	}
	return c.enc.Encode(msg)
}

// Receive reads one message and the files that have arrived so far.
func (c *Conn[In, Out]) Receive() (msg In, files []*os.File, err error) {
	err = c.dec.Decode(&msg)
	files, c.sock.files = c.sock.files, nil
	return msg, files, err
}

// Close ends the connection.
func (c *Conn[In, Out]) Close() error { return c.sock.conn.Close() }

// socket lets descriptors ride along with gob's bytes.
type socket struct {
	conn   *net.UnixConn
	rights []byte     // to go with the next write
	files  []*os.File // that came with past reads
}

func (s *socket) Write(p []byte) (int, error) {
	if s.rights == nil {
		return s.conn.Write(p)
	}
	n, _, err := s.conn.WriteMsgUnix(p, s.rights, nil)
	s.rights = nil
	if err != nil || n == len(p) {
		return max(n, 0), err
	}
	rest, err := s.conn.Write(p[n:])
	return n + rest, err
}

func (s *socket) Read(p []byte) (int, error) {
	oob := make([]byte, unix.CmsgSpace(4*maxFiles))
	n, oobn, _, _, err := s.conn.ReadMsgUnix(p, oob)
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	messages, err := unix.ParseSocketControlMessage(oob[:oobn])
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m) // other kinds of message carry no files
		for _, fd := range fds {
			s.files = append(s.files, os.NewFile(uintptr(fd), "received"))
		}
	}
	return n, err
}
