// Package supervisor is PID 1 of a task's namespaces.
//
// It enters the task's root, gives up all but the rights to start and signal
// the command, and parks. Then it runs one command and holds its output, its
// clock, its exit status and the proxy's sockets, so that none of them depends
// on the core being up. It runs as another user than the command, which can
// neither see nor signal it.
package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"hutch/internal/bell"
	"hutch/tasks/wire"
)

// Threads is the most threads that a supervisor uses. They count against the
// unit's process cap, so the core adds them to it.
const Threads = 11

// Launch starts the supervisor in new namespaces, leaving it to systemd as the
// unit's main process. Stdin is the socket on which cores will call.
func Launch() error {
	_, err := syscall.ForkExec("/proc/self/exe", []string{"hutch-init", "supervise"}, &syscall.ProcAttr{
		Env:   []string{"GOMAXPROCS=1"},
		Files: []uintptr{0, 1, 2},
		Sys: &syscall.SysProcAttr{
			Setsid: true,
			Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET |
				syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS | syscall.CLONE_NEWCGROUP,
		},
	})
	return err
}

type conn = wire.Conn[wire.Order, wire.Status]

// Run serves one core after another, until a core kills the unit.
func Run() error {
	if os.Getpid() != 1 {
		return errors.New("a supervisor must be PID 1 of its own namespace")
	}
	// Handled, not ignored: the command would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	listener, err := net.FileListener(os.Stdin)
	if err != nil {
		return err
	}
	var s supervisor
	for {
		c, err := listener.(*net.UnixListener).AcceptUnix()
		if err != nil {
			return err
		}
		if err := s.serve(wire.NewConn[wire.Order, wire.Status](c)); err != nil {
			return err
		}
	}
}

type supervisor struct {
	status status
	cell   *cell
	output *output
	job    *job
}

// serve obeys one core until it goes away. A slot that has no command by then
// is of no use to the next core, and ends.
func (s *supervisor) serve(c *conn) error {
	defer c.Close()
	if s.cell == nil {
		if err := s.setup(c); err != nil {
			return errors.Join(err, c.Send(wire.Status{Failure: err.Error()}))
		}
	}
	gone := make(chan struct{})
	defer close(gone)
	go s.report(c, gone)
	for {
		order, files, err := c.Receive()
		switch {
		case err != nil && s.job == nil:
			return fmt.Errorf("the core left this slot unused: %w", err)
		case err != nil:
			s.output.hold(0)
			return nil
		case s.job != nil:
			s.job.obey(order)
		case order.Start != nil:
			s.job = startJob(order.Start, files, s.cell, s.output, &s.status)
		}
	}
}

func (s *supervisor) setup(c *conn) error {
	order, files, err := c.Receive()
	if err != nil {
		return err
	}
	if order.Setup == nil || len(files) != 2+len(order.Setup.Trees) {
		return errors.New("hutch-init and hutchd come from different builds; install both again")
	}
	s.output = newOutput(files[0], order.Setup.Output, &s.status)
	if s.cell, err = enter(order.Setup, files[1], files[2:]); err != nil {
		return err
	}
	reserveThreads()
	if !order.Setup.Hurry {
		rehearse(s.cell)
	}
	return nil
}

// report sends the status now and after each change.
func (s *supervisor) report(c *conn, gone <-chan struct{}) {
	for files := s.cell.handles; ; files = nil {
		changed := s.status.changed.Next()
		if c.Send(s.status.get(), files...) != nil {
			return
		}
		select {
		case <-changed:
		case <-gone:
			return
		}
	}
}

// reserveThreads makes the runtime start now every thread that it may want. Go
// dies when it cannot start one, and a fork bomb leaves no room.
func reserveThreads() {
	const own = 5 // the runtime's monitor, its template, its two for signals, and the caller's
	var locked, done sync.WaitGroup
	locked.Add(Threads - own)
	for range Threads - own {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}

// status is the state that cores are told of.
type status struct {
	mu      sync.Mutex
	now     wire.Status
	changed bell.Bell
}

func (s *status) get() wire.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now
}

func (s *status) update(change func(*wire.Status)) {
	s.mu.Lock()
	change(&s.now)
	s.mu.Unlock()
	s.changed.Ring()
}
