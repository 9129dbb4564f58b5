package cli

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"hutch/core/api"
	"hutch/internal/show"
)

// stepOutputs keeps each step's stdout among the task's files, where the step's checkpoint takes it along.
const stepOutputs = "/var/tmp/.hutch-steps"

// stragglers is how long a step waits for what its command has left running to close its stdout.
const stragglers = time.Second

func (a *app) step() *cobra.Command {
	cmd := &cobra.Command{
		Use: "step NAME -- COMMAND [ARG...]", Short: "Run a command once, even if the power is cut", Annotations: wraps,
		Long: `Run a command, then put the task's files on disk and log that it has ended.

After a power cut, a task that has used this starts again by itself, with its
files as they were after its last step. A step that had ended is not run again:
it prints its stdout once more and exits with the same status.`,
		Example: "  hutch step build -- make\n  hutch step pay -- hutch call pay \"$(cat invoice.json)\"",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 || cmd.ArgsLenAtDash() != 1 {
				return errors.New("write: hutch step NAME -- COMMAND")
			}
			return a.runStep(args[0], args[1:])
		},
	}
	return cmd
}

func (a *app) runStep(name string, command []string) error {
	step, err := a.request[api.Step]("/step", api.NewStep{Origin: origin(""), Name: name, Command: api.Convert[api.Text](command)})
	if err != nil {
		return err
	}
	path := filepath.Join(stepOutputs, step.ID)
	if !step.Ended.IsZero() {
		say("the step %s has been done", show.Name(name))
		saved, err := os.Open(path)
		if err == nil {
			_, err = io.Copy(os.Stdout, saved)
		}
		return cmp.Or(err, error(exitStatus(step.ExitCode)))
	}
	if err := os.MkdirAll(stepOutputs, 0o700); err != nil {
		return err
	}
	saved, err := os.Create(path)
	if err != nil {
		return err
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = os.Stdin, io.MultiWriter(saved, os.Stdout), os.Stderr, stragglers
	cmd.Env = append(cmd.Environ(), api.StepVariable+"="+step.ID)
	// These come to the whole group. However the command takes one, the step has not ended by itself.
	stopped := make(chan os.Signal, 1)
	signal.Notify(stopped, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	err = cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited && !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitStatus(128 + status.Signal())
	}
	if len(stopped) > 0 {
		return exitStatus(128 + (<-stopped).(syscall.Signal))
	}
	step.ExitCode = cmd.ProcessState.ExitCode()
	if err = saved.Close(); err == nil {
		_, err = a.request[api.Step]("/step/end", step)
	}
	return cmp.Or(err, error(exitStatus(step.ExitCode)))
}
