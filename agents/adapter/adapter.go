// Package adapter runs other makers' agents without a terminal: it points one at the
// gateway and the task's tools, and makes steps of the events that it prints.
package adapter

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"hutch/agents"
	"hutch/core/api"
)

const (
	// settle is how long a program gets to put a call's result in its own records. Only
	// a step that began so long ago may end, and so mark the calls before it as known.
	settle = time.Second
	// patience is how long a program is told to wait for a tool or the model, and so for the owner.
	patience = 7 * 24 * time.Hour
	// grace is how long it has to stop when it is interrupted.
	grace = 5 * time.Second
)

// launch is how to start a program, which reads its prompt from stdin.
type launch struct {
	args, env []string
	files     map[string]any // by path below the home: text, or else JSON
	sealed    string         // a folder there that it must find empty and read-only
}

// event is what one line of a program's output says.
type event struct {
	thread, said, failure string
	action                string // that it has begun, or done
	acted                 bool
}

type adapter struct {
	launch func(t *agents.Task, standing string) launch
	read   func(line gjson.Result) event
}

var adapters = map[string]adapter{
	"claude": {launchClaude, readClaude}, "codex": {launchCodex, readCodex}, "opencode": {launchOpencode, readOpencode}, "pi": {launchPi, readPi},
}

// Work is an agents.Work. A message that comes in interrupts the program, which then resumes with it.
func Work(t *agents.Task) (_ api.Ending, _ string, err error) {
	for {
		prompt := ""
		if t.CutOff {
			if prompt, err = t.Earlier(); err != nil {
				return "", "", err
			}
		}
		r := &run{Task: t, adapter: adapters[t.Brief.With]}
		if err := r.toEnd(prompt + cmp.Or(t.TakeMail(), "You were interrupted, and the files are as they were after your last step. Go on with the job.")); err != nil {
			return "", "", err
		}
		switch {
		case r.interrupted:
			t.CutOff = true
		case strings.Contains(r.failure, api.AskedForMore):
			return api.Incomplete, r.failure, nil
		case r.failure != "":
			return api.ModelFailed, r.failure, nil
		case r.exit != nil || r.said == "":
			return "", "", fmt.Errorf("%s ended without an answer (%w)", t.Brief.With, cmp.Or(r.exit, errors.New("exit status 0")))
		default:
			return api.Answered, r.said, nil
		}
	}
}

// run is one start of a program.
type run struct {
	*agents.Task
	adapter
	said, failure string
	exit          error
	interrupted   bool
}

func (r *run) start(prompt string) (*exec.Cmd, <-chan event, error) {
	l := r.launch(r.Task, "You work unattended, in a sandbox. To ask your owner something, use the tool ask_owner."+r.Standing())
	for name, content := range l.files {
		text, isText := content.(string)
		data := []byte(text)
		if !isText {
			data, _ = json.Marshal(content) // it is plain data
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(inHome(name)), 0o700), os.WriteFile(inHome(name), data, 0o600)); err != nil {
			return nil, nil, err
		}
	}
	if err := os.MkdirAll(inHome(l.sealed), 0o500); err != nil {
		return nil, nil, err
	}
	argv := append(api.Convert[string](r.Program), l.args...)
	if len(r.Program) == 0 {
		argv = append([]string{r.Brief.With}, argv...)
	}
	out, in := io.Pipe()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = strings.NewReader(prompt), in, os.Stderr, append(os.Environ(), l.env...)
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	if err := cmd.Start(); err != nil {
		return nil, nil, fmt.Errorf("%w; install a copy that works in a task with: hutch agent --with %s --install", err, r.Brief.With)
	}
	events := make(chan event, 256)
	go func() { r.exit = cmd.Wait(); in.Close() }()
	go func() {
		defer close(events)
		for lines := bufio.NewReader(out); ; {
			line, err := lines.ReadString('\n')
			if events <- r.read(gjson.Parse(line)); err != nil {
				return
			}
		}
	}()
	return cmd, events, nil
}

func inHome(name string) string { return filepath.Join(os.Getenv("HOME"), name) }

func (r *run) toEnd(prompt string) error {
	cmd, events, err := r.start(prompt)
	if err != nil {
		return err
	}
	signal := func(sig syscall.Signal) { _ = syscall.Kill(-cmd.Process.Pid, sig) } // it may have gone
	defer signal(syscall.SIGKILL)
	step, err := r.Begin()
	var due, overdue <-chan time.Time
	for began := time.Now(); err == nil; {
		select {
		case e, more := <-events:
			if !more {
				return nil
			}
			if r.take(e); e.acted && !r.interrupted {
				due = time.After(time.Until(began.Add(settle)))
			}
		case <-due:
			if err = r.End(step); err == nil {
				step, err = r.Begin()
			}
			if began = time.Now(); err == nil {
				r.interrupted, err = r.HasMail()
			}
			if r.interrupted {
				signal(syscall.SIGINT)
				overdue = time.After(grace)
			}
		case <-overdue:
			signal(syscall.SIGKILL)
		}
	}
	return err
}

func (r *run) take(e event) {
	if r.Thread = cmp.Or(e.thread, r.Thread); e.said != "" || e.action != "" {
		agents.Note("%s", r.said) // which was not its last word after all
		r.said, r.failure = e.said, ""
	}
	if r.failure = cmp.Or(e.failure, r.failure); e.action != "" {
		r.Doing(e.action)
	}
}

// object is a part of a program's settings.
type object = map[string]any

func resuming(t *agents.Task, words ...string) []string {
	if t.Thread == "" {
		return nil
	}
	return append(words, t.Thread)
}

// texts joins the text blocks of a message.
func texts(content gjson.Result) string {
	var parts []string
	for _, text := range content.Get(`#(type=="text")#.text`).Array() {
		parts = append(parts, text.Str)
	}
	return strings.Join(parts, "\n")
}
