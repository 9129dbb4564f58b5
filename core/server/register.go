package server

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"hutch/core"
	"hutch/core/api"
	"hutch/core/web"
	"hutch/internal/limits"
)

type body[T any] struct{ Body T }

// route registers a handler that answers with JSON.
func (s *Server) route[In, Out any](op huma.Operation, handle func(context.Context, core.Caller, *In) (Out, error)) {
	s.register(op, func(ctx context.Context, who core.Caller, in *In) (*body[Out], error) {
		out, err := handle(ctx, who, in)
		return &body[Out]{out}, err
	})
}

func (s *Server) register[In, Out any](op huma.Operation, handle func(context.Context, core.Caller, *In) (*Out, error)) {
	op.BodyReadTimeout = -1 // it would also cut off a long answer
	op.MaxBodyBytes = cmp.Or(op.MaxBodyBytes, limits.RequestBytes)
	huma.Register(s.api, op, func(ctx context.Context, in *In) (*Out, error) {
		who, err := web.Caller(ctx)
		if err != nil {
			return nil, problem(op, err)
		}
		out, err := handle(ctx, who, in)
		return out, problem(op, err)
	})
}

func operation(method, path, id, summary string) huma.Operation {
	return huma.Operation{Method: method, Path: "/v1" + path, OperationID: id, Summary: summary}
}

type nothing struct{}

// Ref names a task in a path. It is exported because huma reads only such embedded fields.
type Ref struct {
	ID string `path:"id" doc:"A task's id, a unique start of it, or last"`
}

func (s *Server) onTask(method, path, id, summary string, do func(context.Context, core.Caller, string) (api.Task, error)) {
	s.route(operation(method, "/tasks/{id}"+path, id, summary),
		func(ctx context.Context, who core.Caller, in *Ref) (api.Task, error) { return do(ctx, who, in.ID) })
}

func (s *Server) onPost[In, Out any](path, id, summary string, do func(core.Caller, In) (Out, error)) {
	s.route(operation(http.MethodPost, path, id, summary), func(_ context.Context, who core.Caller, in *body[In]) (Out, error) { return do(who, in.Body) })
}

func (s *Server) listing[T any](path, id, summary string, list func() ([]T, error)) {
	s.route(operation(http.MethodGet, path, id, summary), func(context.Context, core.Caller, *nothing) ([]T, error) { return list() })
}

// working registers an act on a named thing that may take a while.
func (s *Server) working[Out any](path, id, summary string, do func(context.Context, core.Caller, string) (Out, error)) {
	s.route(operation(http.MethodPost, path, id, summary), func(ctx context.Context, who core.Caller, in *Named) (Out, error) { return do(ctx, who, in.Name) })
}

func (s *Server) acting[Out any](method, path, id, summary string, do func(core.Caller) (Out, error)) {
	s.route(operation(method, path, id, summary), func(_ context.Context, who core.Caller, _ *nothing) (Out, error) { return do(who) })
}

// namedBody is a request about something with a name.
type namedBody[T any] struct {
	Named
	Body T
}

func (s *Server) onNamed[Out any](method, path, id, summary string, do func(core.Caller, string) (Out, error)) {
	s.route(operation(method, path, id, summary), func(_ context.Context, who core.Caller, in *Named) (Out, error) { return do(who, in.Name) })
}

func (s *Server) onNamedWith[In, Out any](path, id, summary string, do func(core.Caller, string, In) (Out, error)) {
	s.route(operation(http.MethodPost, path, id, summary),
		func(_ context.Context, who core.Caller, in *namedBody[In]) (Out, error) {
			return do(who, in.Name, in.Body)
		})
}

// withOptions registers an act on a task whose body may be left out.
func (s *Server) withOptions[Options any](verb, summary string, do func(context.Context, core.Caller, string, Options) (api.Task, error)) {
	s.route(operation(http.MethodPost, "/tasks/{id}/"+verb, verb, summary), func(ctx context.Context, who core.Caller, in *struct {
		Ref
		Body *Options
	}) (api.Task, error) {
		return do(ctx, who, in.ID, *cmp.Or(in.Body, new(Options)))
	})
}

// Named is a name in a path.
type Named struct {
	Name string `path:"name"`
}
