package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/term"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/show"
)

// A task can print anything, a prompt like Hutch's included. So an answer is taken only
// after keys that the task never gets, while its output is held back.

// plainTerminal undoes what a task could have done to hide or change text: an unfinished
// sequence, its colours, palette, character set and margins, and a frozen display.
const plainTerminal = "\x18\x1b\\\x1b[?2026l\x1b[0m\x1b]104\a\x1b]110\a\x1b]111\a\x1b(B\x0f\x1b[4l\x1b[?69l\x1b[?6l\x1b7\x1b[r\x1b8\x1b[?7h\x1b[?25h\r\n\x1b[J"

// announce says that the task waits for its owner.
func (s *session) announce(p api.Approval) {
	how, end := howToAnswer(p), ""
	if s.keyboard != nil {
		how, end = "Press Ctrl-] and then a to read it and answer", "\r"
	}
	words := ""
	if p.Text.Text != "" {
		words = fmt.Sprintf(" (in its words: %s)", phrase.Clip(show.Line(p.Text.Text), 200))
	}
	s.screen.Lock()
	defer s.screen.Unlock()
	say("%s asks you to: %s%s%s\n  %s%[4]s", map[bool]string{true: "the task", false: "its child " + p.Task}[p.Task == s.id], p.Title, words, end, how)
}

// prompt takes the owner through the task's pending approvals.
func (s *session) prompt() {
	s.screen.Lock()
	defer s.screen.Unlock()
	defer s.control(api.Control{Signal: int(syscall.SIGWINCH)}) //nolint:errcheck // it only has a full-screen program draw itself again
	screen := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stdout}, "")
	fmt.Print(plainTerminal)
	pending, err := s.client.Call[[]api.Approval](client.Get, "/approvals?task="+s.id, nil)
	if err == nil && len(pending) == 0 {
		fmt.Fprintln(screen, "hutch: nothing is waiting for you; any prompt that you saw was the task's own text")
	}
	for i := len(pending) - 1; i >= 0 && err == nil; i-- {
		err = s.promptFor(screen, pending[i].ID)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		fmt.Fprintln(screen, "hutch:", show.Text(err.Error()))
	}
}

func (s *session) promptFor(screen *term.Terminal, id string) error {
	p, err := s.client.Call[api.Approval](client.Get, "/approvals/"+id, nil)
	if err != nil || p.State != api.Undecided {
		return err
	}
	size := terminalSize()
	width, page := int(cmp.Or(size.Cols, 80)), max(int(cmp.Or(size.Rows, 24))-6, 4)
	_ = screen.SetSize(width, page) // it fails only as a write does
	read := func(prompt string) (string, error) {
		screen.SetPrompt(prompt)
		line, err := screen.ReadLine()
		if errors.Is(err, term.ErrPasteIndicator) {
			err = nil
		}
		return strings.TrimSpace(line), err
	}
	for i, line := range describeApproval(p, width) {
		if i > 0 && i%page == 0 {
			if _, err := read("hutch: Enter shows more; Ctrl-C leaves it for later "); err != nil {
				return err
			}
		}
		fmt.Fprintln(screen, line)
	}
	for {
		typed, err := read("hutch: " + question(p))
		if err != nil || typed == "" {
			return err
		}
		verb, answer, understood := readAnswer(p, typed)
		if !understood {
			continue
		}
		now, err := s.client.Call[api.Approval](client.Post, "/approvals/"+id+verb, answer)
		if err == nil {
			fmt.Fprintln(screen, "hutch:", now.State)
			return nil
		}
		fmt.Fprintln(screen, "hutch:", show.Text(err.Error()))
		if now, err = s.client.Call[api.Approval](client.Get, "/approvals/"+id, nil); err != nil || now.State != api.Undecided {
			return err
		}
	}
}

func question(p api.Approval) string {
	switch {
	case p.Free:
		return "your answer, or Enter for later: "
	case len(p.Choices) > 0:
		return "a number, no, or Enter for later: "
	case p.Has(api.OverBudget):
		return "yes for this once, a new budget such as $5, no, or Enter for later: "
	}
	return "yes, no, or Enter for later: "
}

func readAnswer(p api.Approval, typed string) (verb string, answer api.Answer, understood bool) {
	answer.Digest = p.Digest
	switch word := strings.ToLower(typed); {
	case !p.Free && (word == "n" || word == "no"):
		return "/deny", answer, true
	case p.Free || len(p.Choices) > 0:
		answer.Text = typed
	case p.Has(api.OverBudget) && strings.HasPrefix(word, "$"):
		answer.Budget = typed
	case word != "y" && word != "yes":
		return "", answer, false
	}
	return "/approve", answer, true
}
