// Command hutch-release, for the build machine, makes keys and publishes releases of Hutch OS.
package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"hutch/image/publish"
)

func main() {
	site := publish.Site{Keys: publish.Keys{Now: time.Now()}}
	root := &cobra.Command{Use: "hutch-release", Short: "Make keys, and publish releases of Hutch OS to a plain folder", SilenceUsage: true, SilenceErrors: true}
	root.PersistentFlags().StringVar(&site.Keys.Dir, "keys", "keys", "the `folder` of the keys")
	command := func(use, short string, args cobra.PositionalArgs, do func(args []string) error) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Args: args, RunE: func(_ *cobra.Command, args []string) error { return do(args) }}
		root.AddCommand(cmd)
		return cmd
	}
	command("keys", "Make all the keys, in a new folder", cobra.NoArgs, func([]string) error { return site.Keys.Make() })
	command("root", "Print the newest root, which an image trusts", cobra.NoArgs, func([]string) error {
		newest, err := site.Keys.Root()
		if err != nil {
			return err
		}
		data, err := newest.ToBytes(true)
		fmt.Printf("%s\n", data)
		return err
	})
	command("rotate [ROLE...]", "Replace the keys of root, targets, snapshot or timestamp, and extend the root; then renew --all", cobra.ArbitraryArgs,
		func(roles []string) error { return site.Keys.Rotate(roles) })
	command("publish BUILD SITE", "Sign the build in a folder, as the release of the site in another", cobra.ExactArgs(2), func(args []string) error {
		site.Dir = args[1]
		m, err := site.Publish(args[0])
		if err == nil {
			fmt.Printf("published release %d; renew it within 30 days\n", m.Number)
		}
		return err
	})
	var all bool
	command("renew SITE", "Sign a site again, for another 30 days", cobra.ExactArgs(1), func(args []string) error {
		site.Dir = args[0]
		return site.Renew(all)
	}).Flags().BoolVar(&all, "all", false, "also sign its release again, for another year")
	command("bundle SITE FILE", "Write a site's release as one new file, to upload to a box", cobra.ExactArgs(2), func(args []string) error {
		file, err := os.OpenFile(args[1], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if site.Dir = args[0]; err != nil {
			return err
		}
		if err = errors.Join(site.Bundle(file), file.Close()); err != nil {
			os.Remove(args[1])
		}
		return err
	})
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "hutch-release:", err)
		os.Exit(1)
	}
}
