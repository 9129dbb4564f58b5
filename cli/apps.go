package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hutch/apps"
	"hutch/apps/starter"
	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/limits"
	"hutch/internal/show"
)

func (a *app) apps() *cobra.Command {
	cmd := group("app", "Manage apps",
		"An app is a folder with "+api.ManifestFile+" and a program that speaks MCP. It runs in a sandbox, with\nonly what that file declares. The apps web, find and pay come with Hutch.")
	on := func(verb, short string, do func(path string) error) *cobra.Command {
		return a.onName("/apps", verb+" NAME", short, func(name string) error { return do(client.Named("/apps", name)) })
	}
	cmd.AddCommand(
		a.onName("/apps", "new FOLDER", "Write a working app to start from", newApp),
		a.fetchApp("install (web | find | pay | FOLDER | GIT-URL)", "Copy an app into the box, disabled", 0),
		a.list("/apps", "List the apps", "no apps; install one with: hutch app install web", "NAME\tVERSION\tSTATE\tDESCRIPTION", func(p api.App) string {
			return strings.Join([]string{p.ID, phrase.Release(p.AppRelease), phrase.App(p), phrase.Clip(show.Line(p.Manifest.Description), 70)}, "\t")
		}),
		on("show", "Describe an app, and all that it may do", func(path string) error { return a.call(client.Get, path, nil, printApp) }),
		a.enableApp(),
		on("disable", "End an app at once; its storage and its grants stay", func(path string) error {
			return a.call(client.Post, path+"/disable", nil, func(p api.App) { fmt.Println("disabled", p.ID) })
		}),
		a.configureApp(),
		on("test", "Have an app make one real call to its service", func(path string) error {
			return a.call(client.Post, path+"/test", nil, func(r api.Result) { fmt.Println(show.Text(r.Text)) })
		}),
		on("check", "List an app's newer versions, and install none", func(path string) error {
			return a.call(client.Post, path+"/check", nil, func(v api.AppVersions) { fmt.Println(phrase.Versions(v)) })
		}),
		a.fetchApp("update NAME [FOLDER | GIT-URL]", "Fetch an app again; one that may do more waits for hutch app enable", 1),
		a.remover("/apps", "Delete an app, its storage, and every grant of its tools"))
	return cmd
}

func newApp(dir string) error {
	name := filepath.Base(dir)
	if len(name) > limits.ShortName || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" || strings.ContainsAny(name[:1], "-_") {
		return fmt.Errorf("%s cannot name an app; use up to %d letters, digits, - and _", show.Name(name), limits.ShortName)
	}
	if err := starter.Write(dir, name); err != nil {
		return fmt.Errorf("%w; name a new folder", err)
	}
	if !strings.Contains(dir, "/") {
		dir = "./" + dir
	}
	fmt.Printf("wrote %s; install it with: hutch app install %[1]s\n", show.Word(dir))
	return nil
}

// fetchApp makes a command whose source comes after so many names.
func (a *app) fetchApp(use, short string, names int) *cobra.Command {
	var from api.AppSource
	cmd := &cobra.Command{Use: use, Short: short, RunE: func(_ *cobra.Command, args []string) (err error) {
		if len(args) == 0 || len(args) > names+1 || slices.Contains(args, "") {
			return errors.New("write: hutch app " + use)
		}
		source, path, upload := strings.Join(args[names:], ""), "/apps", "/app-archives"
		if names > 0 {
			path, upload = client.Named(path, args[0])+"/update", upload+"?update="+url.QueryEscape(args[0])
		}
		// A folder named like one of Hutch's own apps is written ./web.
		if _, absent := os.Lstat(source); (absent == nil || strings.Contains(source, "/")) && !strings.Contains(source, "://") && !slices.Contains(apps.Names(), source) {
			if source, err = absolute(source); err != nil {
				return err
			}
		}
		var p api.App
		if from.Source, from.Allow = api.Text(source), splitRules("", from.Allow); a.client.Remote != nil && filepath.IsAbs(source) {
			p, err = a.sendPacked[api.App](upload, source)
		} else {
			p, err = a.client.Call[api.App](client.Post, path, from)
		}
		if err != nil {
			return err
		}
		return a.print(p, func() {
			switch {
			case p.Update != nil:
				fmt.Printf("%s of %s waits, since it may do more; read that, and agree, with: hutch app enable %[2]s\n", phrase.Release(*p.Update), p.ID)
			case !p.Enabled:
				fmt.Printf("%s %s is installed, and disabled; read what it may do, and agree, with: hutch app enable %[1]s\n", p.ID, phrase.Release(p.AppRelease))
			default:
				fmt.Printf("%s is now %s\n", p.ID, phrase.Release(p.AppRelease))
			}
		})
	}}
	cmd.Flags().StringVar(&from.Tag, "tag", "", "the `tag` of a git URL (default: its highest version)")
	cmd.Flags().StringVar(&from.Secret, "secret", "", "the `name` of the secret that is a git URL's password")
	cmd.Flags().StringArrayVar(&from.Allow, "allow", nil, "a `rule` for what a clone may reach besides the URL's host")
	return cmd
}

