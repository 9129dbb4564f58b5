package core

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"hutch/internal/fault"
	"hutch/proxy"
	"hutch/proxy/rules"
)

// reach returns the way to a URL that an owner has named, and to nowhere else. A
// private address that they have typed out needs no lan, and a key needs TLS unless it stays on this machine.
func reach(network *proxy.Network, address string, lan, hasKey bool) (rules.Target, *http.Transport, error) {
	u, err := url.Parse(address)
	var t rules.Target
	if err == nil {
		t, err = proxy.TargetOf(u)
	}
	if err != nil || u.User != nil {
		return t, nil, fault.Invalid.Errorf("give a whole URL, starting with https://, and with no password in it")
	}
	lan = lan || slices.ContainsFunc(t.Literal(), func(a netip.Addr) bool { return rules.Classify(a) == rules.Private })
	set := rules.Set{rules.For(t, lan)}
	switch _, refusal := set.Connection(t); {
	case refusal != nil:
		return t, nil, fault.Invalid.Errorf("%s cannot be used: %s", t, refusal.Reason)
	case u.Scheme == "https":
	case !lan:
		return t, nil, fault.Invalid.Errorf("give an https URL, unless it is on your own network; then pass --lan")
	case hasKey && !slices.ContainsFunc(t.Literal(), netip.Addr.IsLoopback):
		return t, nil, fault.Invalid.Errorf("a key leaves this machine only over TLS; use an https URL, or no key")
	}
	return t, network.Transport(set), nil
}
