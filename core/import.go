package core

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"hutch/core/api"
	"hutch/core/record"
	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/internal/show"
	"hutch/proxy/rules"
	"hutch/tasks/hide"
	"hutch/tasks/mirror"
	"hutch/tasks/tree"
)

const progressEvery = 250 * time.Millisecond

// Import fills a new or empty workspace from a folder, an archive or a git URL.
// The last two are read by programs, and so inside a task.
func (s *Workspaces) Import(ctx context.Context, who Caller, name string, req api.Import, progress Progress) (api.Workspace, error) {
	return s.fill(ctx, who, name, true, func(existing *record.Workspace) error {
		source := string(req.Source)
		if filepath.IsAbs(source) {
			return s.importPath(ctx, who, name, source, existing, progress)
		}
		task, err := cloneTask(source, req)
		if err != nil {
			return err
		}
		return s.importByTask(ctx, who, name, importer{NewTask: task}, existing, progress)
	})
}

// Upload unpacks a tar or zip archive in a workspace, which it makes if need be. Over files
// that are there, it is a task like any other, which can be undone.
func (s *Workspaces) Upload(ctx context.Context, who Caller, name string, archive io.Reader, onlyUnused bool) (api.Workspace, error) {
	return s.fill(ctx, who, name, onlyUnused, func(existing *record.Workspace) error {
		task := api.NewTask{Command: []api.Text{"sh", "-ec", upload, "sh", "/tmp/upload"}, Stdin: true, Unhide: []api.Text{hide.Everything}}
		return s.importByTask(ctx, who, name, importer{task, archive, !onlyUnused}, existing, nil)
	})
}

// tar and unzip know an archive by its content, whatever its name.
const unpack = `if [ "$(head -c 2 "$1")" = PK ]; then exec unzip -qo "$1"; else exec tar -xpf "$1"; fi`

// upload leaves a program that it replaces executable, since a browser knows no modes.
const upload = `# Upload files
cat > "$1"
find . -type f -perm -u+x -print0 > /tmp/programs
(` + unpack + `)
xargs -0r sh -c 'for f; do [ -x "$f" ] || chmod +x "$f"; done' sh < /tmp/programs`

func (s *Workspaces) fill(ctx context.Context, who Caller, name string, onlyUnused bool, do func(existing *record.Workspace) error) (api.Workspace, error) {
	unlock, existing, err := s.claim(ctx, who, name)
	if err != nil {
		return api.Workspace{}, err
	}
	defer unlock()
	if existing != nil && onlyUnused {
		if err := s.requireUnused(existing); err != nil {
			return api.Workspace{}, err
		}
	}
	if err := do(existing); err != nil {
		return api.Workspace{}, err
	}
	return s.get(who, name)
}

func (s *Workspaces) requireUnused(w *record.Workspace) error {
	v, err := s.files.owned.Open(w.Volume)
	if err != nil {
		return err
	}
	defer v.Close()
	names, err := v.Names()
	pending, pendingErr := s.ledger.PendingOn(w.Volume)
	if len(names)+len(pending) > 0 {
		return fault.Conflict.Errorf("the workspace %s is in use; choose another name, or remove it first", w.Name)
	}
	return errors.Join(err, pendingErr)
}

func (s *Workspaces) importPath(ctx context.Context, who Caller, name, path string, empty *record.Workspace, progress Progress) error {
	if who.Remote() {
		return errHostPath
	}
	source, err := s.files.policy.Readable(who.Person, path)
	if err != nil {
		return err
	}
	defer source.Close()
	if !source.IsDir() {
		task := api.NewTask{Command: []api.Text{"sh", "-c", unpack, "sh", api.Text(source.Path)}, Read: []api.Text{api.Text(source.Path)}}
		return s.importByTask(ctx, who, name, importer{NewTask: task}, empty, progress)
	}
	err = s.make(who, name, func(dst tree.Dir) error {
		return s.files.mirrors.CopyInto(ctx, dst, source, mirror.Request{MaxBytes: s.files.maxWorkspace, Progress: progress})
	})
	if err == nil && empty != nil {
		err = s.files.removeVolume(empty.Volume)
	}
	return err
}

// cloneTask returns a task that clones a URL.
func cloneTask(source string, req api.Import) (api.NewTask, error) {
	return gitTask(source, req, "clone", "--quiet", "--", api.Text(source), ".")
}