func bulleted(heading string, lines []string) []string {
	return append([]string{heading}, phrase.Each(lines, func(line string) string { return "  - " + show.Line(line) })...)
}

func (a *app) enableApp() *cobra.Command {
	var (
		starts api.Starts
		yes    bool
	)
	cmd := a.onName("/apps", "enable NAME", "Read what an app or its update may do, and agree", func(name string) error {
		p, err := a.client.Call[api.App](client.Get, client.Named("/apps", name), nil)
		if err != nil {
			return err
		}
		var lines []string
		if p.Update == nil || !p.Enabled {
			lines = bulleted(fmt.Sprintf("%s %s may:", p.ID, phrase.Release(p.AppRelease)), p.May)
		}
		if p.Update != nil {
			lines = append(lines, bulleted(fmt.Sprintf("Its update to %s may also:", phrase.Release(*p.Update)), p.More)...)
		}
		if err := agree(lines, "Allow that?", yes); err != nil {
			return err
		}
		return a.call(client.Post, client.Named("/apps", name)+"/enable", api.Enabling{Digest: p.Digest, Starts: &starts}, func(p api.App) {
			fmt.Println("enabled", p.ID, phrase.Release(p.AppRelease))
			for _, secret := range p.Missing {
				say("%s", phrase.Needs(&p.Manifest, secret))
			}
		})
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().StringVar(&starts.Profile, "profile", "", "the `name` of the profile for the tasks that it starts")
	addAllowanceFlags(cmd, &starts.Allowance)
	return cmd
}

func (a *app) configureApp() *cobra.Command {
	const use = "set NAME SETTING=VALUE [SETTING=VALUE...]"
	return &cobra.Command{
		Use: use, Short: "Change an app's settings; an empty one goes back to its default", ValidArgsFunction: a.completeName("/apps"),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 || slices.ContainsFunc(args[1:], func(arg string) bool { return !strings.Contains(arg, "=") }) {
				return errors.New("write: hutch app " + use)
			}
			req := api.AppSettings{Settings: map[string]string{}}
			for _, arg := range args[1:] {
				name, value, _ := strings.Cut(arg, "=")
				req.Settings[name] = value
			}
			return a.call(client.Post, client.Named("/apps", args[0])+"/settings", req, printSettings)
		},
	}
}

func printSettings(p api.App) {
	w := table()
	defer w.Flush()
	for _, name := range slices.Sorted(maps.Keys(p.Settings)) {
		fmt.Fprintf(w, "Setting\t%s=%s\t%s\n", name, show.Word(p.Settings[name]), show.Line(p.Manifest.Settings[name].Description))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Manifest.Secrets)) {
		need := map[bool]string{true: ", which is missing"}[slices.Contains(p.Missing, name)] + map[bool]string{true: ", if you have it"}[p.Manifest.Secrets[name].Optional]
		fmt.Fprintf(w, "Secret\t%s%s\t%s\n", name, need, show.Line(p.Manifest.Secrets[name].Description))
	}
}

func printApp(p api.App) {
	fmt.Printf("%s %s is %s: %s\n", p.ID, phrase.Release(p.AppRelease), phrase.App(p), show.Line(p.Manifest.Description))
	fmt.Printf("%s installed it from %s\n", show.Name(p.User), show.Name(cmp.Or(p.Source, "an upload")))
	fmt.Println(strings.Join(bulleted("It may:", p.May), "\n"))
	if p.Starts != nil {
		fmt.Printf("Its tasks get the profile %s, with %s\n", p.Starts.Profile, phrase.Allowance(p.Starts.Allowance))
	}
	printSettings(p)
	printServing(p.Serving)
}
