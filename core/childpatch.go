package core

import (
	"io"
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/internal/fault"
	"hutch/internal/limits"
	"hutch/tasks/layer"
	"hutch/tasks/lines"
	"hutch/tasks/patch"
)

// childPatch writes the changes of a child that has ended, as a patch to the task's files as they are now.
// The task applies it by itself, since nothing outside writes to a layer that is mounted.
func (r *run) childPatch(id string, w io.Writer) error {
	if err := r.ownChild(id); err != nil {
		return err
	}
	t, s := r.snapshot(), r.owner
	child, err := s.Get(callerOf(&t), id)
	if err != nil {
		return err
	}
	if !child.State.Ended() || child.Changes != api.Pending && child.Changes != api.Undone { // a power cut can take a merge back
		return fault.Conflict.Errorf("the child is %s, and its changes are %s; there is nothing to merge", child.State, child.Changes)
	}
	return s.files.withStill(&t, r, 0, func(mine *layer.View) error {
		return s.review.inspect(callerOf(&t), id, DiffQuery{}, func(theirs changes) error {
			if err := rebase(theirs, mine); err != nil {
				return err
			}
			made := func(c layer.Change) bool { return c.Old.Source == layer.Inline && c.Old == c.New } // by both sides alike
			return patch.Write(w, theirs.sources, slices.DeleteFunc(theirs.Files, made), true)
		})
	})
}

// rebase makes each change to a text that both sides have edited one from mine, if the two merge.
func rebase(theirs changes, mine *layer.View) error {
	own, err := mine.Changes()
	now := map[string]layer.Entry{}
	for _, c := range own {
		now[c.Path] = c.New
	}
	for i, held := 0, int64(0); i < len(theirs.Files) && err == nil && held < limits.MergedText; i++ {
		c := &theirs.Files[i]
		if c.Old.Kind != layer.File || c.New.Kind != layer.File || now[c.Path].Kind != layer.File {
			continue
		}
		text := func(from *layer.Sources, e layer.Entry) (text []string) {
			if err == nil {
				text, _, err = from.Text(e)
			}
			return text
		}
		base, ours, other := text(theirs.sources, c.Old), text(&mine.Sources, now[c.Path]), text(theirs.sources, c.New)
		merged, conflicts := lines.Merge(base, ours, other, func(ours, _ []string) []string { return ours })
		if conflicts == 0 && min(len(base), len(ours), len(other)) > 0 {
			c.Old, c.New = layer.Holding(strings.Join(ours, ""), c.Old.Mode), layer.Holding(strings.Join(merged, ""), c.New.Mode)
			held += c.Old.Size + c.New.Size
		}
	}
	return err
}

// childMerged sets aside a child's changes, which are now its parent's.
func (r *run) childMerged(id string) error {
	if err := r.ownChild(id); err != nil {
		return err
	}
	return r.owner.setAside(callerOf(new(r.snapshot())), id)
}
