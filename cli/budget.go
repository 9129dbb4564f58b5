package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
)

func (a *app) budget() *cobra.Command {
	var req api.NewBudget
	cmd := &cobra.Command{
		Use: "budget [ID DOLLARS]", Short: "Show or change the box's budgets, or a task's", ValidArgsFunction: a.completeTask,
		Example: "  hutch budget --daily 50 --ask-over 2.50\n  hutch budget last 5",
		RunE: func(_ *cobra.Command, args []string) error {
			method, in := client.Post, any(req)
			switch {
			case len(args) == 2 && req == api.NewBudget{}:
				return a.call(client.Post, client.Task(args[0], "/budget"), api.TaskBudget{Budget: args[1]}, func(t api.Task) {
					fmt.Printf("task %s has spent %s of %s\n", t.ID, t.Spent, t.Caps.Budget)
				})
			case len(args) > 0:
				return errors.New("write: hutch budget ID DOLLARS, or: hutch budget --daily DOLLARS")
			case req == api.NewBudget{}:
				method, in = client.Get, nil
			}
			return a.call(method, "/budget", in, func(b api.Budget) {
				fmt.Printf("today, the box has spent %s of %s; a call of over %s needs approval\n", b.Spent, b.Daily, b.AskOver)
			})
		},
	}
	cmd.Flags().StringVar(&req.Daily, "daily", "", "the `dollars` that all tasks together may spend in a day")
	cmd.Flags().StringVar(&req.AskOver, "ask-over", "", "a call of over this many `dollars` needs approval")
	return cmd
}
