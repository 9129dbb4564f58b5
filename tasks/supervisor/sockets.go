package supervisor

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"hutch/internal/inside"
)

func loopbackUp() error {
	sock, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(sock)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(sock, unix.SIOCSIFFLAGS, lo)
}

// openProxy opens the proxy's listener, its name server's socket, and a file for
// its notes. They are bare descriptors, since this process only holds them for the core.
func (c *cell) openProxy() error {
	var at unix.Sockaddr = &unix.SockaddrInet6{Port: inside.ProxyPort}
	listener, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if errors.Is(err, unix.EAFNOSUPPORT) {
		at = &unix.SockaddrInet4{Port: inside.ProxyPort}
		listener, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	}
	dns, dnsErr := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	names, namesErr := unix.MemfdCreate("names", unix.MFD_CLOEXEC)
	if err := errors.Join(err, dnsErr, namesErr); err != nil {
		return err
	}
	for _, fd := range []int{listener, dns, names} {
		c.handles = append(c.handles, os.NewFile(uintptr(fd), "proxy"))
	}
	// The host's own choice may pace what it sends, which within one machine only costs time.
	_ = unix.SetsockoptString(listener, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	return errors.Join(
		unix.SetsockoptInt(listener, unix.SOL_IP, unix.IP_TRANSPARENT, 1), unix.Bind(listener, at), unix.Listen(listener, unix.SOMAXCONN),
		unix.SetsockoptInt(dns, unix.SOL_IP, unix.IP_PKTINFO, 1), unix.Bind(dns, &unix.SockaddrInet4{Port: inside.DNSPort}),
	)
}
