package proxy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
)

// loopback holds the ports of a task's own loopback that lead to the host's.
// They are not redirected like the rest, or every closed port there would seem open.
type loopback struct {
	mu        sync.Mutex
	inside    Inside // nil until the gate is attached, and once it is closed
	listeners map[netip.AddrPort]net.Listener
}

// Attach gives the gate its task's namespace.
func (g *Gate) Attach(in Inside) error {
	g.loopback.mu.Lock()
	if g.ctx.Err() == nil {
		g.loopback.inside, g.loopback.listeners = in, map[netip.AddrPort]net.Listener{}
	}
	g.loopback.mu.Unlock()
	return g.syncLoopback()
}

func (g *Gate) syncLoopback() (err error) {
	lo := &g.loopback
	lo.mu.Lock()
	defer lo.mu.Unlock()
	if lo.inside == nil {
		return nil
	}
	wanted := g.grants.Load().Rules.Loopback()
	for at, l := range lo.listeners {
		if _, stays := wanted[at]; !stays {
			l.Close()
			delete(lo.listeners, at)
		}
	}
	for at, target := range wanted {
		if lo.listeners[at] != nil {
			continue
		}
		l, listenErr := lo.inside.Listen(at)
		if listenErr != nil {
			err = errors.Join(err, fmt.Errorf("the task cannot have %s at %s: %w", target, at, listenErr))
			continue
		}
		lo.listeners[at] = l
		go g.accept(l, g.open, func(c *taskConn) { g.carry(c, target) })
	}
	return err
}

func (lo *loopback) close() {
	lo.mu.Lock()
	defer lo.mu.Unlock()
	for _, l := range lo.listeners {
		l.Close()
	}
	lo.inside, lo.listeners = nil, nil
}
