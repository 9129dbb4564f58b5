package proxy

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	"hutch/proxy/rules"
)

// TargetOf returns where an http or https URL leads.
func TargetOf(u *url.URL) (rules.Target, error) {
	port, known := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if !known {
		return rules.Target{}, errors.New("not an http or https URL")
	}
	return rules.ParseTarget(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)))
}

// sentPath returns a request's path as the client wrote it.
func sentPath(r *http.Request) string {
	path, _, _ := strings.Cut(r.RequestURI, "?")
	if r.URL.IsAbs() {
		_, rest, _ := strings.Cut(path, "://")
		_, rest, _ = strings.Cut(rest, "/")
		return "/" + rest
	}
	return path
}

// overriding are the headers that servers let stand in for a request's method (true) or its path.
var overriding = map[string]bool{"x-http-method-override": true, "x-http-method": true, "x-method-override": true, "x-original-url": false, "x-rewrite-url": false}

// judge decides on one request.
func judge(set rules.Set, t rules.Target, method, path string, header http.Header) (rules.Pass, *rules.Refusal) {
	pass, refusal := set.Connection(t)
	if refusal != nil || !pass.Guarded {
		return pass, refusal
	}
	pass.Rule, refusal = set.Request(t, pass, method, path)
	overridden := false
	for name, values := range header {
		switch isMethod, overrides := overriding[strings.ToLower(strings.ReplaceAll(name, "_", "-"))]; {
		case !overrides || refusal != nil:
			continue
		case overridden || len(values) > 1:
			refusal = &rules.Refusal{Target: t.String(), Reason: "it has several headers that stand in for its method or its path"}
		case isMethod:
			_, refusal = set.Request(t, pass, values[0], path)
		default:
			_, refusal = set.Request(t, pass, method, values[0])
		}
		overridden = true
	}
	return pass, refusal
}
