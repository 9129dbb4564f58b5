package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/internal/show"
)

func (a *app) support() *cobra.Command {
	return &cobra.Command{
		Use: "support FILE", Short: "Write a zip file that helps to find a fault", Args: oneFile,
		Long: "Write a zip file of the box's versions, counts, metrics and last messages. It has no key, command, output, path, host or person.",
		RunE: func(_ *cobra.Command, args []string) error {
			answer, err := a.client.Open(client.Get, "/support", nil)
			if err != nil {
				return err
			}
			defer answer.Close()
			var size int64
			err = saveAs(args[0], 0o644, func(file io.Writer) (err error) { size, err = io.Copy(file, answer); return err })
			if err != nil {
				return err
			}
			return a.print(map[string]any{"id": args[0], "bytes": size}, func() { fmt.Println("wrote", show.Name(args[0])) })
		},
	}
}
