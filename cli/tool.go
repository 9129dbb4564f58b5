package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/show"
)

func (a *app) tool() *cobra.Command {
	cmd := group("tool", "Manage the tools that tasks can be granted",
		"A tool posts a task's JSON input to a URL, from the core, with an Idempotency-Key. A task\nis granted it with --tool NAME, and calls it with hutch call or over MCP.")
	var (
		req    api.NewTool
		schema string
	)
	add := a.onName("/tools", "add NAME --url URL", "Declare a tool, or replace one", func(name string) error {
		if schema != "" {
			data, err := readFile(schema)
			if err != nil {
				return err
			}
			if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &req.Schema); err != nil {
				return fmt.Errorf("%s is not JSON: %w", show.Name(schema), err)
			}
		}
		return a.call(client.Post, client.Named("/tools", name), req, func(t api.Tool) {
			fmt.Printf("added %s, which %s; grant it with: hutch run --tool %[1]s -- COMMAND\n", t.ID, phrase.Terms(t.Terms))
		})
	})
	add.Example = "  hutch tool add pay --url https://pay.example.com/charges --secret PAY_KEY --dollars amount --ask --repeat-for 24h"
	f := add.Flags()
	f.SortFlags = false
	f.StringVar(&req.URL, "url", "", "the `URL` to post to")
	f.BoolVar(&req.LAN, "lan", false, "the URL may be at a private address, and without TLS")
	f.StringVar(&req.Secret, "secret", "", "the `name` of a secret to send as its bearer token")
	f.StringVar(&req.Description, "description", "", "the `text` that tells an agent what it does")
	f.StringVar(&schema, "schema", "", "a `file` with the JSON Schema of its input (default: any object)")
	f.StringVar(&req.Cost, "cost", "", "the `dollars` that each call costs")
	f.StringVar(&req.Dollars, "dollars", "", "a `field` of the input that adds to the cost, in dollars")
	f.StringVar(&req.Payee, "payee", "", "a `field` of the input that says who is paid, to show with an approval")
	f.StringVar(&req.Cents, "cents", "", "the same for a `field` in cents")
	f.BoolVar(&req.Ask, "ask", false, "every call needs approval")
	f.StringVar(&req.RepeatFor, "repeat-for", "", "the `time` for which its service remembers a key, so that a call is safe to repeat")
	cmd.AddCommand(add,
		a.list("/tools", "List the tools; in a task, its own", "no tools; the owner adds one with: hutch tool add NAME --url URL", "NAME\tTERMS\tFROM\tDESCRIPTION",
			func(t api.Tool) string {
				return strings.Join([]string{t.ID, cmp.Or(t.Held, phrase.Terms(t.Terms)), cmp.Or(show.Line(t.URL), t.Server), phrase.Clip(show.Line(t.Description), 60)}, "\t")
			}),
		a.remover("/tools", "Delete a tool"))
	return cmd
}
