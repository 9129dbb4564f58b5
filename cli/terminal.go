package cli

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"hutch/core/api"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func hasStdin() bool {
	var st unix.Stat_t
	return unix.Fstat(0, &st) == nil && (st.Mode&unix.S_IFMT != unix.S_IFCHR || st.Rdev != unix.Mkdev(1, 3)) // /dev/null
}

// sameFile reports whether two streams go to one place, as after 2>&1, where their order matters.
func sameFile(a, b *os.File) bool {
	var stA, stB unix.Stat_t
	return unix.Fstat(int(a.Fd()), &stA) == nil && unix.Fstat(int(b.Fd()), &stB) == nil &&
		stA.Dev == stB.Dev && stA.Ino == stB.Ino && stA.Mode&unix.S_IFMT != unix.S_IFCHR
}

// ownTerminal says which of this process's streams a command should find on a terminal.
func ownTerminal() *api.Terminal {
	if !isTerminal(os.Stdout) {
		return nil
	}
	return &api.Terminal{Stdin: isTerminal(os.Stdin), Stderr: isTerminal(os.Stderr), Size: terminalSize()}
}

func terminalSize() api.Size {
	if size, err := unix.IoctlGetWinsize(1, unix.TIOCGWINSZ); err == nil {
		return api.Size{Rows: size.Row, Cols: size.Col}
	}
	return api.Size{Rows: 24, Cols: 80}
}

// inBackground reports whether stdin is a terminal that another job has now.
func inBackground() bool {
	owner, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	return err == nil && owner != unix.Getpgrp()
}

// hasControllingTerminal turns false when the terminal is closed.
func hasControllingTerminal() bool {
	fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	return err == nil && unix.Close(fd) == nil
}

// keyboard is the user's terminal while a task's own does the echoing and the
// line editing. A nil one does nothing.
type keyboard struct {
	mu     sync.Mutex
	saved  *term.State
	closed bool
}

// take puts the terminal in raw mode, if it is this job's.
func (k *keyboard) take() {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed || inBackground() {
		return
	}
	if before, err := term.MakeRaw(0); err == nil && k.saved == nil {
		k.saved = before
	}
}

// giveBack restores the terminal, for now or for good.
func (k *keyboard) giveBack(forGood bool) {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.saved != nil && !inBackground() {
		_ = term.Restore(0, k.saved) // fails only if the terminal is gone
	}
	k.saved, k.closed = nil, k.closed || forGood
}
