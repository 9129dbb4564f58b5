package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hutch/internal/frames"
	"hutch/internal/limits"
	"hutch/internal/show"
	"hutch/tasks/wire"
)

// clockSlack lets a Clock order that waited out a pause arrive before the
// deadline that passed meanwhile is acted on.
const clockSlack = 100 * time.Millisecond

// job is the command and all that it starts.
type job struct {
	pid     int
	streams *streams
	output  *output
	status  *status

	mu       sync.Mutex
	clock    *time.Timer
	deadline time.Time
}

// startJob runs the command. One that cannot start ends as it would in a shell.
func startJob(start *wire.Start, pipes []*os.File, c *cell, out *output, st *status) *job {
	j := &job{output: out, status: st}
	var err error
	if j.streams, err = openStreams(start, pipes, c.uid, out, st); err == nil {
		j.pid, err = spawn(start, c, j.streams)
		j.streams.closeChildEnds()
	}
	if err != nil {
		go j.finish(j.explain(start.Args[0], err))
		return j
	}
	j.setClock(start.Clock.Left)
	go func() { j.finish(j.reap()) }()
	return j
}

// rehearse runs a shell that does nothing. The real command then finds this
// program's code, and the loader's and libc's paths in the new mounts, at hand.
func rehearse(c *cell) {
	var st status
	start := &wire.Start{Args: []string{"/bin/sh", "-c", ""}, Dir: "/", Clock: wire.Clock{Left: time.Minute}}
	discard, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer discard.Close()
	startJob(start, nil, c, newOutput(discard, 0, &st), &st)
	for changed := st.changed.Next(); st.get().Exit == nil; changed = st.changed.Next() {
		<-changed
	}
}

func (j *job) explain(program string, err error) wire.Exit {
	exit, why := wire.Exit{Code: 126}, err.Error()
	if errors.Is(err, os.ErrNotExist) {
		exit.Code = 127
		why = "command not found; a task sees the system's programs, its workspace, and what --read names"
	}
	if errors.Is(err, errNoInterpreter) {
		exit.Code = 127
	}
	j.output.store(frames.New(frames.Stderr, fmt.Appendf(nil, "hutch: %s: %s\n", show.Name(program), why)))
	return exit
}

// spawn searches PATH as execvp does, with the task's own rights.
func spawn(start *wire.Start, c *cell, s *streams) (pid int, err error) {
	// The command inherits this, so the kernel kills it first when memory runs out.
	if _, err := c.oomScore.WriteString("1000"); err != nil {
		return 0, err
	}
	defer c.oomScore.WriteString("0") //nolint:errcheck // at worst the supervisor is as likely a victim

	attr := &syscall.ProcAttr{Dir: start.Dir, Env: start.Env, Files: s.childFds(), Sys: &syscall.SysProcAttr{
		Credential: &syscall.Credential{Uid: c.uid, Gid: c.uid},
		Setpgid:    true,
	}}
	if s.terminal != nil {
		attr.Sys.Foreground, attr.Sys.Ctty = true, int(attr.Files[1])
	}
	err = os.ErrNotExist
	for _, path := range candidates(start) {
		pid, tried := syscall.ForkExec(path, start.Args, attr)
		if errors.Is(tried, syscall.ENOEXEC) { // a script with no #! line
			pid, tried = syscall.ForkExec("/bin/sh", append([]string{"sh", path}, start.Args[1:]...), attr)
		}
		if tried == nil {
			return pid, nil
		}
		if !errors.Is(tried, os.ErrNotExist) {
			err = tried
		} else if _, absent := os.Stat(inDir(start.Dir, path)); absent == nil {
			err = errNoInterpreter
		}
	}
	return 0, err
}

var errNoInterpreter = errors.New("the interpreter that it names is not in the task; see its #! line, and --read what that needs")

func inDir(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func candidates(start *wire.Start) (paths []string) {
	program := start.Args[0]
	if strings.Contains(program, "/") || program == "" {
		return []string{program}
	}
	for _, variable := range start.Env {
		list, ok := strings.CutPrefix(variable, "PATH=")
		if !ok {
			continue
		}
		for _, dir := range filepath.SplitList(list) {
			// Only absence rules a path out: the task may enter folders that this process cannot.
			path := filepath.Join(inDir(start.Dir, dir), program)
			if _, err := os.Stat(path); !os.IsNotExist(err) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// reap collects orphans until the command ends, then kills and collects the rest.
func (j *job) reap() (exit wire.Exit) {
	for {
		var ws unix.WaitStatus
		pid, err := unix.Wait4(-1, &ws, unix.WUNTRACED|unix.WALL, nil)
		switch {
		case errors.Is(err, unix.ECHILD):
			return exit
		case pid != j.pid:
		case ws.Stopped():
			j.status.update(func(s *wire.Status) { s.Suspensions++ })
		default:
			exit.Code = ws.ExitStatus()
			if ws.Signaled() {
				exit = wire.Exit{Code: 128 + int(ws.Signal()), Signal: int(ws.Signal())}
			}
			signalAll(unix.SIGKILL)
		}
	}
}

func (j *job) finish(exit wire.Exit) {
	exit.At = time.Now().UTC()
	j.mu.Lock()
	if j.clock != nil {
		j.clock.Stop()
	}
	j.mu.Unlock()
	if j.streams != nil {
		j.streams.tty.Close()
	}
	j.output.drain()
	j.status.update(func(s *wire.Status) { s.Exit = &exit })
}

// obey carries out an order as far as it still can; the command may be gone.
func (j *job) obey(o wire.Order) {
	switch {
	case j.pid == 0:
	case o.Input != nil:
		j.streams.input.add(*o.Input)
	case o.Resize != nil:
		j.streams.resize(*o.Resize)
	case o.Clock != nil:
		j.setClock(o.Clock.Left)
	case o.Stop != nil:
		stop(o.Stop.Grace)
	case o.Hold != nil:
		j.output.hold(o.Hold.At)
	case o.Hangup != 0:
		j.output.hangup(o.Hangup)
	case o.Signal != 0:
		_ = unix.Kill(-j.pid, unix.Signal(o.Signal))
	}
}

func (j *job) setClock(left time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.clock != nil {
		j.clock.Stop()
	}
	j.deadline = time.Now().Add(left)
	j.clock = time.AfterFunc(left, func() {
		time.Sleep(clockSlack)
		j.mu.Lock()
		defer j.mu.Unlock()
		if time.Now().After(j.deadline) {
			// A later core may set the clock again, after it has ended the command.
			j.status.update(func(s *wire.Status) { s.TimedOut = s.TimedOut || s.Exit == nil })
			stop(limits.TimeoutGrace)
		}
	})
}

func stop(grace time.Duration) {
	if grace == 0 {
		signalAll(unix.SIGKILL)
		return
	}
	signalAll(unix.SIGTERM)
	signalAll(unix.SIGCONT)
	time.AfterFunc(grace, func() { signalAll(unix.SIGKILL) })
}

// signalAll reaches every other process of this PID namespace, and no more. It
// fails only when there is none.
func signalAll(s unix.Signal) { _ = unix.Kill(-1, s) }
