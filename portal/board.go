package portal

import (
	"errors"
	"slices"

	"hutch/core/api"
	"hutch/core/index"
)

const (
	columnTasks = 10
	listTasks   = 15
)

type column struct {
	Name, Group, Empty string
	listing
}

var groups = map[string]index.Group{"live": index.Live, "review": index.ToReview, "finished": index.Finished}

func (p portal) board(v *view) (any, error) {
	v.Title = "Tasks"
	if words, group := v.FormValue("q"), v.FormValue("group"); words+group != "" {
		found, err := p.Tasks.List(index.Tasks{Group: groups[group], Words: words, Before: v.FormValue("before"), Limit: listTasks + 1})
		return map[string]any{"Found": paged(found, listTasks), "Searched": true}, err
	}
	drafts, err := p.Drafts.List()
	in := func(group string, limit int) []api.Task {
		tasks, listErr := p.Tasks.List(index.Tasks{Group: groups[group], Limit: limit + 1})
		err = errors.Join(err, listErr)
		return tasks
	}
	live := in("live", mostCounted)
	waits := func(t api.Task) bool { return len(t.Approvals) > 0 }
	running, waiting := slices.DeleteFunc(slices.Clone(live), waits), slices.DeleteFunc(live, func(t api.Task) bool { return !waits(t) })
	columns := []column{
		{"Running", "live", "Nothing runs.", paged(running, columnTasks)},
		{"Waiting", "live", "Nothing waits for you.", paged(waiting, columnTasks)},
		{"To review", "review", "No changes to review.", paged(in("review", columnTasks), columnTasks)},
		{"Finished", "finished", "Nothing has finished.", paged(in("finished", columnTasks), columnTasks)},
	}
	bare := len(drafts) == 0 && !slices.ContainsFunc(columns, func(c column) bool { return len(c.Tasks) > 0 })
	return map[string]any{"Drafts": drafts, "Columns": columns, "Bare": bare}, err
}
