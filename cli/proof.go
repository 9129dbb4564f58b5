package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/internal/show"
)

// proofs returns the commands below hutch log.
func (a *app) proofs() []*cobra.Command {
	var against string
	verify := plain(&cobra.Command{
		Use: "verify", Short: "Check that the log is as it was written; exit 0 if so",
		Long: `Check the log against the box's last signed checkpoint, and name the first line
that was changed, dropped or moved. While hutchd is not running, that takes root.

Whoever can change the log can also sign it again. To rule that out, keep the
output of hutch log checkpoint elsewhere, and pass it to --against.`,
	}, func() error { return a.verify(against) })
	verify.Flags().StringVar(&against, "against", "", "a `file` with an earlier checkpoint")
	checkpoint := func(use, short string, text func(api.Checkpoint) string) *cobra.Command {
		return plain(&cobra.Command{Use: use, Short: short}, func() error {
			return a.call(client.Get, "/log/checkpoint", nil, func(c api.Checkpoint) { fmt.Print(text(c)) })
		})
	}
	return []*cobra.Command{
		verify,
		checkpoint("checkpoint", "Print a signed checkpoint of the log, to keep elsewhere", func(c api.Checkpoint) string { return c.Note }),
		checkpoint("key", "Print the public key that signs checkpoints and receipts", func(c api.Checkpoint) string { return c.Key + "\n" }),
	}
}

func (a *app) verify(against string) error {
	var req api.Verify
	if against != "" {
		note, err := readFile(against)
		if req.Against = cmp.Or(string(note), " "); err != nil { // an empty file is not the lack of one
			return err
		}
	}
	v, err := a.client.Call[api.Verified](client.Post, "/log/verify", req)
	if errors.Is(err, client.ErrDown) && a.client.Remote == nil {
		v, err = withoutCore[api.Verified](req, "verify-log", "--", a.client.Home)
	}
	if err == nil {
		err = a.print(v, func() {
			switch {
			case !v.OK:
				say("the log is not as it was written: %s", v.Problem)
			case v.Signed < v.Events:
				fmt.Printf("the log's first %s are as they were signed; the last %d are in order, and not yet signed\n", show.Count(v.Signed, "event"), v.Events-v.Signed)
			default:
				fmt.Printf("the log's %s are as they were signed\n", show.Count(v.Events, "event"))
			}
		})
	}
	if err == nil && !v.OK {
		err = exitStatus(1)
	}
	return err
}

func (a *app) receipt() *cobra.Command {
	cmd := a.onTask(&cobra.Command{
		Use: "receipt ID", Short: "Print a task's events, with proofs that verify anywhere",
		Example: "  hutch receipt last > receipt.json\n  hutch receipt verify receipt.json --key \"$(cat box.key)\"",
	}, func(ref string) error {
		a.json = true
		return a.call(client.Get, client.Task(ref, "/receipt"), nil, func(api.Receipt) {})
	})
	cmd.Args = cobra.ArbitraryArgs
	var key string
	verify := &cobra.Command{
		Use: "verify FILE --key KEY", Short: "Check a receipt and print its events; it needs no box", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return a.verifyReceipt(args[0], key) },
	}
	verify.Flags().StringVar(&key, "key", "", "the box's `key`, as hutch log key prints it (default: the one that the receipt names)")
	cmd.AddCommand(verify)
	return cmd
}

func (a *app) verifyReceipt(path, key string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var r api.Receipt
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &r); err != nil {
		return fmt.Errorf("%s is not a receipt: %w", show.Name(path), err)
	}
	events, err := withoutCore[[]api.Event](r, "verify-receipt", "--", cmp.Or(key, r.Checkpoint.Key))
	if err != nil {
		return fmt.Errorf("the receipt does not verify: %w", err)
	}
	if key == "" {
		defer say("that holds only if this is the box's key, which --key would check: %s", show.Line(r.Checkpoint.Key))
	}
	return a.print(events, func() {
		for _, e := range events {
			writeLine(os.Stdout, e)
		}
		fmt.Printf("each of these %s is in the box's signed log\n", show.Count(len(events), "event"))
	})
}
