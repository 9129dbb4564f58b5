package proxy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"
)

// headStart is how long one address has before the next is tried beside it.
const headStart = 300 * time.Millisecond

// dialAny returns the first connection that any of the addresses accepts.
func (n *Network) dialAny(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	dial := func(ctx context.Context, a netip.Addr) (net.Conn, error) {
		return n.Dial(ctx, netip.AddrPortFrom(a.Unmap(), port))
	}
	if len(addrs) == 1 {
		return dial(ctx, addrs[0])
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts, returned := make(chan attempt), make(chan struct{})
	defer close(returned)
	var failures error
	for pending := 0; pending > 0 || len(addrs) > 0; {
		if len(addrs) > 0 {
			go func(addr netip.Addr) {
				conn, err := dial(ctx, addr)
				select {
				case attempts <- attempt{conn, err}:
				case <-returned:
					if err == nil {
						conn.Close()
					}
				}
			}(addrs[0])
			addrs, pending = addrs[1:], pending+1
		}
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			failures, pending = errors.Join(failures, a.err), pending-1
		case <-time.After(headStart):
		}
	}
	return nil, failures
}
