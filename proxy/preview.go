package proxy

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"hutch/internal/inside"
)

// Publish carries the owner's connections to l to a port of the task's, until the gate closes.
func (g *Gate) Publish(l net.Listener, port uint16) {
	g.watch(always, func() { l.Close() })
	go g.accept(l, g.visitors, func(visitor *taskConn) {
		visitor.said() // what it says is not the task's
		server, err := g.loopback.dial(port)
		if err != nil {
			visitor.turnAway(err)
			return
		}
		defer visitor.Close()
		defer server.Close()
		end, patience := func() { visitor.abort(); server.Close() }, time.Duration(g.idle.Load())
		idle := time.AfterFunc(patience, end)
		defer idle.Stop()
		var both sync.WaitGroup
		for _, ends := range [][2]*net.TCPConn{{server, visitor.TCPConn}, {visitor.TCPConn, server}} {
			both.Go(func() {
				if splice(ends[0], ends[1], func(int) error { idle.Reset(patience); return nil }) != nil {
					end()
				}
			})
		}
		both.Wait()
	})
}

// dial connects to a server of the task's, and never to one of the gate's own
// ports, which would lend the task's rules and secrets to whoever calls.
func (lo *loopback) dial(port uint16) (*net.TCPConn, error) {
	for _, addr := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		at := netip.AddrPortFrom(addr, port)
		lo.mu.Lock()
		in, ours := lo.inside, lo.listeners[at] != nil || port == inside.ProxyPort
		lo.mu.Unlock()
		if in == nil || ours {
			continue
		}
		if conn, err := in.Dial(at); err == nil {
			return conn.(*net.TCPConn), nil
		}
	}
	return nil, fmt.Errorf("nothing in the task listens on localhost:%d yet; try again in a moment", port)
}
