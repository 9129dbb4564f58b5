package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"hutch/core"
	"hutch/internal/frames"
)

// sink is a streamed answer, which can still become an error until it has begun.
type sink struct {
	w     http.ResponseWriter
	begun bool
	lost  bool // the caller has gone, or has stalled

	reporting sync.Mutex // held while progress is on its way
}

// settle waits for any progress to be sent.
func (s *sink) settle() {
	s.reporting.Lock()
	defer s.reporting.Unlock()
}

func (s *sink) Write(p []byte) (int, error) {
	s.settle()
	s.begun = true
	n, err := s.w.Write(p)
	s.lost = s.lost || err != nil
	return n, err
}

func (s *sink) flush() error {
	s.settle()
	s.begun = true
	err := http.NewResponseController(s.w).Flush()
	s.lost = s.lost || err != nil
	return err
}

// progress never waits for the caller, since the work that it reports holds its folder's lock.
func (s *sink) progress(done, total int64) {
	if !s.reporting.TryLock() {
		return
	}
	s.begun = true
	go func() {
		defer s.reporting.Unlock()
		_, _ = s.w.Write(frames.New(frames.Progress, fmt.Append(nil, done, total))) // a caller that is gone cancels the work
		_ = http.NewResponseController(s.w).Flush()
	}()
}

// refuse reports a failure in a frame, if progress has been reported.
func (s *sink) refuse(err error) error {
	if s.begun {
		_, err = s.Write(frames.New(frames.Refused, []byte(err.Error())))
	}
	return err
}

// stream registers a handler that writes its own answer.
func (s *Server) stream[In any](op huma.Operation, contentType string, handle func(context.Context, core.Caller, *In, *sink) error) {
	op.Responses = map[string]*huma.Response{"200": {Description: "A stream", Content: map[string]*huma.MediaType{contentType: {}}}}
	s.register(op, func(ctx context.Context, who core.Caller, in *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(hc huma.Context) {
			_, w := humago.Unwrap(hc)
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Content-Disposition", "attachment") // no browser is to show what a task has written
			out := &sink{w: w}
			defer out.settle()
			err := handle(ctx, who, in, out)
			if err != nil && out.begun {
				if ctx.Err() == nil && !out.lost {
					_ = problem(op, err) // which logs what the caller can no longer be told
				}
				panic(http.ErrAbortHandler) // so that it cannot pass for a whole answer
			}
			if failure, ok := errors.AsType[huma.StatusError](problem(op, err)); ok {
				_ = huma.WriteErr(s.api, hc, failure.GetStatus(), failure.Error()) // the caller may be gone
			}
		}}, nil
	})
}
