package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/show"
)

func (a *app) update() *cobra.Command {
	var req api.Update
	cmd := &cobra.Command{
		Use: "update [URL | BUNDLE]", Short: "Update a box that runs Hutch OS", Args: cobra.MaximumNArgs(1),
		Long: `Install the release of the box's source, of another site, or of a bundle. The box restarts once no
task runs, tries the new release once, and keeps it only if that works.`,
		RunE: func(_ *cobra.Command, args []string) error { return a.install(strings.Join(args, ""), req) },
	}
	cmd.Flags().BoolVar(&req.Check, "check", false, "only say what is there")
	act := func(use, short, method, path string) *cobra.Command {
		return plain(&cobra.Command{Use: use, Short: short}, func() error { return a.call(method, "/system"+path, nil, describeSystem) })
	}
	var settings api.Updates
	source := &cobra.Command{
		Use: "source URL", Short: "Say where updates come from; off for nowhere", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if args[0] != "off" {
				settings.Source = args[0]
			}
			return a.call(client.Post, "/system/updates", settings, describeSystem)
		},
	}
	source.Flags().StringVar(&settings.Daily, "daily", "", "install what is new each day at this `time`, in UTC, such as 03:00")
	cmd.AddCommand(act("status", "Describe the box's releases", client.Get, ""), source,
		act("back", "Go back to the older release, once no task runs", client.Post, "/back"),
		act("restart", "Restart the machine now, which interrupts every task", client.Post, "/restart"))
	return cmd
}

func (a *app) install(from string, req api.Update) (err error) {
	var offer api.Offer
	if req.Source = from; from == "" || strings.Contains(from, "://") {
		offer, err = a.client.Call[api.Offer](client.Post, "/system/update", req)
	} else {
		offer, err = a.sendBundle(from, req.Check)
	}
	if err != nil {
		return err
	}
	if req.Check || !offer.New {
		state := map[bool]string{true: "new; it has " + phrase.Size(offer.Bytes), false: "installed already"}[offer.New]
		return a.print(offer, func() {
			fmt.Printf("release %d, with Hutch %s, is %s\n", offer.Release, show.Line(offer.Version), state)
		})
	}
	meter := meter{label: fmt.Sprint("installing release ", offer.Release)}
	for ; ; time.Sleep(300 * time.Millisecond) {
		now, err := a.client.Call[api.System](client.Get, "/system", nil)
		if err == nil && now.Installing != nil {
			meter.show(now.Installing.Done, now.Installing.Total)
			continue
		}
		if meter.clear(); err == nil && now.Problem != "" {
			err = errors.New(now.Problem)
		}
		if err != nil {
			return err
		}
		return a.print(now, func() { describeSystem(now) })
	}
}

func (a *app) sendBundle(path string, check bool) (api.Offer, error) {
	if a.client.Remote == nil || check {
		return api.Offer{}, errors.New("a bundle goes to a box that runs Hutch OS, after hutch login, and is installed at once")
	}
	file, err := os.Open(path)
	if err != nil {
		return api.Offer{}, err
	}
	defer file.Close()
	return a.client.Call[api.Offer](client.Post, "/system/bundle", file)
}

func describeSystem(s api.System) {
	w := table()
	defer w.Flush()
	row := func(holds bool, label, format string, args ...any) {
		if holds {
			fmt.Fprintf(w, "%s\t%s\n", label, show.Line(fmt.Sprintf(format, args...)))
		}
	}
	row(true, "Release", "%d, with Hutch %s", s.Release, s.Version)
	row(s.Older > 0, "Older", "%d; hutch update back goes back to it", s.Older)
	row(s.Next > 0 && s.Restarts, "Next", "%d; the box restarts once no task runs", s.Next)
	row(s.Next > 0 && !s.Restarts, "Next", "%d; hutch update restart starts it", s.Next)
	row(s.Fetched > 0, "Fetched", "%s", phrase.Size(s.Fetched))
	if s.Failed != nil {
		row(true, "Not kept", "%d: %s", s.Failed.Release, s.Failed.Why)
	}
	row(s.Problem != "", "Problem", "%s", s.Problem)
	row(s.Source != "", "Source", "%s", s.Source)
	row(s.Daily != "", "Daily", "at %s UTC", s.Daily)
	row(true, "Disk", "%s", phrase.Protection(s.Protection))
	row(s.UnsavedKey, "", "save its recovery key, in the portal under System")
}
