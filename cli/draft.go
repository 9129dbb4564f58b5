package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/show"
)

func (a *app) draft() *cobra.Command {
	cmd := group("draft", "Manage the backlog", "Pass --draft to hutch agent or hutch run to save a task for later. Its profile and its\nworkspace are read when it starts.")
	var how api.Start
	start := a.onName("/drafts", "start ID", "Start a draft, as a task with the same id", func(id string) error {
		return a.call(client.Post, client.Named("/drafts", id)+"/start", how, func(t api.Task) { fmt.Println(t.ID) })
	})
	start.Flags().StringVar(&how.Profile, "profile", "", "the `name` of a profile, in place of its own")
	remove := a.remover("/drafts", "Delete a draft")
	remove.Use = "rm ID"
	cmd.AddCommand(a.list("/drafts", "List the drafts, oldest first", "no drafts; save one with: hutch agent --draft PROMPT", "ID\tAGE\tPROFILE\tWORKSPACE\tJOB",
		func(d api.Draft) string {
			return strings.Join([]string{d.ID, phrase.Age(d.Saved), d.Profile, show.Name(d.Workspace), phrase.Clip(show.Command(d.Command), 60)}, "\t")
		}), start, remove)
	return cmd
}
