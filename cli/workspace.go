package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"hutch/client"
	"hutch/core/api"
	"hutch/core/phrase"
	"hutch/internal/frames"
	"hutch/internal/show"
)

func (a *app) workspace() *cobra.Command {
	cmd := group("workspace", "Manage workspaces that live in the box",
		"An owned workspace lives in the box, not in a folder of yours. Run a task on one with\nhutch run -w NAME; the task sees it at "+api.OwnedAt+".")
	var (
		from  api.Import
		force bool
	)
	imports := a.onWorkspace("import NAME {FOLDER | ARCHIVE | GIT-URL}", "Fill a new or empty workspace", func(name, source string) error {
		return a.importWorkspace(name, source, from)
	})
	imports.Flags().StringArrayVar(&from.Allow, "allow", nil, "a `rule` for what a clone may reach besides the URL's host")
	imports.Flags().StringVar(&from.Secret, "secret", "", "the `name` of the secret that is a clone's password")
	removes := a.onWorkspace("rm NAME", "Delete a workspace and its files, for good", func(name, _ string) error {
		return a.workspaceCall(client.Delete, name, fmt.Sprint("?force=", force), "removed the workspace %s\n")
	})
	removes.Flags().BoolVarP(&force, "force", "f", false, "even if tasks have pending changes to it")
	cmd.AddCommand(
		a.onWorkspace("create NAME", "Make an empty workspace", func(name, _ string) error {
			return a.workspaceCall(client.Post, name, "", "made the workspace %s; use it with: hutch run -w %[1]s -- COMMAND\n")
		}),
		imports,
		a.onWorkspace("export NAME {FOLDER | FILE.tar | FILE.tar.gz | FILE.zip | -}", "Copy a workspace to a new folder or archive, or as tar to stdout", a.exportWorkspace),
		a.list("/workspaces", "List workspaces", "no workspaces yet; make one with hutch workspace create or import", "NAME\tUSER\tAGE",
			func(w api.Workspace) string { return w.ID + "\t" + show.Name(w.User) + "\t" + phrase.Age(w.Created) }),
		removes,
	)
	return cmd
}

// onWorkspace makes a command that takes a name and, if its use shows a choice, one more argument.
func (a *app) onWorkspace(use, short string, do func(name, other string) error) *cobra.Command {
	wanted := 1 + strings.Count(use, "{")
	return &cobra.Command{
		Use: use, Short: short,
		ValidArgsFunction: a.completeName("/workspaces"),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) != wanted || args[0] == "" || args[wanted-1] == "" {
				return errors.New("write: hutch workspace " + use)
			}
			return do(args[0], args[wanted-1])
		},
	}
}

func workspacePath(name, rest string) string { return client.Named("/workspaces", name) + rest }

func (a *app) workspaceCall(method, name, rest, done string) error {
	return a.call(method, workspacePath(name, rest), nil, func(w api.Workspace) { fmt.Printf(done, w.ID) })
}

func (a *app) importWorkspace(name, source string, from api.Import) (err error) {
	if _, statErr := os.Lstat(source); statErr == nil || !strings.Contains(source, ":") {
		if source, err = absolute(source); err != nil {
			return err
		}
	}
	var w api.Workspace
	if a.client.Remote != nil && filepath.IsAbs(source) {
		w, err = a.sendPacked[api.Workspace](workspacePath(name, "/upload?import=true"), source)
	} else {
		w, err = a.longCopy(name, "import", api.Import{Source: api.Text(source), Allow: splitRules("", from.Allow), Secret: from.Secret})
	}
	if err != nil {
		return err
	}
	return a.print(w, func() { fmt.Printf("imported %s; use it with: hutch run -w %[1]s -- COMMAND\n", w.ID) })
}

func (a *app) longCopy(name, verb string, request any) (w api.Workspace, err error) {
	body, err := a.client.Open(client.Post, workspacePath(name, "/"+verb), request)
	if err != nil {
		return w, err
	}
	defer body.Close()
	meter := meter{label: verb + "ing"}
	defer meter.clear()
	for in := frames.NewReader(body); ; {
		switch f, err := in.Next(); {
		case err != nil:
			return w, fmt.Errorf("%w any more; see hutch workspace ls once it is back", client.ErrDown)
		case f.Stream() == frames.Progress:
			meter.report(f.Data())
		case f.Stream() == frames.Report:
			return w, json.Unmarshal(f.Data(), &w)
		default:
			return w, errors.New(string(f.Data()))
		}
	}
}

func (a *app) exportWorkspace(name, to string) error {
	if to == "-" {
		return a.download(name, "tar", os.Stdout)
	}
	err := errNoArchive
	for suffix, format := range map[string]string{".tar": "tar", ".tar.gz": "tar.gz", ".tgz": "tar.gz", ".zip": "zip"} {
		if strings.HasSuffix(to, suffix) {
			err = a.exportArchive(name, format, to)
		}
	}
	if errors.Is(err, errNoArchive) {
		err = a.exportFolder(name, to)
	}
	if err != nil {
		return err
	}
	return a.print(map[string]any{"id": name, "path": api.Text(to)}, func() { fmt.Printf("exported %s to %s\n", name, show.Name(to)) })
}

var errNoArchive = errors.New("not an archive's name")

func (a *app) exportFolder(name, to string) error {
	folder, err := absolute(to)
	if err != nil {
		return err
	}
	notNew := os.Mkdir(folder, 0o755)
	if notNew != nil && !os.IsExist(notNew) {
		return notNew
	}
	if a.client.Remote != nil {
		err = a.fetch(name, folder)
	} else {
		_, err = a.longCopy(name, "export", api.Export{Folder: api.Text(folder)})
	}
	if err != nil && notNew == nil {
		os.Remove(folder)
	}
	return err
}

func (a *app) exportArchive(name, format, to string) error {
	if _, err := os.Lstat(to); err == nil {
		return fmt.Errorf("%s exists; name a new file", show.Name(to))
	}
	return saveAs(to, 0o600, func(file io.Writer) error { return a.download(name, format, file) })
}

func (a *app) download(name, format string, to io.Writer) error {
	body, err := a.client.Open(client.Get, workspacePath(name, "/archive?format="+format), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	meter := meter{label: "exporting"}
	defer meter.clear()
	if _, err := io.Copy(&metered{Writer: to, meter: &meter}, body); err != nil {
		return fmt.Errorf("the archive is incomplete: %w", err)
	}
	return nil
}
