package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
)

func (a *app) mcp() *cobra.Command {
	cmd := group("mcp", "Connect MCP servers, or offer Hutch as one", "")
	var o agentOptions
	serve := plain(&cobra.Command{
		Use: "serve [flags]", Short: "Let an agent or an editor start tasks, over MCP on stdin and stdout",
		Long: `Let an agent or an editor start tasks and read their results, over MCP on stdin and stdout.

Every task gets what the flags say, and no more. The client cannot answer approvals, keep changes or
see tasks that it has not started.`,
		Example: "  claude mcp add hutch -- hutch mcp serve --allow example.com --budget 0.50",
	}, func() error {
		if err := o.settle(a.client.Remote != nil); err != nil {
			return err
		}
		req, err := o.request(nil)
		if err == nil && req.Profile != "" {
			_, err = a.client.Call[api.Profile](client.Get, client.Named("/profiles", req.Profile), nil)
		}
		given, jsonErr := json.Marshal(req)
		program, findErr := besideSelf("hutch-mcp")
		if err = errors.Join(err, jsonErr, findErr); err != nil {
			return err
		}
		login := map[bool]string{true: loginFile()}[a.client.Remote != nil]
		if err = errors.Join(os.Setenv(api.GivenVariable, string(given)), os.Setenv(client.LoginVariable, login)); err == nil {
			err = syscall.Exec(program, []string{program, a.client.Home}, os.Environ())
		}
		return fmt.Errorf("cannot run hutch-mcp (%w); install it beside hutch", err)
	})
	o.addFlags(serve)
	o.addProfileFlag(serve)
	cmd.AddCommand(append(a.connectionCommands(), serve)...)
	return cmd
}
