// Package kit is what the apps that come with Hutch share.
package kit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hutch/core/api"
	"hutch/internal/limits"
)

// Tool answers a call. The key is the same each time that one call is tried.
type Tool func(ctx context.Context, key string, input json.RawMessage) (string, error)

// Taking makes a tool of a function.
func Taking[In any](do func(ctx context.Context, key string, in In) (string, error)) Tool {
	return func(ctx context.Context, key string, input json.RawMessage) (string, error) {
		var in In
		if err := json.Unmarshal(input, &in); err != nil {
			return "", err
		}
		return do(ctx, key, in)
	}
}

// Unsure is the error of a call that may have had its effect even so.
type Unsure struct{ Cause error }

func (u Unsure) Error() string { return u.Cause.Error() }

// Serve answers on stdin and stdout. The tools' descriptions and schemas are in the manifest, which is where the core reads them.
func Serve(name string, tools map[string]Tool) error {
	server := mcp.NewServer(&mcp.Implementation{Name: name, Version: api.Version}, nil)
	for name, tool := range tools {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type": "object"}`)}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			key, _ := req.Params.Meta[api.MetaKey].(string)
			text, err := tool(ctx, key, req.Params.Arguments)
			result := &mcp.CallToolResult{IsError: err != nil}
			if err != nil {
				_, unsure := errors.AsType[Unsure](err)
				text, result.Meta = err.Error(), mcp.Meta{api.MetaUnsure: unsure}
			}
			result.Content = []mcp.Content{&mcp.TextContent{Text: text}}
			return result, nil
		})
	}
	return server.Run(context.Background(), &mcp.StdioTransport{})
}

// Fetch makes one request, and follows no redirect.
func Fetch(r *http.Request, limit time.Duration) (status int, body []byte, _ error) {
	ctx, cancel := context.WithTimeout(r.Context(), limit)
	defer cancel()
	reply, err := http.DefaultTransport.RoundTrip(r.WithContext(ctx))
	if err != nil {
		return 0, nil, err
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(reply.Body, limits.ServiceReply+1)); len(body) > limits.ServiceReply {
		err = fmt.Errorf("its answer is over %d bytes", limits.ServiceReply)
	}
	return reply.StatusCode, body, err
}
