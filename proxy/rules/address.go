package rules

import (
	"net/netip"
	"slices"
)

// Class says which rules can reach an address.
type Class int

// The classes.
const (
	Public    Class = iota // any rule
	Private                // lan: rules only
	Forbidden              // none
)

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

var (
	// Besides link-local ones: reserved ranges, tunnels that hide an address,
	// and the metadata services that clouds keep elsewhere.
	forbiddenRanges = prefixes("0.0.0.0/8", "192.0.0.0/24", "240.0.0.0/4", "2001::/32", "64:ff9b:1::/48",
		"100.100.100.200/32", "168.63.129.16/32", "fd00:ec2::/32", "fd20:ce::254/128")
	privateRanges = prefixes("100.64.0.0/10", "198.18.0.0/15", "fec0::/10")
	// These carry an IPv4 address in their last four bytes.
	ipv4Carriers = prefixes("::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96", "::/96")
	sixToFour    = netip.MustParsePrefix("2002::/16")
)

// Previews holds the addresses at which owners open tasks' published ports.
var Previews = netip.MustParsePrefix("127.77.0.0/16")

// Classify returns the class of an address, or of the IPv4 address that it carries.
func Classify(addr netip.Addr) Class {
	addr = unwrap(addr.WithZone(""))
	switch {
	case Previews.Contains(addr):
		return Forbidden
	case addr.IsLoopback():
		return Private
	case !addr.IsGlobalUnicast() || within(forbiddenRanges, addr):
		return Forbidden
	case addr.IsPrivate() || within(privateRanges, addr):
		return Private
	}
	return Public
}

func unwrap(addr netip.Addr) netip.Addr {
	b := addr.As16()
	switch {
	case addr.IsLoopback():
	case within(ipv4Carriers, addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}
