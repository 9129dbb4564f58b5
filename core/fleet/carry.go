package fleet

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"hutch/internal/bell"
)

func (s *Session) carry(id string, c *stream) {
	ctx, abort := context.WithCancel(s.life)
	context.AfterFunc(ctx, func() { c.socket.Close() })
	var both sync.WaitGroup
	both.Go(func() {
		if !s.pour(ctx, id, c.socket) {
			abort()
		}
	})
	both.Go(func() { c.drain(ctx); c.drained.Store(true) })
	both.Wait()
	abort()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[id], s.open = nil, s.open-1
	time.AfterFunc(s.lease, func() { // until then, a late copy of its first segment must not open it again
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, id)
	})
}

// pour sends all that the connection's user writes. It reports whether the other side has taken that.
func (s *Session) pour(ctx context.Context, id string, from io.Reader) bool {
	next, buf := segment{session: s.id, conn: id}, make([]byte, 4<<10)
	for !next.last {
		n, err := from.Read(buf[headerBytes:])
		next.last = err != nil
		if next.header(buf); !s.deliver(ctx, buf[:headerBytes+n]) {
			return false
		}
		if next.offset += uint64(n); headerBytes+n == len(buf) && len(buf) < segmentBytes {
			buf = make([]byte, min(8*len(buf), segmentBytes))
		}
	}
	return true
}

func (s *Session) deliver(ctx context.Context, request []byte) bool {
	for patience := s.lease / 30; ctx.Err() == nil; {
		try, cancel := context.WithTimeout(ctx, patience)
		reply, err := s.send(try, request)
		if cancel(); err == nil {
			return string(reply) == taken
		}
		if errors.Is(err, context.DeadlineExceeded) { // it is lost, the link is slow, or its reader is
			patience = min(2*patience, s.lease/4)
		} else {
			bell.Sleep(ctx, s.lease/200)
		}
	}
	return false
}

// drain hands on what arrives, and answers each segment once it has. What comes after its user has gone is dropped.
func (c *stream) drain(ctx context.Context) {
	for got := uint64(0); ; {
		select {
		case <-ctx.Done():
			return
		case a := <-c.arrived:
			var err error
			if a.offset == got && len(a.data) > 0 {
				_, err = c.socket.Write(a.data)
				got += uint64(len(a.data))
			}
			if err != nil || a.offset > got {
				a.answer(gone)
				_ = c.socket.CloseWrite() // it may be closed
				return
			}
			if a.answer(taken); a.last {
				_ = c.socket.CloseWrite() // the same
				return
			}
		}
	}
}
