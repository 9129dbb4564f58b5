package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"hutch/internal/limits"
	"hutch/proxy/greeting"
	"hutch/proxy/rules"
)

func TestSilentHostIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := (&stubNetwork{}).network()
		network.Dial = func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		gate, began := NewGate(network, 0), time.Now()
		defer gate.Close()
		check(t, gate.Grant(grantsOf(t, outside)))
		if _, err := gate.connect(t.Context(), rules.Target{Host: outside, Port: 80}, relayed, nil); err == nil || time.Since(began) != limits.DialTimeout {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

// onlySoMany checks that one more than most is held until another has ended. Each tells arrived how to end it.
func onlySoMany(t *testing.T, most int, begin func(), arrived <-chan func()) {
	t.Helper()
	var ends []func()
	for range most {
		begin()
		ends = append(ends, <-arrived)
	}
	begin()
	select {
	case end := <-arrived:
		end()
		t.Fatalf("one more than %d was served", most)
	case <-time.After(100 * time.Millisecond):
	}
	for _, end := range ends {
		end()
	}
	(<-arrived)()
}

type heldRecords struct {
	stubRecords
	arrived chan func()
}

func (h heldRecords) LookupTXT(ctx context.Context, _ string) ([]string, error) {
	held, end := context.WithCancel(ctx)
	h.arrived <- end
	<-held.Done()
	return nil, held.Err()
}

func TestLookupsWaitTheirTurn(t *testing.T) {
	w, records := newWorld(t), heldRecords{arrived: make(chan func())}
	w.network.Records = records
	w.allow("example.com")
	conn, err := net.Dial("udp", w.dns)
	check(t, err)
	defer conn.Close()
	const askForText = "\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x07example\x03com\x00\x00\x10\x00\x01"
	onlySoMany(t, limits.Lookups, func() { fmt.Fprint(conn, askForText) }, records.arrived)
}

// sameNamespace is the inside of a task whose every port leads to one address.
type sameNamespace struct {
	Inside
	server net.Addr
}

func (s sameNamespace) Dial(netip.AddrPort) (net.Conn, error) {
	return net.Dial("tcp", s.server.String())
}

func TestVisitorsWaitTheirTurn(t *testing.T) {
	visitors, arrived := make(chan net.Conn, 1), make(chan func())
	w := newWorld(t).raw(func(conn *net.TCPConn) {
		visitor := <-visitors
		arrived <- func() { visitor.Close() }
		rest(conn)
	})
	preview, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, w.Attach(sameNamespace{server: w.server.Addr()}))
	w.Publish(preview, 3000)
	onlySoMany(t, limits.Visitors, func() {
		visitor, err := net.Dial("tcp", preview.Addr().String())
		check(t, err)
		visitors <- visitor
	}, arrived)
}

// hasRead reports whether exactly n bytes have been read from a socket. What has come is asked for first, since that only grows.
func hasRead(t *testing.T, conn *net.TCPConn, n int) (has bool) {
	raw, err := conn.SyscallConn()
	check(t, err)
	check(t, raw.Control(func(fd uintptr) {
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		check(t, err)
		unread, err := unix.IoctlGetInt(int(fd), unix.SIOCINQ)
		check(t, err)
		has = int(info.Bytes_received) == n && unread == 0
	}))
	return has
}

func TestGreetingComesInOnlySoManyPieces(t *testing.T) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer l.Close()
	for pieces, want := range map[int]error{limits.GreetingPieces: nil, limits.GreetingPieces + 1: greeting.ErrShort} {
		client, err := net.Dial("tcp", l.Addr().String())
		check(t, err)
		defer client.Close()
		server, err := l.AcceptTCP()
		check(t, err)
		defer server.Close()
		greeted := make(chan error, 1)
		go func() { _, err := (&taskConn{TCPConn: server}).greet(true); greeted <- err }()

		const start, end = "GET / HTTP/1.1\r\nX: ", "\r\nHost: example.com\r\n\r\n"
		for i, b := range []byte(start + strings.Repeat("x", pieces-len(start+end)) + end) {
			for !hasRead(t, server, i) && len(greeted) == 0 { // or the socket would join them
				runtime.Gosched()
			}
			_, err := client.Write([]byte{b})
			check(t, err)
		}
		if err := <-greeted; !errors.Is(err, want) {
			t.Errorf("in %d pieces: %v, and not %v", pieces, err, want)
		}
	}
}
