package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/internal/limits"
)

// origin names a request, so that it is made once however often the core goes away under it.
func origin(key string) api.Origin {
	return api.Origin{Key: key, Token: fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()), Step: os.Getenv(api.StepVariable)}
}

// request makes a request of the task's own endpoint, and waits out any restart of the core.
func (a *app) request[Out any](path string, in any) (out Out, err error) {
	if !a.client.InTask {
		return out, errors.New("this works only inside a task, as in: hutch run -- hutch ask 'Go on?'")
	}
	return a.client.Insist[Out](client.Post, path, in)
}

const keyUsage = "a `name` for it; made again under that name, it gets the first result"

func (a *app) ask() *cobra.Command {
	var (
		q   api.Ask
		key string
	)
	cmd := &cobra.Command{
		Use: "ask QUESTION", Short: "Ask the owner, and wait for the answer", Annotations: wraps, ValidArgsFunction: cobra.NoFileCompletions,
		Long:    "Ask the owner, and wait. It exits 0 on yes, and 1 on no or if nobody answers in time. A choice or\ntext goes to stdout.",
		Example: "  hutch ask 'Deploy to staging?' && ./deploy\n  colour=$(hutch ask --choice red --choice blue 'Which?')",
		RunE: func(_ *cobra.Command, args []string) error {
			q.Origin, q.Text = origin(key), strings.Join(args, " ")
			reply, err := a.request[api.Reply]("/ask", q)
			if err == nil {
				err = a.print(reply, func() { printReply(reply) })
			}
			if err == nil && reply.State != api.Approved {
				err = exitStatus(1)
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&q.Choices, "choice", nil, "one of the `answers` to choose from")
	cmd.Flags().BoolVar(&q.Free, "text", false, "take any text as the answer")
	cmd.Flags().StringVar(&key, "key", "", keyUsage)
	return cmd
}

func printReply(r api.Reply) {
	switch {
	case r.State == api.Expired:
		say("the owner did not answer in time")
	case r.Answer == "":
	case r.State == api.Approved:
		fmt.Println(r.Answer)
	default:
		say("the owner said no: %s", r.Answer)
	}
}

func (a *app) callTool() *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use: "call TOOL [JSON | -]", Short: "Call a tool that the task was granted", Annotations: wraps, ValidArgsFunction: a.completeName("/tools"),
		Long:    "Call a tool, wait for any approval that it needs, and print its result. It exits 1 if the call failed\nor was denied, and 125 if it was not taken.",
		Example: `  hutch call pay '{"to": "example.com", "amount": "4.20"}' --key invoice-17`,
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if len(args) == 0 || len(args) > 2 {
				return errors.New("write: hutch call TOOL JSON, with the JSON in quotes, or - for stdin")
			}
			input := []byte(strings.Join(args[1:], ""))
			if string(input) == "-" {
				if input, err = readFile("-"); err != nil {
					return err
				}
			}
			c := api.Call{Origin: origin(key), Tool: args[0]}
			if len(input) > limits.Input {
				return fmt.Errorf("the input is over %d bytes; pass less", limits.Input)
			}
			if err := json.Unmarshal([]byte(cmp.Or(strings.TrimPrefix(string(input), "\ufeff"), "{}")), &c.Input); err != nil {
				return fmt.Errorf(`the input is not JSON (%w); write it like '{"name": "value"}'`, err)
			}
			result, err := a.request[api.Result]("/call", c)
			if err == nil {
				err = a.print(result, func() { printResult(result) })
			}
			if err == nil && result.Failed {
				err = exitStatus(1)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&key, "key", "", keyUsage)
	return cmd
}

func printResult(r api.Result) {
	if r.Failed {
		say("%s", strings.TrimSpace(r.Text))
	} else if fmt.Print(r.Text); r.Text != "" && !strings.HasSuffix(r.Text, "\n") {
		fmt.Println()
	}
	for _, note := range r.Notes() {
		say("%s", note)
	}
}
