package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/phrase"
	"hutch/internal/show"
)

// group makes a command that only holds others.
func group(name, short, long string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Long: long,
		Args: noArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}

// noArgs refuses any argument, and says what the command takes instead.
func noArgs(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.HasSubCommands():
		return fmt.Errorf("%s has no command %s; it has %s", cmd.CommandPath(), show.Name(args[0]), strings.Join(phrase.Each(cmd.Commands(), (*cobra.Command).Name), ", "))
	}
	return fmt.Errorf("%s takes no argument; see %[1]s --help", cmd.CommandPath())
}

// errUsage shows how a command is written.
func errUsage(cmd *cobra.Command) error {
	return errors.New("write: " + cmd.Parent().CommandPath() + " " + cmd.Use)
}

// call makes a request, and prints the answer or what human says of it.
func (a *app) call[T any](method, path string, in any, human func(T)) error {
	out, err := a.client.Call[T](method, path, in)
	if err != nil {
		return err
	}
	return a.print(out, func() { human(out) })
}

// list makes the ls of a collection.
func (a *app) list[T any](collection, short, none, heading string, row func(T) string) *cobra.Command {
	return plain(&cobra.Command{Use: "ls", Aliases: []string{"list"}, Short: short}, func() error {
		return a.call(client.Get, collection, nil, func(all []T) {
			if len(all) == 0 {
				say("%s", none)
				return
			}
			w := table()
			defer w.Flush()
			fmt.Fprintln(w, heading)
			for _, item := range all {
				fmt.Fprintln(w, row(item))
			}
		})
	})
}

type identified struct {
	ID string `json:"id"`
}

// completeName completes a first argument with the names in a collection.
func (a *app) completeName(collection string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		all, _ := a.client.Call[[]identified](client.Get, collection, nil) // none, if the box is down
		return phrase.Each(all, func(item identified) string { return item.ID }), cobra.ShellCompDirectiveNoFileComp
	}
}

// onName makes a command that takes one name of a collection's.
func (a *app) onName(collection, use, short string, do func(name string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, ValidArgsFunction: a.completeName(collection),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errUsage(cmd)
			}
			return do(args[0])
		},
	}
}

// remover makes the rm of a collection.
func (a *app) remover(collection, short string) *cobra.Command {
	return a.onName(collection, "rm NAME", short, func(name string) error {
		return a.call(client.Delete, client.Named(collection, name), nil, func(gone identified) { fmt.Println("removed", gone.ID) })
	})
}
