package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hutch/core/api"
	"hutch/core/tools"
	"hutch/internal/fault"
	"hutch/internal/limits"
)

// servers offers each server's granted tools under their own names, as that server would.
// It has sessions, without which a server could not ask its caller anything.
func (e *endpoint) servers() http.HandlerFunc {
	var handlers sync.Map
	return func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("server")
		if !slices.ContainsFunc(e.tools(), func(t api.Tool) bool { return t.Server == name }) {
			answer(w, nil, fault.NotFound.Errorf("the task has no tool of that server's; its owner can grant one with --tool"))
			return
		}
		handler, _ := handlers.LoadOrStore(name, sync.OnceValue(func() http.Handler { return e.sessions(name + ".") }))
		handler.(func() http.Handler)().ServeHTTP(w, r)
	}
}

func (e *endpoint) sessions(prefix string) http.Handler {
	server := e.newServer(prefix, &mcp.LoggingCapabilities{})
	leave := func(n int) {
		all := slices.Collect(server.Sessions())
		for _, session := range all[:max(len(all)-n, 0)] {
			go session.Close() // which waits for its calls
		}
	}
	context.AfterFunc(e.Life, func() { leave(0) })
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{MaxRequestBodyBytes: limits.EndpointBytes, StreamKeepAlive: progressEvery, SessionTimeout: limits.IdleSession})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Session-Id") == "" {
			leave(limits.ServerSessions - 1)
		}
		handler.ServeHTTP(w, r)
	})
}

// listener passes what a server says during a call to the client that made it. Sent under the
// call's own context, each goes on that call's stream.
func listener(ctx context.Context, session *mcp.ServerSession, p *progress) tools.Listener {
	return func(_ context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
		switch method {
		case tools.Progress:
			return pass(ctx, params, func(ctx context.Context, said *mcp.ProgressNotificationParams) (any, error) {
				return nil, p.report(ctx, *said)
			})
		case tools.Logging:
			return pass(ctx, params, func(ctx context.Context, said *mcp.LoggingMessageParams) (any, error) {
				return nil, session.Log(ctx, said)
			})
		}
		has := session.InitializeParams()
		switch {
		case session.ID() == "" || has == nil || has.Capabilities == nil:
		case method == tools.Sampling && has.Capabilities.Sampling != nil:
			return pass(ctx, params, session.CreateMessage)
		case method == tools.Elicitation:
			return pass(ctx, params, session.Elicit)
		}
		return nil, errors.New("the program that made this call does not take " + strings.TrimSuffix(method, "/create"))
	}
}

func pass[In, Out any](ctx context.Context, params json.RawMessage, send func(context.Context, *In) (Out, error)) (json.RawMessage, error) {
	var in In
	if err := json.Unmarshal(params, &in); err != nil {
		return nil, err
	}
	out, err := send(ctx, &in)
	if err != nil {
		return nil, err
	}
	return json.Marshal(out)
}
