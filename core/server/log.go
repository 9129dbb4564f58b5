package server

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"hutch/core"
	"hutch/core/api"
	"hutch/core/index"
	"hutch/core/parse"
	"hutch/core/record"
)

func (s *Server) routeLog() {
	s.stream(operation(http.MethodGet, "/events", "events", "Read the action log, one event a line"), "application/jsonl",
		func(ctx context.Context, who core.Caller, in *struct {
			Task   string   `query:"task"`
			Kinds  []string `query:"kind" doc:"Such as call.finished, or call for all of those"`
			Since  string   `query:"since" doc:"A time in RFC 3339, a date and time of the box's, or how long ago"`
			Until  string   `query:"until" doc:"The same; a date alone includes that day"`
			After  int64    `query:"after" doc:"The seq of the last event already seen"`
			Follow bool     `query:"follow"`
		}, out *sink) (err error) {
			f := index.Filter{After: in.After, Kinds: in.Kinds}
			if f.Since, f.Until, err = parse.Period(in.Since, in.Until, time.Now()); err == nil {
				err = record.CheckKinds(in.Kinds)
			}
			if in.Task != "" && err == nil {
				f.Task, err = s.box.Ledger.TaskID(who.UID, in.Task)
			}
			if err != nil {
				return err
			}
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(s.Closing, cancel)()
			return s.box.Ledger.Copy(ctx, f, in.Follow, out, out.flush)
		})
	s.route(operation(http.MethodGet, "/log/checkpoint", "log-checkpoint", "Sign the log as it is"),
		func(_ context.Context, _ core.Caller, in *struct {
			Since int64 `query:"since" doc:"The events of an earlier checkpoint, to prove that it has only grown"`
		}) (api.Checkpoint, error) {
			return s.box.Ledger.CheckpointSince(in.Since)
		})
	s.route(operation(http.MethodPost, "/log/verify", "verify-log", "Check that the log is as it was written"),
		func(_ context.Context, _ core.Caller, in *struct{ Body *api.Verify }) (api.Verified, error) {
			return s.box.Ledger.Verify(cmp.Or(in.Body, &api.Verify{}).Against)
		})
	s.route(operation(http.MethodGet, "/tasks/{id}/receipt", "receipt", "Export a task's events, with proofs that need no box"),
		func(_ context.Context, who core.Caller, in *Ref) (api.Receipt, error) {
			id, err := s.box.Ledger.TaskID(who.UID, in.ID)
			if err != nil {
				return api.Receipt{}, err
			}
			return s.box.Ledger.Receipt(id)
		})
}
