package tasks

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"hutch/internal/bell"
	"hutch/internal/sockpath"
	"hutch/tasks/kernel"
	"hutch/tasks/rootfs"
	"hutch/tasks/wire"
)

// Status is the last that a slot's supervisor said.
type Status struct {
	wire.Status
	Heard bool // it has said anything
	Lost  bool // it will say no more
}

// Link is the core's end of the conversation with a supervisor.
type Link struct {
	conn    *wire.Conn[wire.Status, wire.Order]
	changed bell.Bell
	done    chan struct{}

	mu     sync.Mutex
	status Status
	held   handles
}

// handles are the descriptors that a supervisor shares.
type handles struct{ mounts, network, proxy, dns, names *os.File }

func dial(path string) (*Link, error) {
	c, err := sockpath.Dial(path)
	if err != nil {
		return nil, fmt.Errorf("reach the supervisor: %w", err)
	}
	l := &Link{conn: wire.NewConn[wire.Status, wire.Order](c), done: make(chan struct{})}
	go l.listen()
	return l, nil
}

func (l *Link) listen() {
	defer close(l.done)
	for lost := false; !lost; {
		status, files, err := l.conn.Receive()
		l.mu.Lock()
		if lost = err != nil; lost {
			l.status.Lost = true
		} else {
			l.status = Status{Status: status, Heard: true}
		}
		if len(files) >= 5 {
			l.held, files = handles{files[0], files[1], files[2], files[3], files[4]}, files[5:]
		}
		l.mu.Unlock()
		rootfs.CloseAll(files)
		l.changed.Ring()
	}
}

// Status returns the present status.
func (l *Link) Status() Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status
}

// Changed returns a channel that closes when the status next changes.
func (l *Link) Changed() <-chan struct{} { return l.changed.Next() }

// Send gives the supervisor an order. If that fails, the status is soon Lost.
func (l *Link) Send(order wire.Order, files ...*os.File) { _ = l.conn.Send(order, files...) }

func (l *Link) waitReady(limit time.Duration) error {
	for timeout := time.After(limit); ; {
		changed := l.Changed()
		switch status := l.Status(); {
		case status.Failure != "":
			return fmt.Errorf("raise a task's walls: %s", status.Failure)
		case status.Lost:
			return errors.New("the supervisor ended before it was ready")
		case status.Heard:
			return nil
		}
		select {
		case <-changed:
		case <-timeout:
			return errors.New("the supervisor does not answer")
		}
	}
}

func (l *Link) handles() handles {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.held
}

// ProxySockets returns where a task's connections and lookups arrive, and a file
// that stays the link's. The supervisor holds them too, so while no core is up, the task waits rather than fails.
func (l *Link) ProxySockets() (listener net.Listener, dns net.PacketConn, names *os.File, err error) {
	h := l.handles()
	if listener, err = net.FileListener(h.proxy); err != nil {
		return nil, nil, nil, err
	}
	if dns, err = net.FilePacketConn(h.dns); err != nil {
		listener.Close()
	}
	return listener, dns, h.names, err
}

// ProxyCalled reports whether a connection waits on the proxy's listener.
func (l *Link) ProxyCalled() (called bool) {
	if raw, err := l.handles().proxy.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // if it is closed, none does
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			called = n > 0
		})
	}
	return called
}

// Listen listens on the task's own loopback.
func (l *Link) Listen(at netip.AddrPort) (listener net.Listener, err error) {
	err = kernel.In(l.handles().network, func() (err error) {
		listener, err = net.Listen("tcp", at.String())
		return err
	})
	return listener, err
}

// Dial connects to a server of the task's.
func (l *Link) Dial(to netip.AddrPort) (conn net.Conn, err error) {
	const patience = 5 * time.Second // for one whose backlog is full
	err = kernel.In(l.handles().network, func() (err error) {
		conn, err = net.DialTimeout("tcp", to.String(), patience)
		return err
	})
	return conn, err
}

func (l *Link) closeHandles() {
	h := l.handles()
	rootfs.CloseAll([]*os.File{h.mounts, h.network, h.proxy, h.dns, h.names})
}

func (l *Link) close() {
	l.conn.Close()
	<-l.done
	l.closeHandles()
}
