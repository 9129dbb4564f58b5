package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/show"
)

func (a *app) profile() *cobra.Command {
	cmd := group("profile", "Manage named agents",
		"A profile is all that an agent is given but its prompt, and the notes that it keeps between\ntasks. Use one with: hutch agent --profile NAME PROMPT")
	var o agentOptions
	set := a.onName("/profiles", "set NAME [flags]", "Make a profile, or replace all of one but its notes", func(name string) error {
		if err := o.settle(a.client.Remote != nil); err != nil {
			return err
		}
		req, err := o.request(nil)
		if err != nil {
			return err
		}
		return a.call(client.Post, client.Named("/profiles", name), req, func(p api.Profile) {
			fmt.Printf("saved %s; use it with: hutch agent --profile %[1]s PROMPT\n", p.ID)
		})
	})
	set.Example = "  hutch profile set docs -w ~/site --instructions 'Fix only the prose.' --read-only src --budget 2"
	o.addFlags(set)
	notes := &cobra.Command{
		Use: "notes NAME [FILE | -]", Short: "Print a profile's notes, or replace them with a file's text", ValidArgsFunction: a.completeName("/profiles"),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 {
				return a.call(client.Get, client.Named("/profiles", args[0]), nil, func(p api.Profile) { fmt.Println(show.Text(p.Notes)) })
			} else if len(args) != 2 {
				return errors.New("write: hutch profile notes NAME, with a file after it to replace them")
			}
			text, err := readText(args[1])
			if err != nil {
				return err
			}
			return a.call(client.Post, client.Named("/profiles", args[0])+"/notes", api.NewMessage{Text: text}, func(p api.Profile) { fmt.Println("replaced the notes of", p.ID) })
		},
	}
	cmd.AddCommand(set,
		a.list("/profiles", "List the profiles", "no profiles yet; make one with: hutch profile set NAME", "NAME\tAGENT\tMODEL\tUSER\tINSTRUCTIONS",
			func(p api.Profile) string {
				return strings.Join([]string{p.ID, cmp.Or(p.Task.Agent.With, "built-in"), show.Line(p.Task.Model), show.Name(p.User), phrase.Clip(show.Line(p.Task.Agent.Instructions), 50)}, "\t")
			}),
		a.onName("/profiles", "show NAME", "Print all that a profile gives", func(name string) error {
			return a.call(client.Get, client.Named("/profiles", name), nil, func(p api.Profile) {
				given, _ := json.MarshalIndent(p.Task, "", "  ") // it came as JSON
				fmt.Printf("%s\n", show.Text(string(given)))
			})
		}),
		notes, a.remover("/profiles", "Delete a profile and its notes"))
	return cmd
}
