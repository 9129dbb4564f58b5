package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/show"
)

func (a *app) portal() *cobra.Command {
	return plain(&cobra.Command{Use: "portal", Short: "Print a link that signs one browser in to the portal"}, func() error {
		return a.call(client.Post, "/invitations", api.NewInvitation{Role: api.Owner, SignIn: true}, func(i api.Invitation) {
			fmt.Println(i.Link)
			say("that link is good once, for an hour")
			sayFingerprint(i)
		})
	})
}

func sayFingerprint(i api.Invitation) {
	if i.Fingerprint != "" {
		say("a browser will warn of the box's own certificate; go on only if its SHA-256 fingerprint is %s", i.Fingerprint)
	}
}

func (a *app) pair() *cobra.Command {
	var req api.NewInvitation
	cmd := plain(&cobra.Command{
		Use: "pair", Short: "Show a QR code that pairs one phone, or a link for hutch login",
		Example: "  hutch pair --limit 20\n  hutch pair --role owner --name laptop",
	}, func() error {
		return a.call(client.Post, "/invitations", req, func(i api.Invitation) {
			if isTerminal(os.Stdout) {
				fmt.Print(show.QR(i.QR))
			}
			fmt.Println(i.Link)
			say("that pairs one device as %s, within five minutes; to type it, the code is %s", i.Role, i.Code)
			if sayFingerprint(i); i.Local {
				say("only this machine can open it; for a phone, start hutchd with --listen :7700, or behind a proxy with --url")
			}
		})
	})
	f := cmd.Flags()
	f.StringVar((*string)(&req.Role), "role", string(api.Approver), "its `role`: owner, approver or viewer")
	f.StringVar(&req.Limit, "limit", "", "the `dollars` that an approver may approve in a day")
	f.StringVar(&req.Name, "name", "", "its `name` (default: as it names itself)")
	_ = cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions([]string{"owner", "approver", "viewer"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

func (a *app) device() *cobra.Command {
	cmd := group("device", "List and revoke paired devices", "")
	revoke := a.remover("/devices", "Refuse a device from now on, by its id or its name")
	revoke.Use, revoke.Aliases = "revoke ID", []string{"rm"}
	cmd.AddCommand(a.list("/devices", "List the devices", "no devices yet; add one with hutch portal or hutch pair", "ID\tNAME\tUSER\tROLE\tPASSKEYS\tAGE\tSEEN",
		func(d api.Device) string {
			role, seen := string(d.Role), ""
			if d.Limit != nil {
				role += fmt.Sprintf(", %s a day", *d.Limit)
			}
			if !d.Seen.IsZero() {
				seen = phrase.Age(d.Seen)
			}
			return strings.Join([]string{d.ID, show.Name(d.Name), show.Name(d.User), role, fmt.Sprint(len(d.Passkeys)), phrase.Age(d.Paired), seen}, "\t")
		}), revoke, &cobra.Command{
		Use: "passkey-over [DOLLARS | off]", Short: "Print or set the amount above which a device needs a passkey to approve", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			tell := func(access api.Access) {
				if access.PasskeyOver == nil {
					fmt.Println("no device needs a passkey")
				} else {
					fmt.Println("a device needs a passkey to approve more than", *access.PasskeyOver)
				}
			}
			if len(args) == 0 {
				return a.call(client.Get, "/access", nil, tell)
			}
			return a.call(client.Post, "/access", api.NewAccess{PasskeyOver: args[0]}, tell)
		},
	})
	return cmd
}
