// Package kernel wraps the namespace and mount calls that the other packages
// under tasks share. Mounts are handled as descriptors, and none of them is
// ever attached to the host's mount table.
package kernel

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// The main thread stands for the process in /proc/self and cannot be discarded,
// so OnThread must never land on it.
func init() { runtime.LockOSThread() }

// OnThread runs do on a thread that ends with it, so that do may change the
// thread's namespaces, root and working directory.
func OnThread(do func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			done <- os.NewSyscallError("unshare", err)
			return
		}
		done <- do()
	}()
	return <-done
}

// In runs do in the namespace ns, of any kind.
func In(ns *os.File, do func() error) error {
	return OnThread(func() error {
		if err := Enter(ns); err != nil {
			return err
		}
		return do()
	})
}

// Enter moves a thread of OnThread to the namespace ns.
func Enter(ns *os.File) error {
	raw, err := ns.SyscallConn() // which keeps a close meanwhile from handing its number to another file
	if err != nil {
		return err
	}
	var entered error
	err = raw.Control(func(fd uintptr) { entered = os.NewSyscallError("setns", unix.Setns(int(fd), 0)) })
	return errors.Join(err, entered)
}
