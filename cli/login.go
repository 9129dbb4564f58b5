package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/internal/show"
)

// Network is the way to a box on another machine. Only hutch-remote has it.
type Network struct {
	Open  func(path string) (client.Remote, error)
	Login func(path, link string) (client.Remote, error)
}

func loginFile() string {
	dir, _ := os.UserConfigDir() // without a home there is none
	return filepath.Join("/", dir, "hutch", "login.json")
}

// needNetwork returns only in a program that has it, or with an error.
func (a *app) needNetwork() error {
	if a.network != nil {
		return nil
	}
	program, err := besideSelf("hutch-remote")
	if err == nil {
		err = syscall.Exec(program, os.Args, os.Environ())
	}
	return fmt.Errorf("cannot run hutch-remote (%w); install it beside hutch", err)
}

// useLogin turns to the box of a stored login, unless HUTCH_HOME names one here.
func (a *app) useLogin() (err error) {
	stored := func() bool { return syscall.Access(loginFile(), syscall.F_OK) == nil }
	if a.client.InTask || os.Getenv("HUTCH_HOME") != "" || !stored() {
		return nil
	}
	if err = a.needNetwork(); err == nil {
		a.client.Remote, err = a.network.Open(loginFile())
	}
	return err
}

func (a *app) login() *cobra.Command {
	return &cobra.Command{
		Use: "login URL", Short: "Use a box on another machine", ValidArgsFunction: cobra.NoFileCompletions,
		Long: `Use a box on another machine, by the link that hutch pair --role owner prints there. From then on,
hutch works on that box's owned workspaces, unless HUTCH_HOME is set.`,
		Example: "  hutch login 'https://192.168.1.9:7700/pair#code=...'",
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if len(args) != 1 {
				return errors.New("write: hutch login 'URL', with the link that hutch pair --role owner prints on the box")
			}
			if err = a.needNetwork(); err == nil {
				a.client.Remote, err = a.network.Login(loginFile(), args[0])
			}
			if err != nil {
				return err
			}
			if os.Getenv("HUTCH_HOME") != "" {
				defer say("HUTCH_HOME is set, and wins; unset it to use that box")
			}
			return a.call(client.Get, "/device", nil, func(d api.Device) {
				fmt.Printf("logged in to %s, for %s, as %s; see its workspaces with: hutch workspace ls\n", a.client.Remote, show.Name(d.User), d.Role)
			})
		},
	}
}

func (a *app) logout() *cobra.Command {
	return plain(&cobra.Command{Use: "logout", Short: "Give that up, and revoke this machine there"}, func() error {
		if a.client.Remote == nil {
			return errors.New("you are not logged in, or HUTCH_HOME is set")
		}
		d, err := a.client.Call[api.Device](client.Delete, "/device", nil)
		if err != nil {
			say("the box was not told, so revoke this machine there: %s", show.Text(err.Error()))
		}
		if err := os.Remove(loginFile()); err != nil {
			return err
		}
		return a.print(d, func() { fmt.Println("logged out of", a.client.Remote) })
	})
}
