package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"hutch/internal/limits"
	"hutch/proxy/authority"
	"hutch/proxy/rules"
)

const (
	// answerLife is how long a task's lookup is used again, and localLife the machine's own addresses.
	answerLife = 10 * time.Second
	localLife  = 5 * time.Second
	maxAnswers = 1000
)

// Network is how the proxy reaches the outside.
type Network struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Records Records
	Dial    func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	// IsLocal reports whether an address is this machine's, or its neighbour's, however public it looks.
	IsLocal   func(netip.Addr) bool
	Portal    netip.AddrPort // where the box itself listens
	Upstream  *Upstream      // nil without one
	Roots     *x509.CertPool // nil for the system's
	Authority *authority.Authority
}

// Records looks up what is not an address.
type Records interface {
	LookupSRV(ctx context.Context, service, proto, name string) (string, []*net.SRV, error)
	LookupTXT(ctx context.Context, name string) ([]string, error)
}

// HostNetwork uses the machine's resolver and routes.
func HostNetwork(ca *authority.Authority, upstream *Upstream) *Network {
	return &Network{
		Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			return (&net.Dialer{KeepAlive: -1}).DialTCP(ctx, "tcp", netip.AddrPort{}, to) // a link turns that on if it lasts
		},
		Records: net.DefaultResolver, IsLocal: new(localRanges).contain, Upstream: upstream, Authority: ca,
	}
}

// localRanges are the machine's addresses and, since a home network's IPv6
// addresses are global ones, the IPv6 networks that it is on.
type localRanges struct {
	mu     sync.Mutex
	read   time.Time
	ranges []netip.Prefix
}

func (l *localRanges) contain(addr netip.Addr) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.read) > localLife {
		own, err := net.InterfaceAddrs()
		if err != nil {
			return true
		}
		l.read, l.ranges = time.Now(), nil
		for _, a := range own {
			if p, err := netip.ParsePrefix(a.String()); err == nil {
				l.ranges = append(l.ranges, neighbourhood(p))
			}
		}
	}
	return slices.ContainsFunc(l.ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func neighbourhood(own netip.Prefix) netip.Prefix {
	if own.Addr().Is4() {
		return netip.PrefixFrom(own.Addr(), 32)
	}
	return netip.PrefixFrom(own.Addr(), max(own.Bits(), 64))
}

// remembering returns a network that uses each answer again for a while, and
// makes a lookup only if asking agrees: a name is something sent.
func (n *Network) remembering(asking func(host string) error) *Network {
	type answer struct {
		addrs []netip.Addr
		at    time.Time
	}
	var (
		mu      sync.Mutex
		answers map[string]answer
	)
	cached := *n
	cached.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
		mu.Lock()
		a := answers[host]
		mu.Unlock()
		if time.Since(a.at) < answerLife {
			return a.addrs, nil
		}
		if err := asking(host); err != nil {
			return nil, err
		}
		addrs, err := n.Resolve(ctx, host)
		if err != nil {
			return nil, err
		}
		mu.Lock()
		defer mu.Unlock()
		if answers == nil || len(answers) >= maxAnswers {
			answers = map[string]answer{}
		}
		answers[host] = answer{addrs, time.Now()}
		return addrs, nil
	}
	return &cached
}

// Transport returns a way for the core's own requests to what some rules allow. It
// keeps no connection, and so never sends a request again by itself.
func (n *Network) Transport(set rules.Set) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, hostPort string) (net.Conn, error) {
			t, err := rules.ParseTarget(hostPort)
			if err != nil {
				return nil, err
			}
			r, err := n.decide(ctx, set, t)
			if err != nil {
				return nil, err
			}
			return n.dial(ctx, t, r, relayed)
		},
		TLSClientConfig: &tls.Config{RootCAs: n.Roots, ClientSessionCache: tls.NewLRUClientSessionCache(1)}, DisableKeepAlives: true,
		MaxResponseHeaderBytes: limits.HeadBytes,
	}
}
