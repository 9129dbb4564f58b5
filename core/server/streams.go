package server

import (
	"context"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"hutch/core"
	"hutch/core/api"
	"hutch/internal/frames"
	"hutch/internal/limits"
)

func (s *Server) routeStreams() {
	output := operation(http.MethodGet, "/tasks/{id}/output", "output", "Read a task's output")
	output.Description = "Frames of a type byte, a big-endian 32-bit length and the data. " +
		"Types: 1 stdout, 2 stderr, 3 the command was suspended, 11 an approval that it waits for, as JSON, 9 the ended task as JSON if it has changes, refusals or trouble to report, 4 its exit status."
	s.stream(output, "application/octet-stream",
		func(ctx context.Context, who core.Caller, in *struct {
			Ref
			Offset int64 `query:"offset" minimum:"0" doc:"The bytes of type 1 and 2 frames already read, headers included"`
			Follow bool  `query:"follow" doc:"Go on until the task ends"`
			Pace   bool  `query:"pace" doc:"Make the command wait for this reader, as in a pipe"`
		}, out *sink) error {
			return s.box.Tasks.Output(ctx, who, in.ID, core.OutputQuery{Offset: in.Offset, Follow: in.Follow, Pace: in.Pace}, out, out.flush)
		})

	run := operation(http.MethodPost, "/run", "run", "Start a task and follow its output")
	run.Description = "Frames as for a task's output, after: type 5, the bytes done and the total of a long start; 10, a note on what it does not get; " +
		"then 6, the id of the started task, or 7, that of a queued one, or 8, why no task was made."
	s.stream(run, "application/octet-stream", s.run)

	input := operation(http.MethodPost, "/tasks/{id}/input", "input", "Write to a task's stdin")
	input.MaxBodyBytes = limits.InputBytes
	input.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{"application/octet-stream": {}}}
	s.route(input, func(ctx context.Context, who core.Caller, in *struct {
		Ref
		Offset  int64 `query:"offset" default:"-1" minimum:"-1" doc:"Where in the input these bytes go, so that a write can be repeated; -1 appends"`
		EOF     bool  `query:"eof"`
		Keys    bool  `query:"keys" doc:"A person typed this: it does not wait for a queued or paused task, and Ctrl-C stops one"`
		RawBody []byte
	}) (api.Input, error) {
		if in.Keys {
			return s.box.Tasks.Type(ctx, who, in.ID, in.RawBody)
		}
		return s.box.Tasks.Input(ctx, who, in.ID, in.Offset, in.RawBody, in.EOF)
	})
	s.api.OpenAPI().Paths[input.Path].Post.RequestBody.Required = false

	s.register(operation(http.MethodPost, "/tasks/{id}/control", "control", "Pass on a signal, a terminal size or a closed stream"),
		func(_ context.Context, who core.Caller, in *struct {
			Ref
			Body api.Control
		}) (*nothing, error) {
			return &nothing{}, s.box.Tasks.Control(who, in.ID, in.Body)
		})
}

// run spares a client that waits for its task a second request.
func (s *Server) run(ctx context.Context, who core.Caller, in *body[api.NewTask], out *sink) error {
	t, err := s.box.Tasks.Create(ctx, who, in.Body, out.progress)
	if err != nil {
		return out.refuse(err)
	}
	var opening []byte
	for _, note := range t.Notes {
		opening = append(opening, frames.New(frames.Note, []byte(note))...)
	}
	for _, p := range t.Previews {
		opening = append(opening, frames.New(frames.Note, fmt.Appendf(nil, "its port %d is at %s", p.Port, p.URL()))...)
	}
	first := frames.Accepted
	if t.State == api.Queued {
		first = frames.Queued
	}
	if _, err := out.Write(append(opening, frames.New(first, []byte(t.ID))...)); err != nil {
		return err
	}
	return s.box.Tasks.Output(ctx, who, t.ID, core.OutputQuery{Follow: true, Pace: true, Notes: first == frames.Queued}, out, out.flush)
}
