// Package proxy is the only way out of a task.
//
// One function decides every connection: match the rules, resolve once, classify
// each address, and dial only an address that passed. A name that no rule allows
// is never looked up. A connection is spliced unless its host has a path rule or
// a secret; then the proxy reads each request.
package proxy

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"hutch/proxy/rules"
)

// route is a way to a target that has passed.
type route struct {
	pass     rules.Pass
	addrs    []netip.Addr // each of which may be dialled
	upstream bool         // go by the upstream proxy instead
}

// decide returns the route to t. Its error is a *rules.Refusal, or says that an
// allowed name did not resolve.
func (n *Network) decide(ctx context.Context, set rules.Set, t rules.Target) (r route, err error) {
	var refusal *rules.Refusal
	if r.pass, refusal = set.Connection(t); refusal != nil {
		return r, refusal
	}
	chained, addrs := n.Upstream.takes(t), t.Literal()
	if addrs == nil {
		if chained {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, chainedLookup)
			defer cancel()
		}
		// Many company networks leave outside names to their proxy.
		addrs, err = n.Resolve(ctx, t.Host)
		if _, refused := errors.AsType[*rules.Refusal](err); refused || err != nil && (!chained || r.pass.Reach == rules.Public && looksLocal(t.Host)) {
			return r, err
		}
	}
	for _, addr := range addrs {
		class := n.classify(addr)
		if n.isPortal(netip.AddrPortFrom(addr.Unmap(), t.Port)) {
			class = rules.Forbidden
		}
		if why := set.Address(t, r.pass, addr, class); why == nil {
			r.addrs = append(r.addrs, addr)
		} else if refusal == nil || refusal.Rule == "" {
			refusal = why
		}
	}
	// The upstream proxy picks an address by itself, so with it every one has to pass.
	if refusal != nil && (len(r.addrs) == 0 || chained) {
		return r, refusal
	}
	r.upstream = chained && !slices.ContainsFunc(r.addrs, func(a netip.Addr) bool { return n.classify(a) == rules.Private })
	return r, nil
}

func (n *Network) isPortal(at netip.AddrPort) bool {
	return at == n.Portal || at.Port() == n.Portal.Port() && n.Portal.Addr().IsUnspecified() && (at.Addr().IsLoopback() || n.IsLocal(at.Addr()))
}

func (n *Network) classify(addr netip.Addr) rules.Class {
	class := rules.Classify(addr)
	if class == rules.Public && n.IsLocal(addr.Unmap()) {
		return rules.Private
	}
	return class
}

// looksLocal reports whether a name cannot be a public one.
func looksLocal(host string) bool {
	i := strings.LastIndexByte(host, '.')
	return i < 0 || slices.Contains([]string{"localhost", "local", "localdomain", "internal", "intranet", "lan", "home", "corp", "arpa"}, host[i+1:])
}
