package cli

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"hutch/core/api"
)

// patience is how long a signal waits for a task that is just being made, so
// that it reaches the task rather than leave it running unseen.
const patience = 300 * time.Millisecond

// catchSignals passes signals on from now on.
func (s *session) catchSignals() {
	caught := []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGCONT,
	}
	if s.onTerminal {
		caught = append(caught, syscall.SIGWINCH)
	}
	if s.keyboard == nil {
		caught = append(caught, syscall.SIGTSTP)
	}
	// Those that are ignored, as under nohup or in a script's background, stay so.
	signal.Notify(s.signals, slices.DeleteFunc(caught, signal.Ignored)...)
	// A write to a closed pipe then fails, and so does a read in the background.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGTTIN)
	s.hadTerminal = hasControllingTerminal()
	go func() {
		for received := range s.signals {
			s.forward(received.(syscall.Signal))
		}
	}()
}

func endsAProgram(sig syscall.Signal) bool {
	return sig != syscall.SIGCONT && sig != syscall.SIGWINCH && sig != syscall.SIGTSTP
}

func (s *session) forward(sig syscall.Signal) {
	select {
	case <-s.joined:
	case <-time.After(patience):
		if endsAProgram(sig) {
			s.leave(exitStatus(128 + sig)) // the core gives up on a request whose caller has gone
		}
		return
	}
	switch {
	case sig == syscall.SIGWINCH:
		s.resize()
	case sig == syscall.SIGHUP && s.lostTerminal():
		s.leave(errDetached) // a task outlives a closed window or a dropped login
	case sig == syscall.SIGCONT && s.keyboard != nil:
		s.keyboard.take()
		select {
		case s.continued <- struct{}{}:
		default:
		}
	default:
		if sig == syscall.SIGINT {
			s.interrupted.Store(true)
		}
		if err := s.control(api.Control{Signal: int(sig)}); err != nil && endsAProgram(sig) {
			s.leave(fmt.Errorf("task %s did not get the signal: %w", s.id, err))
		}
		if sig == syscall.SIGTSTP {
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
		}
	}
}

// passOnInterrupt dies of the user's interrupt if the command did. Only that
// makes a shell give up the script or the loop that it is running.
func (s *session) passOnInterrupt(status int) {
	if status != 128+int(syscall.SIGINT) || !s.interrupted.Load() {
		return
	}
	target := os.Getpid()
	if s.keyboard != nil { // the terminal was raw, so the rest of this job has not heard
		target = 0
	}
	signal.Reset(syscall.SIGINT)
	_ = syscall.Kill(target, syscall.SIGINT) // a process may always signal itself
	time.Sleep(patience)
}

func (s *session) resize() {
	_ = s.control(api.Control{Resize: new(terminalSize())}) // without a core, the output's reader says so
}

// suspendWithTask hands the terminal back to the user's shell after Ctrl-Z has
// stopped the command, and starts the command again when the shell says so.
func (s *session) suspendWithTask() {
	if s.keyboard == nil {
		return
	}
	s.keyboard.giveBack(false)
	select {
	case <-s.continued:
	default:
	}
	_ = syscall.Kill(0, syscall.SIGTSTP) // to this job, as the terminal would have
	select {
	case <-s.continued:
	case <-time.After(patience): // no shell manages this job, so it was not stopped
	}
	s.keyboard.take()
	_ = s.control(api.Control{Resize: new(terminalSize()), Signal: int(syscall.SIGCONT)}) // as in resize
}
