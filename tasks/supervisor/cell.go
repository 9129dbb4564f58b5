package supervisor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"hutch/tasks/kernel"
	"hutch/tasks/wire"
)

// cell is the inside of a slot, with its walls up.
type cell struct {
	uid      uint32
	oomScore *os.File
	handles  []*os.File // for the core; see wire.Status
}

// enter makes root the root of this mount namespace, furnishes it, and locks
// the process down.
func enter(setup *wire.Setup, root *os.File, trees []*os.File) (*cell, error) {
	c := &cell{uid: setup.UID}
	steps := []struct {
		what string
		do   func() error
	}{
		{"enter the root", func() error { return pivot(root, setup.Trees, trees) }},
		{"make /dev", makeDev},
		{"mask /proc", maskProc},
		{"set the host name", func() error { return unix.Sethostname([]byte("hutch")) }},
		{"bring up loopback", loopbackUp},
		{"open the namespaces", c.openHandles},
		{"open the proxy's ports", c.openProxy},
		{"drop privileges", dropPrivileges},
		{"load the syscall filter", func() error { return loadFilter(setup.Filter) }},
	}
	for _, step := range steps {
		if err := step.do(); err != nil {
			return nil, fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return c, nil
}

const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

func pivot(root *os.File, points []string, trees []*os.File) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	defer root.Close()
	return kernel.Pivot(root, func() error {
		for i, tree := range trees {
			if err := errors.Join(kernel.Attach(tree, "."+points[i]), tree.Close()); err != nil {
				return err
			}
		}
		return unix.Mount("proc", "proc", "proc", inert, "hidepid=invisible")
	})
}

func makeDev() error {
	defer unix.Umask(unix.Umask(0))
	if err := unix.Mount("dev", "/dev", "tmpfs", unix.MS_NOSUID|unix.MS_NOEXEC, "mode=755,size=64k"); err != nil {
		return err
	}
	for name, n := range map[string][2]uint32{
		"null": {1, 3}, "zero": {1, 5}, "full": {1, 7}, "random": {1, 8}, "urandom": {1, 9}, "tty": {5, 0},
	} {
		if err := unix.Mknod("/dev/"+name, unix.S_IFCHR|0o666, int(unix.Mkdev(n[0], n[1]))); err != nil {
			return err
		}
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	} {
		if err := os.Symlink(target, "/dev/"+name); err != nil {
			return err
		}
	}
	for _, m := range []struct {
		at, kind, options string
		flags             uintptr
	}{
		// Pseudo-terminals come from a supply that the whole machine shares.
		{"/dev/pts", "devpts", "newinstance,ptmxmode=666,mode=600,max=64", unix.MS_NOSUID | unix.MS_NOEXEC},
		{"/dev/shm", "tmpfs", "mode=1777", unix.MS_NOSUID | unix.MS_NODEV},
	} {
		if err := os.Mkdir(m.at, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(m.kind, m.at, m.kind, m.flags, m.options); err != nil {
			return err
		}
	}
	return nil
}

// maskProc blanks the world-readable files that tell of the host's secrets,
// keys and keystrokes.
func maskProc() error {
	for _, name := range []string{"cmdline", "keys", "key-users", "interrupts", "sched_debug"} {
		if err := unix.Mount("/dev/null", "/proc/"+name, "", unix.MS_BIND, ""); err != nil && !os.IsNotExist(err) {
			return err
		}
	}
	return nil
}

func (c *cell) openHandles() (err error) {
	if c.oomScore, err = os.OpenFile("/proc/self/oom_score_adj", os.O_WRONLY, 0); err != nil {
		return err
	}
	for _, ns := range []string{"mnt", "net"} {
		f, err := os.Open("/proc/self/ns/" + ns)
		if err != nil {
			return err
		}
		c.handles = append(c.handles, f)
	}
	return nil
}

// dropPrivileges leaves every thread only what it takes to start the command
// as its user and to signal it. The command gets none of that.
func dropPrivileges() error {
	// The command is forked from the calling goroutine, so it stays on the one
	// thread whose bounding set is emptied.
	runtime.LockOSThread()
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) {
			break // past the kernel's last
		}
		if err != nil {
			return err
		}
	}
	if err := unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return err
	}
	const kept = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_KILL | 1<<unix.CAP_CHOWN
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0)
	if errno != 0 {
		return errno
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

// loadFilter puts the filter, and with it no_new_privs, on every thread.
func loadFilter(program []byte) error {
	prog := unix.SockFprog{
		Len:    uint16(len(program) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(unsafe.SliceData(program))),
	}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_TSYNC|unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH, uintptr(unsafe.Pointer(&prog)))
	if errno != 0 {
		return errno
	}
	return nil
}
