package rules

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"hutch/internal/show"
)

// Target is a normalised host and port.
type Target struct {
	Host string // a lower-case ASCII name, or an address
	Port uint16
}

func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port))) }

// Literal returns the addresses of a host that needs no lookup.
func (t Target) Literal() []netip.Addr {
	if t.Host == "localhost" {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	if addr, err := netip.ParseAddr(t.Host); err == nil {
		return []netip.Addr{addr}
	}
	return nil
}

// ParseTarget reads HOST:PORT.
func ParseTarget(hostPort string) (t Target, err error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return t, err
	}
	if t.Port, err = parsePort(port); err != nil {
		return t, err
	}
	t.Host, err = Normalise(host)
	return t, err
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("a port is a number from 1 to 65535")
	}
	return uint16(port), nil
}

// Real names have underscores and double hyphens, which the strict profiles refuse.
var names = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.VerifyDNSLength(true), idna.BidiRule())

// Normalise gives rules and requests one spelling of each host.
func Normalise(host string) (string, error) {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	name, err := names.ToASCII(strings.TrimSuffix(host, "."))
	if err == nil && name != host { // bytes that are not UTF-8, for one, give a name that does not decode
		_, err = names.ToASCII(name)
	}
	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_' && r != '.'
	}
	// Some resolvers read a name that ends in a number, such as 0x7f.1, as an address.
	last := name[strings.LastIndexByte(name, '.')+1:]
	if _, notNumber := strconv.ParseUint(last, 0, 64); err != nil || last == "" || notNumber == nil ||
		strings.Trim(last, "0123456789") == "" || strings.ContainsFunc(name, foreign) {
		return "", fmt.Errorf("%s is not a host name", show.Name(host))
	}
	return name, nil
}
