package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"hutch/agents/pins"
	"hutch/core/api"
	"hutch/internal/show"
)

// installedAt returns the caller's folder for an agent that Hutch has installed.
func installedAt(agent string) (string, error) {
	if pins.Package(agent) == "" {
		return "", fmt.Errorf("--with takes claude, codex, opencode or pi, not %s", show.Name(agent))
	}
	home, err := os.UserHomeDir()
	return filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local/share")), "hutch/agents", agent), err
}

// findAgent returns the command that starts the caller's copy of an agent, and the paths that a task must read for that.
func findAgent(agent string) (command, reads []string, err error) {
	dir, err := installedAt(agent)
	if err != nil {
		return nil, nil, err
	}
	if command, reads, err = findProgram(filepath.Join(dir, "node_modules/.bin", agent)); errors.Is(err, os.ErrNotExist) {
		command, reads, err = findProgram(agent)
	}
	if err != nil {
		err = fmt.Errorf("%w; install it, or have Hutch do that: hutch agent --with %s --install", err, agent)
	}
	return command, reads, err
}

// findProgram shows a task no more than a program's own package, since it may lie in a home.
func findProgram(name string) (command, reads []string, err error) {
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return nil, nil, err
	}
	if runsOnNode(path) {
		if command, reads, err = findProgram("node"); err != nil {
			return nil, nil, err
		}
	}
	own := []string{path}
	if above, _, isPackage := strings.Cut(path, "/node_modules/"); isPackage {
		own[0] = above + "/node_modules"
	}
	if shared, _ := filepath.Glob(filepath.Join(path, "../../lib/libnode.so*")); name == "node" && len(shared) > 0 {
		own = append(own, filepath.Dir(shared[0]))
	}
	if !strings.HasPrefix(path, "/usr/") {
		reads = append(reads, own...)
	}
	return append(command, path), reads, nil
}

func runsOnNode(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 128)) // what cannot be read does not run either
	line, _, _ := strings.Cut(string(start), "\n")
	return strings.HasPrefix(line, "#!") && strings.Contains(line, "node")
}

// installAgent runs npm in a task, which reaches only the caller's registry, so that no install script runs outside one.
func (a *app) installAgent(agent string, allow []string) error {
	dir, err := installedAt(agent)
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return err
	}
	npm, reads, err := findProgram("npm")
	if err != nil {
		return fmt.Errorf("%w; install Node with npm first", err)
	}
	ask := exec.Command("npm", "config", "get", "registry")
	ask.Dir = dir // not here, where a project's .npmrc would choose
	answer, err := ask.Output()
	registry, parseErr := url.Parse(strings.TrimSpace(string(answer)))
	if err = errors.Join(err, parseErr); err != nil {
		return fmt.Errorf("cannot ask npm for your registry: %w", err)
	}
	rule := registry.Host
	if addr, err := netip.ParseAddr(registry.Hostname()); registry.Hostname() == "localhost" || err == nil && (addr.IsLoopback() || addr.IsPrivate()) {
		rule = "lan:" + rule
	}
	say("installing %s into %s", pins.Package(agent), show.Name(dir))
	o := runOptions{req: api.NewTask{Keep: true}, workspace: dir, read: reads, allow: append(allow, rule), unhide: []string{"*"}, quiet: true}
	o.env = []string{"npm_config_registry=" + registry.Scheme + "://" + registry.Host + registry.Path, "PATH=" + filepath.Dir(npm[0]) + ":/usr/bin:/bin"}
	err = a.runTask(o, append(npm, "install", "--prefix", ".", "--save-exact", "--no-audit", "--no-fund", "--no-update-notifier", pins.Package(agent)))
	if status, ended := errors.AsType[exitStatus](err); !ended {
		return err
	} else if status != 0 {
		return errors.New("it was not installed; hutch show last lists any host that was refused, for you to --allow")
	}
	return nil
}
