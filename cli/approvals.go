package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/show"
)

func (a *app) approvals() *cobra.Command {
	var (
		all  bool
		task string
	)
	cmd := &cobra.Command{
		Use: "approvals [ID]", Short: "List what tasks wait for, or show all of one approval",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeName("/approvals"),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 {
				return a.call(client.Get, client.Named("/approvals", args[0]), nil, func(p api.Approval) {
					if fmt.Println(strings.Join(describeApproval(p, 0), "\n")); p.State == api.Undecided {
						fmt.Printf("\n%s\n", howToAnswer(p))
					}
				})
			}
			return a.call(client.Get, fmt.Sprintf("/approvals?all=%t&task=%s", all, url.QueryEscape(task)), nil, printApprovals)
		},
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "also those that are decided, up to 1,000")
	cmd.Flags().StringVar(&task, "task", "", "only those of the task with this `id`")
	_ = cmd.RegisterFlagCompletionFunc("task", a.completeTask) // the flag exists
	return cmd
}

func printApprovals(list []api.Approval) {
	if len(list) == 0 {
		say("nothing is waiting for you")
		return
	}
	w := table()
	fmt.Fprintln(w, "ID\tTASK\tSTATE\tAGE\tASKS YOU TO\tIN THE TASK'S WORDS")
	for _, p := range list {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", p.ID, p.Task, p.State, phrase.Age(p.Created), p.Title, phrase.Clip(show.Line(p.Text.Text), 40))
	}
	w.Flush()
	say("read all of one with: hutch approvals ID")
}

// describeApproval returns lines of at most width columns, if that is given. Each
// line of the task's own words has a bar before it, so none can pass for the core's.
func describeApproval(p api.Approval, width int) []string {
	lines := []string{fmt.Sprintf("Approval %s of task %s: %s", p.ID, p.Task, p.Title)}
	for _, r := range p.Reasons {
		lines = append(lines, "  because "+r.Text)
	}
	quote := func(text string) {
		for line := range strings.SplitSeq(text, "\n") {
			for _, part := range wrap(show.Line(line), cmp.Or(width, 80)-4) {
				lines = append(lines, "  | "+part)
			}
		}
	}
	switch p.About {
	case api.AboutCall:
		if p.Summary != "" {
			lines = append(lines, "As the app "+p.Service+" puts it, with the task's words in quotes:")
			quote(p.Summary)
		}
		if p.Payee != "" {
			lines = append(lines, "The payee, in the task's words:")
			quote(p.Payee)
		}
		lines = append(lines, "The exact input, which the task wrote:")
		quote(indented(p.Text.Text))
	case api.AboutQuestion:
		lines = append(lines, "These are the task's own words. Your answer grants no tool, host or money:")
		quote(p.Text.Text)
		for i, choice := range p.Choices {
			quote(fmt.Sprintf("%d. %s", i+1, show.Line(choice)))
		}
	}
	if !p.Text.Whole() {
		lines = append(lines, fmt.Sprintf("That is the start of %s; read it all with: hutch approvals %s", phrase.Size(int64(p.Text.Bytes)), p.ID))
	}
	if p.State == api.Undecided {
		return append(lines, "It is denied if you have not answered by "+p.Expires.Local().Format(time.DateTime)+".")
	}
	return append(lines, decided(p))
}

// indented spreads JSON over lines, which changes no value, unless it is nested so deep that it would swell.
func indented(text string) string {
	var b bytes.Buffer
	if strings.Count(text, "{")+strings.Count(text, "[") > 100 || json.Indent(&b, []byte(text), "", "  ") != nil {
		return text
	}
	return b.String()
}

// wrap counts two columns for any character that may take them.
func wrap(line string, width int) (parts []string) {
	start, used := 0, 0
	for i, r := range line {
		columns := 1
		if r >= 0x1100 {
			columns = 2
		}
		if used += columns; used > max(width, 10) {
			parts, start, used = append(parts, line[start:i]), i, columns
		}
	}
	return append(parts, line[start:])
}

func decided(p api.Approval) string {
	text := fmt.Sprintf("It was %s", p.State)
	if p.State == api.Expired {
		text = "It expired"
	}
	if p.By != "" {
		text += fmt.Sprintf(" by %s, over %s,", show.Name(p.By), p.From)
	}
	if text += " at " + p.Answered.Local().Format(time.DateTime); p.Answer != "" {
		text += ": " + show.Line(p.Answer)
	}
	return text
}

func howToAnswer(p api.Approval) string {
	approve := "hutch approve " + p.ID
	switch {
	case p.Free:
		approve += " ANSWER"
	case len(p.Choices) > 0:
		approve += " NUMBER"
	case p.Has(api.OverBudget):
		approve += " [--budget DOLLARS]"
	}
	if p.Has(api.OverDaily) {
		approve += " [--daily DOLLARS]"
	}
	return fmt.Sprintf("Answer with: %s, or: hutch deny %s", approve, p.ID)
}

func (a *app) approve() *cobra.Command {
	var answer api.Answer
	cmd := a.answering(&cobra.Command{
		Use: "approve ID [ANSWER]", Short: "Say yes to an approval, or answer its question",
		Long: "Approve one call, once, or one host for the rest of the task. A question takes a choice, its\nnumber, or text. A call that is over a budget can raise that too.",
	}, "/approve", &answer)
	cmd.Flags().StringVar(&answer.Budget, "budget", "", "also make the task's budget this many `dollars`")
	cmd.Flags().StringVar(&answer.Daily, "daily", "", "also make the box's daily budget this many `dollars`")
	return cmd
}

func (a *app) deny() *cobra.Command {
	return a.answering(&cobra.Command{Use: "deny ID [WHY]", Short: "Say no to an approval"}, "/deny", &api.Answer{})
}

func (a *app) answering(cmd *cobra.Command, verb string, answer *api.Answer) *cobra.Command {
	cmd.ValidArgsFunction = a.completeName("/approvals")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] == "" {
			return errors.New("name an approval; hutch approvals lists them")
		}
		answer.Text = strings.Join(args[1:], " ")
		return a.call(client.Post, client.Named("/approvals", args[0])+verb, answer, func(p api.Approval) {
			fmt.Printf("%s %s of task %s: %s\n", p.State, p.ID, p.Task, p.Title)
		})
	}
	return cmd
}
