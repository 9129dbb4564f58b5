// Package inside names the addresses within a task's network namespace, which
// the code that builds one and the proxy that serves one must agree on.
package inside

import "net/netip"

// The ports that Hutch holds in every task.
const (
	ProxyPort = 7701
	DNSPort   = 53
)

// ProxyURL is where a task's programs find the proxy.
const ProxyURL = "http://127.0.0.1:7701"

// MCPURL is where they find the core.
const MCPURL = ProxyURL + "/mcp"

// AppURL is where an app asks things of the core.
const AppURL = ProxyURL + "/v1/app"

// ModelURL is where they find their model's API, whose paths start with /v1.
const ModelURL = ProxyURL + "/model"

// All are in the range that RFC 2544 sets aside for benchmarks.
var (
	// Own is the task's address, besides its loopback.
	Own = netip.AddrFrom4([4]byte{198, 18, 0, 1})
	// Resolver is its name server.
	Resolver = netip.AddrFrom4([4]byte{198, 18, 0, 2})
	// StandIns are the addresses that the resolver gives to allowed names.
	StandIns = netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 19, 0, 0}), 18)
)
