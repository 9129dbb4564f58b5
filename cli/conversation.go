package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/show"
)

func (a *app) conversation() *cobra.Command {
	return a.onTask(&cobra.Command{Use: "conversation ID", Short: "Print all that an agent was told, and answered"}, func(ref string) error {
		return a.call(client.Get, client.Task(ref, "/conversation"), nil, func(messages []api.Message) {
			if len(messages) == 0 {
				say("that task is a command, not an agent; hutch logs prints its output")
			}
			quoted := func(text string) string {
				return "  | " + strings.ReplaceAll(show.Text(strings.TrimSpace(text)), "\n", "\n  | ")
			}
			for _, m := range messages {
				fmt.Printf("%s:\n%s\nThe agent: %s\n", speaker(m), quoted(m.Text.Text), ending(m))
				if m.Answer.Text != "" {
					fmt.Println(quoted(m.Answer.Text))
				}
			}
		})
	})
}

func speaker(m api.Message) string {
	if m.ByTask {
		return "Task " + m.From
	}
	return show.Name(m.From)
}

func ending(m api.Message) string {
	if m.Outcome == "" {
		return "not answered yet"
	}
	return strings.ReplaceAll(string(m.Outcome), "_", " ")
}

// verdict says what the core has found of a task's work, as against what its agent claims.
func verdict(t api.Task) []string {
	switch e := t.Evidence; {
	case e == nil:
		return nil
	case e.Verified:
		return []string{"verified: " + show.Line(phrase.Clip(string(t.Check), 60)) + " passed on its result"}
	case e.Task == "":
		return []string{"not verified: " + show.Line(e.Problem)}
	default:
		return []string{fmt.Sprintf("not verified: %s; see why with: hutch logs %s", show.Line(e.Problem), e.Task)}
	}
}

// describeAgent gives hutch show its rows on models, conversations, checks and children.
func describeAgent(t api.Task, row func(label string, lines ...string)) {
	for _, field := range [][2]string{{"Profile", t.Profile}, {"Child of", t.Parent}, {"Checks", t.Checks}} {
		row(field[0], strings.Fields(field[1])...)
	}
	if t.Model != "" {
		row("Model", fmt.Sprintf("%s: %s, %s", show.Name(t.Model), show.Count(t.Tokens.Requests, "request"), phrase.Tokens(t.Tokens)))
	}
	row("Conversation", phrase.Each(t.Conversation, func(m api.Message) string {
		return fmt.Sprintf("%s: %s (%s)", speaker(m), phrase.Clip(show.Line(m.Text.Text), 60), ending(m))
	})...)
	if evidence := verdict(t); evidence != nil {
		row("Evidence", evidence...)
	} else if t.Agent != nil && t.Check == "" {
		row("Evidence", "none, only the agent's word; --check COMMAND gets some")
	}
	row("Children", phrase.Each(t.Children, func(c api.Child) string { return fmt.Sprintf("%s, %s", c.ID, c.Share) })...)
	row("Peers", t.Peers...)
	row("Read-only", phrase.Each(t.Blocks.ReadOnly, show.Name)...)
	row("Blocked", slices.Concat(phrase.Each(t.Blocks.Hide, show.Name), t.Blocks.Hosts, phrase.Each(t.Blocks.Tools, show.Name))...)
}
