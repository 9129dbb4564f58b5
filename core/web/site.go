package web

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/net/idna"
	"golang.org/x/net/netutil"

	"hutch/core/api"
	"hutch/internal/limits"
)

// Off as an address means that the box does not listen on TCP.
const Off = "off"

// Config is what hutchd's flags say of the portal.
type Config struct {
	Listen        string // empty for the default
	URL           string
	Cert, Key     string
	ACME          bool
	ACMEDirectory string
}

// Site is where the box listens on TCP. Off loopback, that is always with TLS.
type Site struct {
	net.Listener // nil if it is off
	api.Access
	At    netip.AddrPort
	names []string
}

// Listen opens the site. Its own certificate, if it needs one, is kept in home.
func Listen(c Config, home string) (_ *Site, err error) {
	s := &Site{names: []string{"localhost"}}
	if name, err := os.Hostname(); err == nil && name != "" {
		name = strings.ToLower(name)
		s.names = append(s.names, name, name+".local")
	}
	public, err := c.check()
	if err != nil || c.Listen == Off {
		return s, err
	}
	l, err := net.Listen("tcp", cmp.Or(c.Listen, limits.Listen))
	if errors.Is(err, syscall.EADDRINUSE) && c.Listen == "" {
		slog.Warn("the portal's usual port is taken, so it gets another; hutch portal prints its address")
		l, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("--listen: %w; give one such as 127.0.0.1:7700 or :7700, or off", err)
	}
	s.At, s.Listener = l.Addr().(*net.TCPAddr).AddrPort(), netutil.LimitListener(l, limits.Connections)
	host := s.At.Addr().Unmap()
	s.At = netip.AddrPortFrom(host, s.At.Port())
	if host.IsUnspecified() {
		host = ownAddress()
	}
	s.URL, s.Local = "http://"+netip.AddrPortFrom(host, s.At.Port()).String(), host.IsLoopback()
	if public != nil {
		s.names = append(s.names, public.Hostname())
	}
	if !s.At.Addr().IsLoopback() || c.Cert != "" || c.ACME {
		config, err := s.secure(c, home, host)
		if err != nil {
			return nil, errors.Join(err, l.Close())
		}
		s.Listener, s.URL = tls.NewListener(s.Listener, config), strings.Replace(s.URL, "http:", "https:", 1)
	}
	if public != nil {
		s.URL, s.Local = public.String(), public.Hostname() == "localhost"
	}
	return s, nil
}

// check returns the URL, if there is one, as a browser would write its origin.
func (c Config) check() (*url.URL, error) {
	u, err := url.Parse(strings.TrimSuffix(strings.TrimSpace(c.URL), "/"))
	switch {
	case (c.Cert == "") != (c.Key == "") || c.Cert != "" && c.ACME:
		return nil, errors.New("--tls-cert and --tls-key go together, and not with --acme")
	case c.URL == "" && c.ACME:
		return nil, errors.New("--acme needs the name to ask for, as in --url https://hutch.example.com")
	case c.URL == "":
		return nil, nil
	case err != nil || u.Hostname() == "" || u.Path+u.RawQuery+u.Fragment != "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost"):
		return nil, errors.New("--url takes an https URL with no path, such as https://hutch.example.com")
	}
	if u.Host, err = idna.ToASCII(strings.ToLower(strings.TrimSuffix(u.Host, ":443"))); err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	return u, nil
}

// ownAddress returns the address at which neighbours are most likely to find the machine.
func ownAddress() netip.Addr {
	interfaces, _ := net.Interfaces() // without any, there is only loopback
	for _, i := range interfaces {
		addrs, _ := i.Addrs() // the same
		for _, a := range addrs {
			if p, err := netip.ParsePrefix(a.String()); err == nil && p.Addr().Is4() && p.Addr().IsGlobalUnicast() && i.Flags&net.FlagRunning != 0 {
				return p.Addr()
			}
		}
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// IsOwn reports whether a URL's host can only be the box: one of its names, or an address, which nobody can point elsewhere.
func (s *Site) IsOwn(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	_, notAddress := netip.ParseAddr(u.Hostname())
	return notAddress == nil || slices.Contains(s.names, strings.ToLower(u.Hostname()))
}

// isOwnAddress reports whether any user of this machine could connect from an address. When in doubt, they could.
func isOwnAddress(addr netip.Addr) bool {
	addrs, err := net.InterfaceAddrs()
	return err != nil || addr.IsLoopback() || slices.ContainsFunc(addrs, func(a net.Addr) bool { return a.(*net.IPNet).IP.Equal(addr.AsSlice()) })
}
