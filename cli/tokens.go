package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/internal/show"
)

func (a *app) token() *cobra.Command {
	cmd := group("token", "Make and revoke tokens for the API", `A token is sent to the portal's address as: Authorization: Bearer TOKEN. Its scope is one of:
  diagnostics   health, metrics and the support bundle, and no content
  viewer        reading
  run           reading, and starting, feeding and stopping tasks
  approver      reading, and answering approvals
  owner         all but giving others a way in, and backups`)
	var req api.NewToken
	create := a.onName("/tokens", "create NAME --scope SCOPE", "Make a token, and print it once", func(name string) error {
		return a.call(client.Post, client.Named("/tokens", name), req, func(t api.Paired) {
			fmt.Println(t.Credential)
			say("that is not shown again; it works until %s", t.Expires.Local().Format(time.DateTime))
		})
	})
	create.Flags().StringVar(&req.Scope, "scope", "", "its `scope`: diagnostics, viewer, run, approver or owner")
	create.Flags().StringVar(&req.Expires, "expires", "", "the `time` after which it ends (default 30d)")
	revoke := a.remover("/tokens", "Refuse a token from now on")
	revoke.Use, revoke.Aliases = "revoke NAME", []string{"rm"}
	cmd.AddCommand(create, a.list("/tokens", "List the tokens", "no tokens yet; make one with hutch token create", "ID\tNAME\tUSER\tSCOPE\tEXPIRES", func(d api.Device) string {
		return strings.Join([]string{d.ID, show.Name(d.Name), show.Name(d.User), d.Scope, d.Expires.Local().Format(time.DateTime)}, "\t")
	}), revoke)
	return cmd
}
