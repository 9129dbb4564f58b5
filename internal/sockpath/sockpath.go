// Package sockpath reaches Unix sockets in folders of any depth. A socket
// address holds only 108 bytes, so a long one goes through a descriptor.
package sockpath

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Dial connects to the socket at path.
func Dial(path string) (*net.UnixConn, error) {
	return through(path, func(name string) (*net.UnixConn, error) { return net.DialUnix("unix", nil, &net.UnixAddr{Name: name}) })
}

// DialFile is Dial for a program that is too short-lived to warm up package net.
func DialFile(path string) (*os.File, error) {
	return through(path, func(name string) (*os.File, error) { return Connect(unix.AF_UNIX, &unix.SockaddrUnix{Name: name}) })
}

// Connect is DialFile for any address.
func Connect(family int, to unix.Sockaddr) (*os.File, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	// Non-blocking once connected: Go's monitor thread spins beside a blocked read.
	if err := cmp.Or(unix.Connect(fd, to), unix.SetNonblock(fd, true)); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "hutchd"), nil
}

// Listen makes a socket at path. Closing it leaves the name in place.
func Listen(path string) (*net.UnixListener, error) {
	l, err := through(path, func(name string) (*net.UnixListener, error) { return net.ListenUnix("unix", &net.UnixAddr{Name: name}) })
	if err == nil {
		l.SetUnlinkOnClose(false)
	}
	return l, err
}

func through[T any](path string, use func(name string) (*T, error)) (*T, error) {
	if len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return use(path)
	}
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: filepath.Dir(path), Err: err}
	}
	defer unix.Close(dir)
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path)))
}
