package portal

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/core/index"
	"hutch/core/phrase"
)

const (
	// A request that is longer is answered only on its own page, where all of it is shown.
	glanceBytes, glanceLines = 2000, 24
	inboxReviews             = 10
	// newcomer is the number of tasks until which a box shows its guide.
	newcomer = 5
)

// request is an approval, with the task that asks.
type request struct {
	api.Approval
	Asker api.Task
	Words string
	Long  bool
}

// OverBudget reports whether more budget for the task would settle it.
func (r request) OverBudget() bool { return r.Has(api.OverBudget) }

func (p portal) request(v *view, id string, whole bool) (r request, err error) {
	if r.Approval, err = p.Approvals.Get(id); err != nil {
		return r, err
	}
	r.Asker, _ = p.Tasks.Get(v.Who, r.Task) // the task of an old one may be gone
	var spaced bytes.Buffer
	if r.Words = r.Text.Text; r.About == api.AboutCall && strings.Count(r.Words, "[")+strings.Count(r.Words, "{") < glanceBytes/2 && // or the indents could be huge
		json.Indent(&spaced, []byte(r.Words), "", "  ") == nil {
		r.Words = spaced.String()
	}
	if r.Long = !whole && (len(r.Words) > glanceBytes || strings.Count(r.Words, "\n") > glanceLines); r.Long {
		r.Words = ""
	}
	return r, nil
}

// requests returns those that are pending, oldest first, so that a new one moves no button.
func (p portal) requests(v *view, task string) (all []request, err error) {
	pending, err := p.Approvals.List(v.Who, task, true, mostCounted)
	all = make([]request, len(pending))
	for i := 0; i < len(pending) && err == nil; i++ {
		all[len(all)-1-i], err = p.request(v, pending[i].ID, false)
	}
	return all, err
}

// guide is what a new box's owner has done so far.
type guide struct{ Provider, Workspace, Task, Phone bool }

func (p portal) inbox(v *view) (any, error) {
	v.Title = "Inbox"
	requests, err := p.requests(v, "")
	reviews, reviewsErr := p.Tasks.List(index.Tasks{Group: index.ToReview, Limit: inboxReviews + 1})
	recent, recentErr := p.Tasks.List(index.Tasks{Limit: newcomer})
	workspaces, workspacesErr := p.Workspaces.List()
	done := &guide{len(p.Providers.List()) > 0, len(workspaces) > 0, len(recent) > 0, len(p.Devices.List()) > 1}
	if len(recent) == newcomer || *done == (guide{true, true, true, true}) || v.Who.Role() != api.Owner {
		done = nil
	}
	system, _ := p.System.Get() // most boxes have none
	return map[string]any{
		"System": system, "Requests": requests, "Reviews": paged(reviews, inboxReviews), "Recent": recent, "Guide": done,
		"Servers": slices.DeleteFunc(p.Connections.List(), func(c api.Connection) bool { return !phrase.WaitsForOwner(c) }),
		"Apps":    slices.DeleteFunc(p.Apps.List(), func(a api.App) bool { return a.Update == nil }),
	}, errors.Join(err, reviewsErr, recentErr, workspacesErr)
}

func (p portal) approval(v *view) (any, error) {
	v.Title = "Approval"
	return p.request(v, v.PathValue("id"), true)
}
