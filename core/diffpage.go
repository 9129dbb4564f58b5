package core

import (
	"errors"
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/tasks/layer"
	"hutch/tasks/patch"
)

// Paging bounds a part of a diff: its first change, its most changes, and the most bytes of one and of all.
type Paging struct{ From, Changes, EachBytes, Bytes int }

// FileDiff is one change, with its part of a diff.
type FileDiff struct {
	api.Change
	Diff string
	Cut  bool
}

// Page returns a part of what a task changed, and the number of all its changes. It compares only the files of that part.
func (v *Review) Page(who Caller, ref string, q DiffQuery, p Paging) (page []FileDiff, total int, err error) {
	err = v.inspect(who, ref, q, func(c changes) error {
		list, err := c.list()
		byPath := map[api.Text]layer.Change{}
		for _, change := range slices.Concat(c.Guarded, c.Files) {
			byPath[api.Text(change.Path)] = change
		}
		total = len(list)
		for i := max(p.From, 0); i < total && len(page) < p.Changes && p.Bytes > 0 && err == nil; i++ {
			out, item := &bounded{room: p.EachBytes}, list[i]
			if change, has := byPath[item.ID]; has && item.From == "" {
				err = patch.Write(out, c.sources, []layer.Change{change}, false)
			} else if has {
				err = patch.Write(out, c.sources, []layer.Change{byPath[item.From], change}, false)
			}
			if page, p.Bytes = append(page, FileDiff{item, out.text.String(), errors.Is(err, errNoRoom)}), p.Bytes-out.text.Len(); errors.Is(err, errNoRoom) {
				err = nil
			}
		}
		return err
	})
	return page, total, err
}

var errNoRoom = errors.New("there is no more room")

// bounded takes so many bytes, and then fails.
type bounded struct {
	text strings.Builder
	room int
}

func (b *bounded) Write(p []byte) (int, error) {
	n, _ := b.text.Write(p[:min(len(p), b.room-b.text.Len())]) // it does not fail
	if n < len(p) {
		return n, errNoRoom
	}
	return n, nil
}
