package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// trace attaches strace to the core, to watch its system calls or to make them
// fail. The function that it returns detaches, and returns the calls seen.
func (b *box) trace(options ...string) (detach func() string) {
	b.t.Helper()
	log := filepath.Join(b.t.TempDir(), "calls")
	cmd := exec.Command("strace", append(options, "-f", "-b", "execve", "-e", "signal=none", "-o", log, "-p", strconv.Itoa(b.PID()))...)
	stderr, err := cmd.StderrPipe()
	must(b.t, err)
	must(b.t, cmd.Start())
	lines := bufio.NewScanner(stderr)
	if !lines.Scan() || !strings.Contains(lines.Text(), "attached") {
		b.t.Fatal("strace did not attach: ", lines.Text())
	}
	go io.Copy(io.Discard, stderr) //nolint:errcheck // ends with strace
	return func() string {
		_ = cmd.Process.Signal(os.Interrupt) // it has gone if the core has
		// It can wait for ever on a process that it has killed.
		defer time.AfterFunc(time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		calls, err := os.ReadFile(log)
		must(b.t, err)
		return string(calls)
	}
}
