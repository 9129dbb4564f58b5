// Package endpoint is all of the core that a task can reach: its own desk, as MCP
// and as the JSON that the hutch command speaks. Nothing here can answer an approval.
package endpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"hutch/core/api"
	"hutch/core/desk"
	"hutch/internal/fault"
	"hutch/internal/jsonsize"
	"hutch/internal/limits"
)

const modelPath = "/model/v1"

// Task is what an endpoint serves.
type Task struct {
	Life     context.Context
	Desk     *desk.Desk
	App      App
	Builtins []Builtin
	Model    http.Handler // of the paths below /model/v1
	Brief    func(seen int) (api.Brief, error)
	Patch    func(child string, w io.Writer) error
	Merged   func(child string) error
	// Refused is told of each request that is not the task's to make.
	Refused func(what, why string)
}

type endpoint struct {
	Task
	turns chan struct{}
}

// New returns a task's endpoint.
func New(t Task) http.Handler {
	e, d, refused := &endpoint{t, make(chan struct{}, limits.EndpointRequests)}, t.Desk, t.Refused
	e.Builtins = append([]Builtin{askOwner(d)}, t.Builtins...)
	mux := http.NewServeMux()
	mux.Handle("/mcp", e.mcp())
	mux.Handle("/mcp/{server}", e.servers())
	e.routeApp(mux)
	mux.Handle(modelPath+"/", http.StripPrefix(modelPath, t.Model))
	mux.Handle("POST /v1/call", handle(e.call))
	mux.Handle("POST /v1/ask", handle(d.Ask))
	mux.Handle("POST /v1/step", handle(func(_ context.Context, s api.NewStep) (api.Step, error) { return d.StartStep(s) }))
	mux.Handle("POST /v1/step/end", handle(func(_ context.Context, s api.Step) (api.Step, error) { return d.FinishStep(s) }))
	mux.HandleFunc("GET /v1/tools", func(w http.ResponseWriter, _ *http.Request) { answer(w, e.tools(), nil) })
	mux.Handle("POST /v1/agent/brief", handle(func(_ context.Context, seen int) (api.Brief, error) { return t.Brief(seen) }))
	mux.Handle("POST /v1/agent/earlier", handle(func(ctx context.Context, _ struct{}) ([]api.EarlierCall, error) { return d.Earlier(ctx) }))
	mux.Handle("POST /v1/agent/conclude", handle(func(_ context.Context, c api.Conclusion) (bool, error) { return d.Conclude(c) }))
	mux.Handle("POST /v1/children/merged", handle(func(_ context.Context, child string) (bool, error) { return true, t.Merged(child) }))
	mux.HandleFunc("GET /v1/children/{id}/patch", func(w http.ResponseWriter, r *http.Request) {
		out := &tracked{Writer: w}
		out.finish(w, t.Patch(r.PathValue("id"), out))
	})
	// Some agents greet their provider first, which is no attempt at anything.
	mux.HandleFunc("HEAD /model/api/hello", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		const why = "a task's endpoint has only its tools, questions and steps"
		refused(r.Method+" "+r.URL.EscapedPath(), why)
		answer(w, nil, fault.NotFound.Errorf(why+"; to reach other hosts, name this address in HTTPS_PROXY"))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case e.turns <- struct{}{}:
			defer func() { <-e.turns }()
			if err := readAhead(w, r); err != nil {
				answer(w, nil, err)
				return
			}
			mux.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
}

var errValues = fault.TooLarge.Errorf("the request has over %d values; send fewer", limits.EndpointValues)

// readAhead bounds a body, unless the model gateway does. It reads to the end, or nothing would notice the caller leave.
func readAhead(w http.ResponseWriter, r *http.Request) error {
	if strings.HasPrefix(r.URL.Path, modelPath+"/") {
		return nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limits.EndpointBytes))
	r.Body = io.NopCloser(bytes.NewReader(body))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return fault.TooLarge.Errorf("the request is over %d bytes; send less", limits.EndpointBytes)
	} else if err != nil {
		return fault.Invalid.Errorf("the request could not be read (%w); send it again", err)
	}
	input := map[int]string{1: "input"} // which the desk decodes, one at a time
	if gjson.GetBytes(body, "method").Str == "tools/call" {
		input = map[int]string{2: "arguments"}
	}
	if jsonsize.Over(body, limits.EndpointValues, input) {
		return errValues
	}
	return nil
}

type tracked struct {
	io.Writer
	begun bool
}

func (t *tracked) Write(p []byte) (int, error) {
	t.begun = true
	return t.Writer.Write(p)
}

func (t *tracked) finish(w http.ResponseWriter, err error) {
	if err != nil && t.begun {
		panic(http.ErrAbortHandler) // so that it cannot pass for a whole answer
	} else if err != nil {
		answer(w, nil, err)
	}
}

func handle[In, Out any](do func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = json.Unmarshal(body, &in)
		}
		if err != nil {
			answer(w, nil, fault.Invalid.Errorf("the request is not JSON of the form that this path takes: %w", err))
			return
		}
		out, err := do(r.Context(), in)
		answer(w, out, err)
	}
}

func answer(w http.ResponseWriter, out any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		w.WriteHeader(fault.Status(err))
		out = map[string]string{"detail": forTask(err)}
	}
	_ = json.NewEncoder(w).Encode(out) // the caller may be gone
}

// forTask keeps the box's own failures, which can name its files, from the task.
func forTask(err error) string {
	if fault.KindOf(err) != fault.Internal {
		return err.Error()
	}
	if !errors.Is(err, context.Canceled) {
		slog.Error("a task's request failed", "err", err)
	}
	return "the box could not record the request; its owner can see why in hutchd's log"
}
