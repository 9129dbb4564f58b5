package toolkit

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"hutch/internal/limits"
)

// stragglers is how long a script's output is waited for once it has exited.
const stragglers = 100 * time.Millisecond

type shellInput struct {
	Command string
	Timeout uint32
}

func shell(in shellInput) (string, error) {
	limit := time.Duration(cmp.Or(in.Timeout, 600)) * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	// The pipe is drained for good, so that a server left in the background can go on writing.
	r, w, err := os.Pipe()
	if err != nil {
		return "", err
	}
	out, drained := &ends{}, make(chan struct{})
	go func() {
		_, _ = io.Copy(out, r) // a pipe only ends
		r.Close()
		close(drained)
	}()
	cmd := exec.CommandContext(ctx, "bash", "-c", in.Command)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = w, w, &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err = cmd.Run()
	w.Close()
	select {
	case <-drained:
	case <-time.After(stragglers):
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("it was killed after %s; pass a longer timeout, or run it in the background", limit)
	}
	return out.String(), err
}

// ends keeps the start and the end of what is written to it.
type ends struct {
	mu         sync.Mutex
	head, tail []byte
	dropped    int
}

func (e *ends) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	n := min(len(p), limits.ToolOutput/2-len(e.head))
	e.head, e.tail = append(e.head, p[:n]...), append(e.tail, p[n:]...)
	if over := len(e.tail) - limits.ToolOutput/2; over > 0 {
		e.tail, e.dropped = e.tail[over:], e.dropped+over
	}
	return len(p), nil
}

func (e *ends) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.dropped == 0 {
		return string(e.head) + string(e.tail)
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", e.head, e.dropped, e.tail)
}
