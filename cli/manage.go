package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
)

func printState(t api.Task) {
	fmt.Printf("task %s is %s\n", t.ID, t.State)
	if t.State == api.Interrupted {
		summarise(t)
	}
	if t.State.Live() && t.Stdin && t.Terminal == nil {
		say("its stdin is open; if it reads that, feed it with: hutch attach %s", t.ID)
	}
}

func (a *app) stop() *cobra.Command {
	return a.onTasks(&cobra.Command{
		Use: "stop ID...", Short: "End a task",
		Long: "End a task: SIGTERM, then SIGKILL after five seconds. Its changes stay, to keep or undo.",
	}, a.act(client.Post, "/stop", printState))
}

func (a *app) pause() *cobra.Command {
	return a.oneOrAll(&cobra.Command{
		Use: "pause {ID... | --all}", Short: "Freeze a task, or the whole box",
		Long: "Freeze a task. Its time cap stops counting. With --all, new tasks wait too, until hutch resume --all.",
	}, "/pause", nil, "every task is frozen, and new ones will wait; undo that with: hutch resume --all")
}

func (a *app) resume() *cobra.Command {
	var req api.Resume
	cmd := a.oneOrAll(&cobra.Command{
		Use: "resume {ID... | --all}", Short: "Thaw a paused task, or run an interrupted one again",
		Long: "Thaw a paused task. An interrupted one runs its command again, on the files as it left them.",
	}, "/resume", &req, "the box runs again")
	cmd.Flags().StringVar(&req.On, "on", "", "the `box` to run an interrupted task on from now on: a worker's name, any, or here")
	return cmd
}

func (a *app) oneOrAll(cmd *cobra.Command, path string, in any, done string) *cobra.Command {
	all := cmd.Flags().Bool("all", false, "the whole box")
	each := a.onTasks(cmd, func(ref string) error { return a.call(client.Post, client.Task(ref, path), in, printState) }).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*all {
			return each(cmd, args)
		}
		if len(args) > 0 {
			return errors.New("name tasks or pass --all, not both")
		}
		status, err := a.client.Call[api.Status](client.Post, path, nil)
		if err != nil {
			return err
		}
		return a.print(status, func() { fmt.Println(done) })
	}
	return cmd
}

func (a *app) rm() *cobra.Command {
	var force bool
	cmd := a.onTasks(&cobra.Command{
		Use: "rm ID...", Short: "Delete a task and free its storage",
		Long: "Delete an ended task, with its output and its layer. Changes that were kept stay in the folder, and can no longer be undone.",
	}, func(ref string) error {
		return a.act(client.Delete, fmt.Sprint("?force=", force), func(t api.Task) { fmt.Println("removed task", t.ID) })(ref)
	})
	cmd.Flags().BoolVarP(&force, "force", "f", false, "even if its changes are pending")
	return cmd
}
