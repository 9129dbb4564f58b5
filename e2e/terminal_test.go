package e2e

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"hutch/e2e/rig"
)

// terminal is a person at a shell.
type terminal struct {
	*box
	master *os.File

	mu     sync.Mutex
	screen string // what has appeared and not been expected yet
}

// openTerminal starts dash, which unlike bash leaves the terminal's modes as it finds them.
func (b *box) openTerminal() *terminal {
	shell := exec.Command("dash", "-i")
	shell.Dir = b.dir
	shell.Env = append(shell.Environ(), "HUTCH_HOME="+b.Home, "PS1=host> ", "TERM=xterm", "NO_COLOR=")
	master, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 30, Cols: 100})
	must(b.t, err)
	// A copy that Go polls, so that Close interrupts the read below.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	must(b.t, errors.Join(err, unix.SetNonblock(fd, true), master.Close()))
	term := &terminal{box: b, master: os.NewFile(uintptr(fd), "terminal")}
	b.t.Cleanup(func() { term.master.Close(); _ = shell.Process.Kill(); _ = shell.Wait() })
	go io.Copy(term, term.master) //nolint:errcheck // ends with the terminal
	term.expect("host> ")
	return term
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.screen += string(p)
	return len(p), nil
}

func (term *terminal) press(keys string) {
	term.t.Helper()
	_, err := term.master.WriteString(keys)
	must(term.t, err)
}

// expect waits for each text in turn.
func (term *terminal) expect(texts ...string) {
	term.t.Helper()
	for _, text := range texts {
		var screen string
		if !rig.Eventually(func() bool {
			term.mu.Lock()
			defer term.mu.Unlock()
			screen = term.screen
			_, rest, found := strings.Cut(screen, text)
			if found {
				term.screen = rest
			}
			return found
		}) {
			term.t.Fatalf("%q did not appear in %q", text, screen)
		}
	}
}

func (term *terminal) ioctl(use func(fd int) error) {
	raw, err := term.master.SyscallConn()
	must(term.t, err)
	must(term.t, raw.Control(func(fd uintptr) { must(term.t, use(int(fd))) }))
}

func (term *terminal) modes() (modes unix.Termios) {
	term.ioctl(func(fd int) error {
		now, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		modes = *now
		return err
	})
	return modes
}

func TestTerminal(t *testing.T) { useTerminal(t, newBox(t), "") }

func TestTerminalOnAnotherBox(t *testing.T) { useTerminal(t, newFleet(t, 1, "big").box, "--on big ") }

func useTerminal(t *testing.T, b *box, flags string) {
	term := b.openTerminal()
	sane := term.modes()
	backAtShell := func(when string) {
		t.Helper()
		term.expect("host> ")
		equal(t, "the terminal's modes "+when, term.modes(), sane)
	}
	b.write("job", `trap 'stty size' WINCH; tty; stty size; while :; do read -r line && echo "got $line."; done`)

	term.press("hutch run " + flags + "-- bash job\r")
	term.expect("/dev/pts/0", "30 100")
	term.ioctl(func(fd int) error { return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 41, Col: 91}) })
	b.waitFor("the new size", func() bool { term.press("\r"); return strings.Contains(b.hutch("logs", "last"), "41 91") })
	term.press("one\r")
	term.expect("got one.")

	term.press("\x1a") // Ctrl-Z
	term.expect("Stopped")
	backAtShell("after Ctrl-Z")
	term.press("fg\r")
	b.waitFor("raw mode", func() bool { return term.modes() != sane })
	term.press("two\r")
	term.expect("got two.")

	term.press("\x1dd")
	term.expect("goes on")
	backAtShell("after detaching")
	term.press("hutch attach last\r")
	term.expect("got two.")
	term.press("three\r")
	term.expect("got three.")

	term.press("\x03") // Ctrl-C
	backAtShell("after Ctrl-C")
	term.press("echo status $?\r")
	term.expect("status 130", "host> ")

	term.press("hutch run " + flags + "-- sh -c 'echo $((6*7)); exec sleep 76543'\r")
	term.expect("42")
	b.host(`kill -TERM "$(pgrep -f "^hutch run $1-- .*sleep 76543")"`, flags)
	backAtShell("after SIGTERM")

	term.press("hutch run " + flags + "-- sh -c 'echo $((6*8)); exec sleep 600'\r")
	term.expect("48")
	must(t, b.Signal(syscall.SIGTERM))
	term.expect("interrupted")
	backAtShell("after the box shut down")
}

func TestTerminalOnlyWhereTheUserHasOne(t *testing.T) {
	b := newBox(t)
	b.write("which", `for fd in 0 1 2; do test -t $fd && printf T || printf -; done; echo`)
	term := b.openTerminal()
	for _, c := range [][2]string{{"%s", "TTT"}, {"echo | %s", "-TT"}, {"%s 2>/dev/null", "TT-"}, {"%s | cat", "---"}, {"%s & wait", "TTT"}} {
		term.press(strings.Replace(c[0], "%s", "hutch run -- sh which", 1) + "\r")
		term.expect(c[1], "host> ")
	}
}

func TestCtrlCEndsAQueuedTask(t *testing.T) {
	b := newBox(t)
	b.hutch("pause", "--all")
	term := b.openTerminal()
	sane := term.modes()
	term.press("hutch run -- true\r")
	b.waitFor("raw mode", func() bool { return term.modes() != sane })
	term.press("x\x03")
	term.expect("the task was stopped", "host> ")
}

func TestJobControlInsideATask(t *testing.T) {
	b := newBox(t)
	term := b.openTerminal()
	term.press("hutch run -e PS1=task\\>\\  -- dash -i\r")
	term.expect("\ntask> ")
	term.press("sleep 65432\r")
	b.waitFor("the job", func() bool { return isRunning("sleep 65432") })
	term.press("\x1a")
	term.expect("Stopped", "task> ")
	term.press("exec sh -c 'exit 3'\r")
	equal(t, "its status", b.try("wait", "last").status, 3)
}

func TestClosingTheTerminalLeavesTheTask(t *testing.T) {
	b := newBox(t)
	term := b.openTerminal()
	term.press("hutch run -- sh -c 'echo $((6*7)); sleep 54321'\r")
	term.expect("42")
	term.master.Close()
	b.waitFor("the client to go", func() bool { return exec.Command("pgrep", "-f", "^hutch run .*sleep 54321").Run() != nil })
	equal(t, "the task", b.task("last").State, "running")
}

func TestReviewCannotBeDrawnOver(t *testing.T) {
	b := newBox(t)
	b.sh(`printf 'evil\r\033[2Kgood\n' > "$(printf 'na\033[8mme')"`)
	term := b.openTerminal()
	term.press("hutch show last; PAGER='sed s/^/paged:/' hutch diff last\r")
	term.expect(`"na\x1b[8mme"`, "paged:\x1b[32m+"+`evil\r\x1b[2Kgood`)
}
