package server

import (
	"context"
	"encoding/json"
	"math"
	"net/http"

	"hutch/core"
	"hutch/core/api"
	"hutch/internal/frames"
)

func (s *Server) routeWorkspaces() {
	s.route(operation(http.MethodGet, "/workspaces", "list-workspaces", "List the workspaces that live in the box"),
		func(context.Context, core.Caller, *nothing) ([]api.Workspace, error) { return s.box.Workspaces.List() })
	s.route(operation(http.MethodPost, "/workspaces/{name}", "create-workspace", "Make an empty workspace"),
		func(ctx context.Context, who core.Caller, in *Named) (api.Workspace, error) {
			return s.box.Workspaces.Create(ctx, who, in.Name)
		})
	s.route(operation(http.MethodDelete, "/workspaces/{name}", "remove-workspace", "Delete a workspace and its files"),
		func(ctx context.Context, who core.Caller, in *struct {
			Named
			Force bool `query:"force" doc:"Even if tasks have pending changes to it"`
		}) (api.Workspace, error) {
			return s.box.Workspaces.Remove(ctx, who, in.Name, in.Force)
		})
	s.stream(operation(http.MethodGet, "/workspaces/{name}/archive", "archive-workspace", "Download a workspace"), "application/octet-stream",
		func(ctx context.Context, who core.Caller, in *struct {
			Named
			Format string `query:"format" enum:"tar,tar.gz,zip" default:"tar"`
		}, out *sink) error {
			return s.box.Workspaces.Archive(ctx, who, in.Name, in.Format, out)
		})
	s.stream(operation(http.MethodGet, "/workspaces/{name}/file", "read-file", "Download one file of a workspace"), "application/octet-stream",
		func(_ context.Context, who core.Caller, in *struct {
			Named
			Path string `query:"path" required:"true"`
		}, out *sink) error {
			return s.box.Workspaces.Read(who, in.Name, in.Path, math.MaxInt64, out)
		})
	upload := takingBytes(operation(http.MethodPost, "/workspaces/{name}/upload", "upload", "Unpack a tar or zip archive in a workspace, which is made if need be"))
	s.route(upload, func(ctx context.Context, who core.Caller, in *struct {
		Named
		Raw
		Import bool `query:"import" doc:"Only if the workspace is new or empty"`
	}) (api.Workspace, error) {
		return s.box.Workspaces.Upload(ctx, who, in.Name, in.body, in.Import)
	})
	s.longCopy("import", "Fill a new or empty workspace", s.box.Workspaces.Import)
	s.longCopy("export", "Copy a workspace to a folder", s.box.Workspaces.Export)
}

func (s *Server) longCopy[Body any](verb, summary string, do func(context.Context, core.Caller, string, Body, core.Progress) (api.Workspace, error)) {
	op := operation(http.MethodPost, "/workspaces/{name}/"+verb, verb+"-workspace", summary)
	op.Description = "Frames as for a task's output: type 5, the bytes done and the total, then 9, the workspace as JSON, or 8, why it failed."
	s.stream(op, "application/octet-stream", func(ctx context.Context, who core.Caller, in *struct {
		Named
		Body Body
	}, out *sink) error {
		w, err := do(ctx, who, in.Name, in.Body, out.progress)
		if err != nil {
			return out.refuse(err)
		}
		data, err := json.Marshal(w)
		if err == nil {
			_, err = out.Write(frames.New(frames.Report, data))
		}
		return err
	})
}
