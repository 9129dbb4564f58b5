package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
)

func (a *app) merge() *cobra.Command {
	var show bool
	cmd := a.onName("", "merge CHILD", "Take a child's changes into this task's files", func(id string) error {
		if !a.client.InTask {
			return errors.New("this works only inside an agent's task; an owner uses hutch keep")
		}
		var patch []byte
		err := client.AcrossRestarts(func() error {
			body, err := a.client.Open(client.Get, client.Named("/children", id)+"/patch", nil)
			if err == nil {
				patch, err = io.ReadAll(body)
				body.Close()
			}
			return err
		})
		if err != nil || show {
			_, _ = os.Stdout.Write(patch)
			return err
		}
		// Git runs here, in the task, with no rights but the task's. It changes all files or none.
		git := exec.Command("git", "apply", "--whitespace=nowarn", "--allow-empty", "--apply", "--stat")
		git.Dir, git.Stdin, git.Stdout, git.Stderr = os.Getenv(api.WorkspaceVariable), bytes.NewReader(patch), os.Stdout, os.Stderr
		git.Env = append(git.Environ(), "GIT_DIR=/dev/null") // it needs no repository, and the workspace's may lie outside
		if err := git.Run(); err != nil {
			return fmt.Errorf("nothing was merged (%w); to do it by hand, read: hutch merge %s --patch", err, id)
		}
		_, err = a.request[bool]("/children/merged", id)
		return err
	})
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Flags().BoolVarP(&show, "patch", "p", false, "only print them")
	return cmd
}
