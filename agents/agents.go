// Package agents is what every agent does inside its task: it takes messages from the
// core, logs its turns as steps, and gives its last word. It has no more rights than
// any other program there.
package agents

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"hutch/agents/history"
	"hutch/client"
	"hutch/core/api"
	"hutch/internal/limits"
	"hutch/internal/show"
)

// Task is the task that an agent runs in.
type Task struct {
	api.Brief
	*history.History
	ID string
	// CutOff says that an earlier run may have made calls which the conversation does not have.
	CutOff bool
	did    []string // since the last step
}

// Work goes on with a conversation until it has a last word on the messages that it has taken.
type Work func(*Task) (api.Ending, string, error)

// Ask makes a request of the core, and waits out any restart of it.
func Ask[Out any](method, path string, in any) (out Out, err error) {
	return client.Client{InTask: true}.Insist[Out](method, path, in)
}

// Open finds where the task's agent stands.
func Open() (t *Task, err error) {
	t = &Task{ID: os.Getenv("HUTCH_TASK")}
	if t.ID == "" {
		return nil, errors.New("this runs inside a task; start one with: hutch agent PROMPT")
	}
	if t.History, err = history.Open(filepath.Join(os.Getenv("HOME"), history.FileName)); err != nil {
		return nil, err
	}
	if t.Brief, err = Ask[api.Brief](client.Post, "/agent/brief", 0); err != nil {
		return nil, err
	}
	if t.Place.With != t.Brief.With && t.Count > 0 {
		return nil, errors.New("one agent cannot go on with another's conversation; fork without --with")
	}
	if t.Place.With = t.Brief.With; t.Task != t.ID { // it is new, or a fork
		t.Task, t.Seen, t.Verdict = t.ID, 0, nil
	}
	t.CutOff = t.Run > 1 && (t.Verdict == nil || t.Verdict.Outcome != api.Answered)
	t.Messages = t.Messages[min(t.Seen, len(t.Messages)):]
	return t, nil
}

// Converse has work deal with every message, and returns how it left the last.
func (t *Task) Converse(work Work) (api.Ending, error) {
	for {
		if t.Verdict == nil || len(t.Messages) > 0 {
			t.Verdict = nil
			ending, answer, err := work(t)
			if err != nil {
				ending, answer = api.Incomplete, err.Error()
			}
			if err := t.rest(api.Conclusion{Outcome: ending, Answer: Elide(answer, limits.Answer), Seen: t.Seen}); err != nil {
				Note("%s", err)
			}
			if ending == api.Answered {
				fmt.Println(show.Text(strings.TrimSpace(answer)))
			}
		}
		over, err := Ask[bool](client.Post, "/agent/conclude", t.Verdict)
		if err == nil && !over {
			_, err = t.HasMail()
		}
		if over || err != nil {
			return t.Verdict.Outcome, err
		}
	}
}

// rest puts a last word on disk with the files, so that no power cut brings the work back.
func (t *Task) rest(verdict api.Conclusion) error {
	if t.Verdict = &verdict; verdict.Outcome == api.Answered {
		t.did = append(t.did, string(verdict.Outcome))
		return t.Step()
	}
	// What comes next is a reply, and the agent may have been stopped in the middle of a call.
	t.CutOff = true
	return t.Add(history.Entry{})
}

// HasMail reports whether a message waits.
func (t *Task) HasMail() (bool, error) {
	brief, err := Ask[api.Brief](client.Post, "/agent/brief", t.Seen)
	t.Messages = brief.Messages
	return len(t.Messages) > 0, err
}

// TakeMail returns the messages that wait, as words for the model.
func (t *Task) TakeMail() string {
	var parts []string
	if t.Afresh && t.Seen == 0 {
		parts = append(parts, "Your owner has kept or undone your changes since, and the files are now as they have them.")
	}
	for _, m := range t.Messages {
		if m.ByTask && t.Seen > 0 {
			m.Text.Text = fmt.Sprintf("This is from the agent %s, not from your owner:\n%s", m.From, m.Text.Text)
		}
		parts, t.Seen = append(parts, m.Text.Text), t.Seen+1
	}
	t.Messages = nil
	return strings.Join(parts, "\n\n")
}

// Earlier tells the model of the calls that it may have forgotten, once they have results.
func (t *Task) Earlier() (string, error) {
	calls, err := Ask[[]api.EarlierCall](client.Post, "/agent/earlier", struct{}{})
	if t.CutOff = false; len(calls) == 0 {
		return "", err
	}
	var text strings.Builder
	text.WriteString("Before you were interrupted, you made these calls. Each has had its effect, so do not repeat it.\n")
	for _, c := range calls {
		fmt.Fprintf(&text, "- %s %s %s: %s\n", c.Tool, Elide(c.Input, 2000), map[bool]string{false: "gave", true: "failed"}[c.Result.Failed], Elide(c.Result.Text, 4000))
	}
	return text.String() + "\n", nil
}

// Begin starts a step. Once it has ended, the core takes all calls from before its start as known to the model.
func (t *Task) Begin() (api.Step, error) {
	return Ask[api.Step](client.Post, "/step", api.NewStep{Key: rand.Text(), Name: fmt.Sprint("turn ", t.Turns+1)})
}

// Doing shows an action, and adds it to the name of the step.
func (t *Task) Doing(action string) {
	Note("> %s", action)
	t.did = append(t.did, action)
}

// End ends a step with a checkpoint.
func (t *Task) End(step api.Step) error {
	t.Turns++
	if err := t.Add(history.Entry{}); err != nil {
		return err
	}
	step.Name, t.did = step.Name+": "+Gist(cmp.Or(strings.Join(t.did, "; "), "planned")), nil
	_, err := Ask[api.Step](client.Post, "/step/end", step)
	return err
}

// Step logs a turn whose calls are all in the history.
func (t *Task) Step() error {
	step, err := t.Begin()
	if err != nil {
		return err
	}
	return t.End(step)
}
