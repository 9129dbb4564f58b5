package folder

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hutch/internal/fault"
	"hutch/internal/show"
)

// Policy decides which host paths a task may be given.
type Policy struct {
	Home string // the box's own folder, without links
}

// Workspace opens a folder for a task to work on.
func (p Policy) Workspace(who Person, path string) (*Folder, error) {
	f, err := open(who, path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fault.Invalid.Errorf("%s does not exist; name a folder, or a workspace that hutch workspace ls lists", show.Name(path))
	}
	if err != nil {
		return nil, err
	}
	if why := p.unfitWorkspace(f); why != "" {
		f.Close()
		return nil, fault.Invalid.Errorf("%s cannot be a workspace: %s; go to a project's folder, or name one with -w", show.Name(f.Path), why)
	}
	return f, nil
}

// Readable opens a file or folder for a task to read.
func (p Policy) Readable(who Person, path string) (*Folder, error) {
	f, err := open(who, path)
	if err != nil {
		return nil, err
	}
	if why := p.unfitToRead(f); why != "" {
		f.Close()
		return nil, fault.Invalid.Errorf("cannot --read %s: %s; name the files or folders that the task needs", show.Name(f.Path), why)
	}
	return f, nil
}

func withinAny(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

func (p Policy) touchesHome(path string) bool { return Within(p.Home, path) || Within(path, p.Home) }

func (p Policy) unfitWorkspace(f *Folder) string {
	switch {
	case !f.IsDir():
		return "it is not a folder"
	case isSystem(f):
		return "it is a system folder"
	case holdsAHome(f.Path):
		return "it is a whole home folder, with all of its keys and settings"
	case p.touchesHome(f.Path):
		return holdsHome
	case f.Person.Do(func() error { return f.access(unix.W_OK) }) != nil:
		return "you may not write to it"
	}
	return ""
}

func (p Policy) unfitToRead(f *Folder) string {
	switch {
	case !f.IsDir() && f.Stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return "it is a socket, a pipe or a device"
	case p.touchesHome(f.Path):
		return holdsHome
	case withinAny(f.Path, "/proc", "/sys", "/dev") ||
		slices.Contains([]string{"/", "/etc", "/home", "/home/task", "/tmp", "/var", "/var/tmp", "/workspace"}, f.Path):
		return "a task has its own in that place"
	}
	return ""
}

func isSystem(f *Folder) bool {
	shared := []string{"/", "/home", "/home/task", "/media", "/mnt", "/opt", "/srv", "/tmp", "/var", "/var/tmp", "/usr/src", "/usr/local/src"}
	switch {
	case slices.Contains(shared, f.Path), withinAny(f.Path, "/boot", "/dev", "/efi", "/etc", "/proc", "/sys"):
		return true
	case withinAny(f.Path, "/usr/src", "/usr/local/src", "/var/tmp", "/var/www"):
		return false
	}
	// People also work in these, as in /var/lib/ci or /run/media, but not as root.
	return f.Stat.Uid == 0 && withinAny(f.Path, "/bin", "/lib", "/lib32", "/lib64", "/run", "/sbin", "/snap", "/usr", "/var")
}

// holdsAHome knows homes by their usual places and by the accounts that people log in to.
func holdsAHome(path string) bool {
	if parent := filepath.Dir(path); path == "/root" || parent == "/home" || parent == "/var/home" {
		return true
	}
	passwd, _ := os.ReadFile("/etc/passwd")
	for line := range strings.Lines(string(passwd)) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) == 7 && Within(fields[5], path) && strings.HasSuffix(fields[6], "sh") {
			return true
		}
	}
	return false
}
