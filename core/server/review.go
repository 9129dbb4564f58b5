package server

import (
	"context"
	"net/http"

	"hutch/core"
	"hutch/core/api"
)

// Selected names some of a task's changes.
type Selected struct {
	Ref
	At    int      `query:"at" minimum:"0" doc:"A checkpoint"`
	Paths []string `query:"path,explode" doc:"Only the changes at or below these paths"`
}

func (in Selected) query() core.DiffQuery {
	return core.DiffQuery{At: in.At, Paths: api.Convert[api.Text](in.Paths)}
}

func (s *Server) routeReview() {
	s.route(operation(http.MethodGet, "/tasks/{id}/changes", "changes", "List what a task changed"),
		func(_ context.Context, who core.Caller, in *Selected) ([]api.Change, error) {
			return s.box.Review.Changes(who, in.ID, in.query())
		})
	s.stream(operation(http.MethodGet, "/tasks/{id}/diff", "diff", "Show what a task changed, in git's format"), "text/x-diff",
		func(_ context.Context, who core.Caller, in *struct {
			Selected
			Form string `query:"form" enum:"stat,patch" doc:"A line for each path, or all that git apply needs"`
		}, out *sink) error {
			return s.box.Review.Diff(who, in.ID, in.query(), in.Form, out)
		})
	s.withOptions("keep", "Write a task's changes to its workspace", s.box.Review.Keep)
	s.withOptions("undo", "Set a task's changes aside, or take them out again", s.box.Review.Undo)
	s.withOptions("redo", "Take an undo back", s.box.Review.Redo)
	s.onTask(http.MethodPost, "/checkpoint", "checkpoint", "Snapshot a running task's files", s.box.Tasks.Checkpoint)
	s.route(operation(http.MethodDelete, "/tasks/{id}", "remove", "Delete a task and free its storage"),
		func(ctx context.Context, who core.Caller, in *struct {
			Ref
			Force bool `query:"force" doc:"Even if its changes are pending"`
		}) (api.Task, error) {
			return s.box.Review.Remove(ctx, who, in.ID, in.Force)
		})
}
