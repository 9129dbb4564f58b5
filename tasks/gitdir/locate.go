package gitdir

import (
	"path"
	"regexp"
	"strings"

	"hutch/tasks/layer"
	"hutch/tasks/tree"
)

// locator finds the git directory that a path is in. Besides .git, that is any
// folder that git would take for one, before or after the changes: it reads such
// a folder's configuration as soon as someone's prompt runs git status there.
type locator struct {
	view    *layer.View
	changed map[string]layer.Kind // of the paths that mark a git directory
	found   map[string]string
	hooks   string // a folder of the work tree that git takes hooks from, if any
}

var hooksPath = regexp.MustCompile(`(?im)^\s*hookspath\s*=\s*"?([^"\r\n#;]*[^"\s#;])`)

func newLocator(view *layer.View, changes []layer.Change) (*locator, error) {
	l := &locator{view: view, changed: map[string]layer.Kind{}, found: map[string]string{}}
	for _, c := range changes {
		if name := path.Base(c.Path); name == "HEAD" || name == "objects" || name == "commondir" {
			l.changed[c.Path] = c.New.Kind
		}
	}
	config, err := read(&view.Sources, layer.InBase, ".git/config")
	if all := hooksPath.FindAllStringSubmatch(config.At, -1); len(all) > 0 {
		l.hooks = strings.TrimSuffix(path.Clean(all[len(all)-1][1]), "/_") // husky's call those one level up
	}
	return l, err
}

func (l *locator) isHook(p string) bool { return l.hooks != "" && strings.HasPrefix(p, l.hooks+"/") }

func (l *locator) wasGitDir(dir string) bool { return looksLikeOne(dir, l.view.InBase) }

func (l *locator) isGitDir(dir string) bool {
	return looksLikeOne(dir, func(p string) bool {
		if kind, changed := l.changed[p]; changed {
			return kind != layer.None
		}
		return l.view.InBase(p)
	})
}

func looksLikeOne(dir string, exists func(string) bool) bool {
	return exists(tree.Join(dir, "HEAD")) && (exists(tree.Join(dir, "objects")) || exists(tree.Join(dir, "commondir")))
}

// around returns the git directory that holds or is the folder dir, or nothing.
// One in another counts only as a submodule's.
func (l *locator) around(dir string) string {
	if found, known := l.found[dir]; known {
		return found
	}
	found := ""
	if dir != "." {
		found = l.around(path.Dir(dir))
	}
	if (found == "" || strings.HasPrefix(dir, tree.Join(found, "modules/"))) && (isDotGit(dir) || l.wasGitDir(dir) || l.isGitDir(dir)) {
		found = dir
	}
	l.found[dir] = found
	return found
}

// of returns the git directory that a change is to or in, or nothing.
func (l *locator) of(c layer.Change) string {
	if c.Old.Kind == layer.Dir || c.New.Kind == layer.Dir || isDotGit(c.Path) {
		return l.around(c.Path)
	}
	return l.around(path.Dir(c.Path))
}

func isDotGit(p string) bool { return strings.EqualFold(path.Base(p), ".git") }
