package endpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"hutch/core/api"
	"hutch/core/tools"
	"hutch/internal/limits"
)

// metaResult names, in a result's _meta, what the core knows of it.
const metaResult = "hutch/result"

func (e *endpoint) mcp() http.Handler {
	server := sync.OnceValue(func() *mcp.Server { return e.newServer("", nil) })
	return cancellable(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server() },
		&mcp.StreamableHTTPOptions{Stateless: true, MaxRequestBodyBytes: limits.EndpointBytes, PropagateRequestCancellation: true, StreamKeepAlive: progressEvery}))
}

// newServer offers the task's tools whose names have a prefix, without that.
func (e *endpoint) newServer(prefix string, logging *mcp.LoggingCapabilities) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "hutch", Version: api.Version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}, Logging: logging},
	})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler { return e.route(prefix, next) })
	return server
}

// cancellable ends a request that another one cancels, which a server without sessions
// does not do by itself. Then the call has not had its answer, and the client's next try takes it up.
func cancellable(next http.Handler) http.Handler {
	var underWay sync.Map // the cancel of each request, by its id
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // it has been read ahead
		id, method := gjson.GetBytes(body, "id").Raw, gjson.GetBytes(body, "method").Str
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		switch method {
		case "notifications/cancelled":
			if other, ok := underWay.Load(gjson.GetBytes(body, "params.requestId").Raw); ok {
				(*other.(*context.CancelFunc))()
			}
		case "tools/call":
			underWay.Store(id, &cancel)
			defer underWay.CompareAndDelete(id, &cancel)
		}
		r = r.WithContext(context.WithValue(r.Context(), waitKey{}, ctx))
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// waitKey holds a context that ends when a request's client leaves or cancels it, under any version of the protocol.
type waitKey struct{}

// route answers for the tools itself, since they are the desk's to know and to refuse.
func (e *endpoint) route(prefix string, next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (_ mcp.Result, err error) {
		defer func() { // the SDK would let a panic end the core
			if p := recover(); p != nil {
				err = errors.New(forTask(fmt.Errorf("%s panicked: %v", method, p)))
			}
		}()
		if call, ok := req.(*mcp.CallToolRequest); ok {
			return e.callTool(ctx, prefix, call), nil
		}
		result, err := next(ctx, method, req)
		if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
			for _, t := range e.tools() {
				if name, has := strings.CutPrefix(t.ID, prefix); has {
					list.Tools = append(list.Tools, &mcp.Tool{Name: name, Description: t.Description, InputSchema: t.Schema})
				}
			}
		}
		return result, err
	}
}

func (e *endpoint) callTool(ctx context.Context, prefix string, req *mcp.CallToolRequest) *mcp.CallToolResult {
	p := &progress{req: req}
	defer p.keepAlive(ctx)()
	hears := listener(ctx, req.Session, p)
	if waits, ok := ctx.Value(waitKey{}).(context.Context); ok {
		ctx = waits
	}
	key, _ := req.Params.Meta[api.MetaKey].(string)
	result, err := e.call(tools.WithListener(ctx, hears), api.Call{Key: key, Tool: prefix + req.Params.Name, Input: req.Params.Arguments})
	if err != nil {
		result = api.Result{Text: forTask(err), Failed: true}
	}
	out := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: result.Text}}, IsError: result.Failed}
	if whole := new(mcp.CallToolResult); result.MCP != nil && json.Unmarshal(result.MCP, whole) == nil {
		out.Content, out.StructuredContent = whole.Content, whole.StructuredContent
	}
	for _, note := range result.Notes() {
		out.Content = append(out.Content, &mcp.TextContent{Text: "hutch: " + note})
	}
	if result.Text, result.MCP = "", nil; result.ID != "" {
		out.Meta = mcp.Meta{metaResult: result}
	}
	return out
}
