package core

import (
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/internal/fault"
	"hutch/internal/show"
	"hutch/tasks/folder"
	"hutch/tasks/layer"
	"hutch/tasks/tree"
)

// inWorkspace turns paths as a person types them into clean ones below the workspace's top.
func inWorkspace(spec api.Spec, typed []api.Text) ([]api.Text, error) {
	var clean []api.Text
	for _, text := range typed {
		p := path.Clean(string(text))
		if folder.Within(p, spec.At()) {
			p = path.Clean("." + strings.TrimPrefix(p, spec.At()))
		}
		if text == "" || path.IsAbs(p) || folder.Within(p, "..") {
			return nil, fault.Invalid.Errorf("%s is not in the workspace; write a path from the top of %s", show.Name(text), show.Name(spec.Workspace))
		}
		clean = append(clean, api.Text(p))
	}
	return clean, nil
}

// selection is some paths of a workspace, with all below them. The folders above
// them are in it too, as false.
type selection map[api.Text]bool

func newSelection(paths ...api.Text) selection {
	s := selection{}
	for _, p := range paths {
		for above := range upwards(path.Dir(string(p))) {
			if !s[above] {
				s[above] = false
			}
		}
		s[p] = true
	}
	return s
}

// upwards yields p and each folder above it.
func upwards(p string) iter.Seq[api.Text] {
	return func(yield func(api.Text) bool) {
		for at := p; yield(api.Text(at)) && at != "."; {
			at = tree.Parent(at)
		}
	}
}

func (s selection) paths() []api.Text {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(p api.Text) bool { return !s[p] })
}

func (s selection) holds(p string) bool {
	if len(s) == 0 || s["."] {
		return s["."]
	}
	for at := range upwards(p) {
		if s[at] {
			return true
		}
	}
	return false
}

// takes reports whether c is in the selection, or makes a folder that it lies in.
func (s selection) takes(c layer.Change) bool {
	_, above := s[api.Text(c.Path)]
	return s.holds(c.Path) || above && c.New.Kind == layer.Dir && c.Old.Kind != layer.Dir
}
