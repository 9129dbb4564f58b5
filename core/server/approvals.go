package server

import (
	"cmp"
	"context"
	"net/http"

	"hutch/core"
	"hutch/core/api"
)

// ApprovalRef names an approval in a path.
type ApprovalRef struct {
	ID string `path:"id" doc:"An approval's id, or a unique start of it"`
}

func (s *Server) routeApprovals() {
	s.route(operation(http.MethodGet, "/approvals", "list-approvals", "List approvals, newest first, with the start of each one's text"),
		func(_ context.Context, who core.Caller, in *struct {
			Task  string `query:"task"`
			All   bool   `query:"all" doc:"Also those that are decided"`
			Limit int    `query:"limit" default:"1000" minimum:"1" maximum:"10000"`
		}) ([]api.Approval, error) {
			return s.box.Approvals.List(who, in.Task, !in.All, in.Limit)
		})
	s.route(operation(http.MethodGet, "/approvals/{id}", "get-approval", "Describe an approval, with all of its text"),
		func(_ context.Context, _ core.Caller, in *ApprovalRef) (api.Approval, error) {
			return s.box.Approvals.Get(in.ID)
		})
	for verb, approve := range map[string]bool{"approve": true, "deny": false} {
		s.route(operation(http.MethodPost, "/approvals/{id}/"+verb, verb, "Answer an approval with "+verb+"; an answer that comes too late is told the outcome, with status 409"),
			func(_ context.Context, who core.Caller, in *struct {
				ApprovalRef
				Body *api.Answer
			}) (api.Approval, error) {
				return s.box.Approvals.Answer(who, in.ID, approve, *cmp.Or(in.Body, new(api.Answer)))
			})
	}
	s.route(operation(http.MethodGet, "/budget", "get-budget", "Describe the box's limits on spending"),
		func(context.Context, core.Caller, *nothing) (api.Budget, error) { return s.box.Budgets.Get(), nil })
	s.onPost("/budget", "set-budget", "Change the box's limits on spending", s.box.Budgets.Set)
	s.listing("/spending", "spending", "List what the box has spent on each day of the last year", func() ([]api.Spent, error) { return s.box.Budgets.Days(366) })
	s.withOptions("budget", "Change a task's budget", s.box.Budgets.SetTask)
	s.route(operation(http.MethodGet, "/tools", "list-tools", "List the tools that tasks can be granted"),
		func(context.Context, core.Caller, *nothing) ([]api.Tool, error) { return s.box.Tools.List(), nil })
	s.onNamedWith("/tools/{name}", "add-tool", "Declare a tool that posts its input to a URL", s.box.Tools.Add)
	s.onNamed(http.MethodDelete, "/tools/{name}", "remove-tool", "Delete a tool", s.box.Tools.Remove)
}
