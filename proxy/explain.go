package proxy

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
	"hutch/proxy/rules"
)

// Verdict says what would become of a request.
type Verdict struct {
	Target   string
	Allowed  bool
	Rule     string // that allows it, or that would
	Reason   string // why it is refused, or could not be reached
	Addrs    []string
	Upstream bool
	Opened   bool
	Secrets  []string // that would be put in
}

// Explain decides as a gate would on a URL or a HOST:PORT, and connects to nothing.
func (n *Network) Explain(ctx context.Context, grants Grants, method, address string) (v Verdict, err error) {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	var t rules.Target
	if err == nil {
		usual := map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443", "ssh": "22", "git": "9418", "postgres": "5432", "postgresql": "5432"}
		t, err = rules.ParseTarget(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), usual[u.Scheme])))
	}
	if err != nil {
		return v, fault.Invalid.Errorf("%s names no host and port; write a URL such as https://example.com/docs, or HOST:PORT", show.Name(address))
	}
	v.Target = t.String()
	pass, refusal := judge(grants.Rules, t, cmp.Or(method, http.MethodGet), cmp.Or(u.RawPath, u.EscapedPath(), "/"), nil)
	if pass.Guarded && !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme) {
		refusal = notHTTP(t)
	}
	if refusal == nil {
		ctx, cancel := context.WithTimeout(ctx, limits.DialTimeout)
		defer cancel()
		r, err := n.decide(ctx, grants.Rules, t)
		if refusal, _ = errors.AsType[*rules.Refusal](err); refusal == nil && err != nil {
			v.Reason = "its name was not found"
		}
		for _, addr := range r.addrs {
			v.Addrs = append(v.Addrs, addr.Unmap().String())
		}
		v.Upstream = r.upstream
	}
	if refusal != nil {
		return Verdict{Target: refusal.Target, Reason: refusal.Reason, Rule: refusal.Rule}, nil
	}
	v.Allowed, v.Rule, v.Opened = true, pass.Rule.String(), pass.Guarded
	if u.Scheme == "https" || u.Scheme == "wss" {
		for _, s := range grants.secretsFor(t) {
			v.Opened, v.Secrets = true, append(v.Secrets, s.Name)
		}
	}
	return v, nil
}

// Permits returns why some rules would refuse to GET a URL, if they would, and looks nothing up.
func Permits(set rules.Set, address string) *rules.Refusal {
	u, err := url.Parse(address)
	var t rules.Target
	if err == nil {
		t, err = TargetOf(u)
	}
	if err != nil {
		return &rules.Refusal{Target: "that address", Reason: "it is not an http or https URL"}
	}
	_, refusal := judge(set, t, http.MethodGet, cmp.Or(u.RawPath, u.EscapedPath(), "/"), nil)
	return refusal
}
