package fleet

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sys/unix"

	"hutch/internal/limits"
)

// A segment is one request: the session, the connection, the offset of its bytes, whether they are the last, and those
// bytes. The next is sent only once it is answered, and it is sent until it is, so nothing is lost, doubled or reordered.
const (
	idBytes      = 12
	headerBytes  = 2*idBytes + 8 + 1
	segmentBytes = 512 << 10 // half of what NATS takes by default
	taken, gone  = "+", "-"
)

type segment struct {
	session, conn string
	offset        uint64
	last          bool
	data          []byte
}

func (s segment) header(buf []byte) {
	copy(buf, s.session+s.conn)
	binary.BigEndian.PutUint64(buf[2*idBytes:], s.offset)
	if buf[headerBytes-1] = 0; s.last {
		buf[headerBytes-1] = 1
	}
}

func readSegment(data []byte) (s segment, ok bool) {
	if len(data) < headerBytes {
		return s, false
	}
	return segment{string(data[:idBytes]), string(data[idBytes : 2*idBytes]), binary.BigEndian.Uint64(data[2*idBytes:]), data[headerBytes-1] == 1, data[headerBytes:]}, true
}

func newID() string { return rand.Text()[:idBytes] }

// carrier is what a session needs of NATS.
type carrier func(ctx context.Context, request []byte) (reply []byte, err error)

func carrierTo(nc *nats.Conn, subject string) carrier {
	return func(ctx context.Context, request []byte) ([]byte, error) {
		reply, err := nc.RequestWithContext(ctx, subject, request)
		if err != nil {
			return nil, err
		}
		return reply.Data, nil
	}
}

// Session is one side of the link between the hub and a worker.
type Session struct {
	id     string
	side   byte // starts the id of each connection that this side opens
	lease  time.Duration
	send   carrier
	life   context.Context
	end    context.CancelFunc
	opened chan net.Conn

	mu    sync.Mutex
	conns map[string]*stream // nil for one that has just ended
	open  int
}

// stream is one connection. Its user has the other end of a socket pair, so the kernel buffers and times it.
type stream struct {
	socket  *net.UnixConn
	arrived chan arrival
	drained atomic.Bool // nothing more is taken
}

type arrival struct {
	segment
	answer func(string)
}

func newSession(id string, side byte, lease time.Duration, send carrier, handler http.Handler) *Session {
	s := &Session{id: id, side: side, lease: lease, send: send, opened: make(chan net.Conn, limits.BoxConnections), conns: map[string]*stream{}}
	s.life, s.end = context.WithCancel(context.Background())
	server := &http.Server{Handler: handler, BaseContext: func(net.Listener) context.Context { return s.life }, ReadHeaderTimeout: lease}
	go server.Serve(listener{s}) //nolint:errcheck // it ends with the session
	return s
}

type listener struct{ *Session }

func (l listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.opened:
		return c, nil
	case <-l.life.Done():
		return nil, net.ErrClosed
	}
}

func (listener) Close() error   { return nil }
func (listener) Addr() net.Addr { return &net.UnixAddr{Net: "nats"} }

func (s *Session) dial() (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.add(string(s.side) + newID()[1:])
}

func (s *Session) add(id string) (net.Conn, error) {
	if s.life.Err() != nil || s.open >= limits.BoxConnections {
		return nil, ErrCut
	}
	theirs, ours, err := socketPair()
	if err != nil {
		return nil, err
	}
	c := &stream{socket: ours, arrived: make(chan arrival, 1)}
	s.conns[id], s.open = c, s.open+1
	go s.carry(id, c)
	return theirs, nil
}

func socketPair() (a, b *net.UnixConn, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	var ends [2]*net.UnixConn
	for i, fd := range fds {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, segmentBytes) // with less, segments are smaller
		file := os.NewFile(uintptr(fd), "nats")
		c, fileErr := net.FileConn(file)
		ends[i], _ = c.(*net.UnixConn)
		err = errors.Join(err, fileErr, file.Close())
	}
	for _, c := range ends {
		if err != nil && c != nil {
			c.Close()
		}
	}
	return ends[0], ends[1], err
}

// receive takes a segment from the other side. It never waits.
func (s *Session) receive(data []byte, answer func(string)) {
	seg, ok := readSegment(data)
	if !ok || s == nil || seg.session != s.id {
		answer(gone)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.conns[seg.conn]; !known && seg.offset == 0 && seg.conn[0] != s.side {
		c, err := s.add(seg.conn)
		if err != nil {
			return // there may be room when it comes again
		}
		s.opened <- c
	}
	c := s.conns[seg.conn]
	switch over := c == nil || c.drained.Load(); {
	case over && seg.last: // its answer was lost
		answer(taken)
	case over:
		answer(gone)
	default:
		select {
		case c.arrived <- arrival{seg, answer}:
		default: // it is a copy, or will come again
		}
	}
}