// gitTask returns a task that runs git, which can reach only a URL, with any password for that.
func gitTask(source string, req api.Import, args ...api.Text) (api.NewTask, error) {
	task := api.NewTask{Command: []api.Text{"git", "-c", "safe.directory=*"}, Allow: req.Allow}
	if req.Secret != "" {
		if !variableName.MatchString(req.Secret) {
			return task, noSecret(req.Secret)
		}
		// The forges take a token as the password, and most with any user name.
		helper := `credential.helper=!f() { echo username=x-access-token; echo "password=$` + req.Secret + `"; }; f`
		task.Command, task.Secrets = append(task.Command, "-c", api.Text(helper)), []string{req.Secret}
	}
	task.Command = append(task.Command, args...)
	u, err := url.Parse(source)
	switch {
	case err != nil || !slices.Contains([]string{"http", "https", "file"}, u.Scheme):
		return task, fault.Invalid.Errorf("that is not a folder, an archive or an http, https or file URL; clone it yourself and import the folder")
	case u.User != nil:
		return task, fault.Invalid.Errorf("a URL with credentials would put them in the task and the log; store the password with hutch vault set, and pass --secret NAME")
	case u.Scheme == "file":
		task.Read = []api.Text{api.Text(u.Path)}
		return task, nil
	}
	rule := u.Hostname()
	if u.Port() != "" {
		rule = net.JoinHostPort(rule, u.Port())
	}
	if _, err := rules.Parse(rule); err != nil { // a private address, which the owner has just named
		rule = "lan:" + rule
	}
	task.Allow = append(task.Allow, rule)
	return task, nil
}

// importer is a task that brings files in.
type importer struct {
	api.NewTask
	stdin io.Reader
	stays bool // in the history, if it succeeds
}

// importByTask runs a task in a workspace and keeps all that it makes, or leaves nothing.
func (s *Workspaces) importByTask(ctx context.Context, who Caller, name string, req importer, existing *record.Workspace, progress Progress) (err error) {
	whatever := context.WithoutCancel(ctx)
	if existing == nil {
		if err := s.make(who, name, func(tree.Dir) error { return nil }); err != nil {
			return err
		}
		defer func() {
			if w, findErr := s.find(who, name); err != nil && findErr == nil {
				err = errors.Join(err, s.remove(whatever, who, w))
			}
		}()
	}
	req.Workspace, req.Disk = api.Text(name), fmt.Sprint(s.files.maxWorkspace)
	t, err := s.tasks.Create(ctx, who, req.NewTask, nil)
	if err != nil {
		return err
	}
	defer func(id string) {
		if err == nil && req.stays {
			return
		}
		_, stopErr := s.tasks.Stop(whatever, who, id)
		_, removeErr := s.review.Remove(whatever, who, id, true)
		err = errors.Join(err, stopErr, removeErr)
	}(t.ID)
	if t.State == api.Queued && req.stdin != nil {
		return fault.Busy.Errorf("the box is paused or full, and an upload is a task; resume it, or try again later")
	}
	for buf, at := make([]byte, limits.InputBytes), (api.Input{Closed: req.stdin == nil}); !at.Closed; {
		n, err := req.stdin.Read(buf)
		if err != nil && !errors.Is(err, io.EOF) {
			return fault.Invalid.Errorf("the upload broke off, and nothing was changed: %w", err)
		}
		if at, err = s.tasks.Input(ctx, who, t.ID, at.Offset, buf[:n], err != nil); err != nil {
			return err
		}
	}
	if t, err = s.await(ctx, who, t.ID, progress); err != nil {
		return err
	}
	if t.State != api.Done {
		return s.importFailure(ctx, who, t)
	}
	_, err = s.review.Keep(ctx, who, t.ID, api.Keep{GitHooks: true}) // nothing in the pool is ever run by the host
	return err
}

func (s *Workspaces) await(ctx context.Context, who Caller, id string, progress Progress) (api.Task, error) {
	for {
		tick, cancel := context.WithTimeout(ctx, progressEvery)
		t, err := s.tasks.Wait(tick, who, id)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			return t, err
		}
		if r := s.tasks.live.get(id); r != nil && progress != nil {
			if _, slot := r.state(); slot != nil {
				written, _ := slot.Disk()
				progress(written, 0)
			}
		}
	}
}

func (s *Workspaces) importFailure(ctx context.Context, who Caller, t api.Task) error {
	var said lastWords
	err := s.tasks.Output(ctx, who, t.ID, OutputQuery{}, &said, nil)
	why := cmp.Or(string(bytes.TrimSpace(said)), t.Reason) + refusals(t)
	return errors.Join(fault.Invalid.Errorf("nothing was imported: %s", show.Text(why)), err)
}
