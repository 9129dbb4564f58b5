package relay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hutch/core/api"
	"hutch/core/tools"
)

// linger lets a call's last words reach its task, since the SDK hands over a result ahead of the notifications before it.
const linger = 20 * time.Millisecond

// hearing is how long a task has to take a notification. A server's come one at a time, so those for other tasks wait meanwhile.
const hearing = time.Second

type call struct {
	tools.Call
	spoke   atomic.Bool
	telling sync.Mutex
}

// Call makes a call, unless may refuses it once the server is up and its tools are known.
func (s *Server) Call(ctx context.Context, tool string, c tools.Call, may func() error) tools.Outcome {
	var (
		result *mcp.CallToolResult
		heard  bool // the server may have had the call
	)
	try := func(ctx context.Context, r *run) error {
		if err := r.list(ctx, s.config.Listed, false); err != nil {
			return err
		}
		if err := may(); err != nil {
			return err
		}
		underWay := &call{Call: c}
		r.calls.Store(c.Key, underWay)
		defer r.calls.Delete(c.Key)
		results := make(chan *mcp.CallToolResult, 1)
		ctx, posts := watchPosts(ctx)
		err := r.request(ctx, func() error {
			result, err := r.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(c.Input), Meta: mcp.Meta{api.MetaKey: c.Key, "progressToken": c.Key}})
			results <- result
			return err
		})
		if heard = !r.remote || posts.Load() > 0; err == nil {
			result = <-results
		}
		if underWay.spoke.Load() {
			time.Sleep(linger)
		}
		return err
	}
	err := s.use(ctx, try)
	if !heard && isLost(err) { // as when a remote server has restarted
		err = s.use(ctx, try)
	}
	switch {
	case err == nil:
		return outcomeOf(result)
	case !heard || isAnswer(err):
		return tools.Outcome{Effect: tools.NotDone, Text: "the tool's server: " + err.Error()}
	}
	return tools.Outcome{Text: "the tool's server: " + err.Error()}
}

func outcomeOf(result *mcp.CallToolResult) tools.Outcome {
	out := tools.Outcome{Effect: tools.Done}
	switch {
	case result.NeedsInput():
		return tools.Outcome{Effect: tools.NotDone, Text: "the tool's server wants more input, in a way that Hutch does not pass on"}
	case result.IsError && result.Meta[api.MetaUnsure] == true:
		out.Effect = tools.Unknown
	case result.IsError:
		out.Effect = tools.NotDone
	}
	var first mcp.Content
	if len(result.Content) == 1 {
		first = result.Content[0]
	}
	if text, is := first.(*mcp.TextContent); is && text.Annotations == nil && result.StructuredContent == nil {
		out.Text = text.Text
		return out
	}
	var rich bytes.Buffer
	encoder := json.NewEncoder(&rich)
	encoder.SetEscapeHTML(false)
	if err := guarded(func() error {
		return encoder.Encode(&mcp.CallToolResult{Content: result.Content, StructuredContent: result.StructuredContent})
	}); err != nil {
		return tools.Outcome{Effect: out.Effect, Text: err.Error()}
	}
	out.Text, out.Rich = rich.String(), true
	return out
}

// receive passes on what a server says or asks during a call, to the task that made it.
func (r *run) receive(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (result mcp.Result, err error) {
		err = guarded(func() (err error) {
			switch method {
			case tools.Progress:
				token, _ := req.GetParams().(*mcp.ProgressNotificationParams).ProgressToken.(string)
				if c, ok := r.calls.Load(token); ok {
					c.(*call).notify(ctx, method, req)
				}
			case tools.Logging:
				r.onlyCaller().notify(ctx, method, req)
			case tools.Sampling:
				result = &mcp.CreateMessageResult{}
				return r.onlyCaller().pass(ctx, method, req, result)
			case tools.Elicitation:
				result = &mcp.ElicitResult{}
				return r.onlyCaller().pass(ctx, method, req, result)
			default:
				result, err = next(ctx, method, req)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		return result, nil
	}
}

// onlyCaller returns a call under way, unless several tasks have one. MCP does not say which call such a message is for.
func (r *run) onlyCaller() (only *call) {
	for _, c := range r.calls.Range {
		if only = cmp.Or(only, c.(*call)); only.Task != c.(*call).Task {
			return nil
		}
	}
	return only
}

// notify drops what is said to nobody, or to a task that has yet to take the last.
func (c *call) notify(ctx context.Context, method string, req mcp.Request) {
	if c == nil || !c.telling.TryLock() {
		return
	}
	taken := make(chan struct{})
	go func() {
		defer close(taken)
		defer c.telling.Unlock()
		_ = guarded(func() error { return c.pass(ctx, method, req, nil) }) // the task may be gone
	}()
	select {
	case <-taken:
	case <-time.After(hearing):
	}
}

func (c *call) pass(ctx context.Context, method string, req mcp.Request, result mcp.Result) error {
	if c == nil || c.Tell == nil {
		return errors.New("no one task is calling, so there is nobody to ask")
	}
	params, err := json.Marshal(req.GetParams())
	if err != nil {
		return err
	}
	if method == tools.Elicitation && tools.HasReference(params) {
		return errors.New("a form's schema may have no references")
	}
	c.spoke.Store(true)
	answer, err := c.Tell(ctx, method, params)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(answer, result)
}

// Words returns what is known of a run's end, for Link.End.
func Words(parts ...string) (text string) {
	for _, part := range parts {
		if part = strings.TrimSpace(part); part != "" {
			text += fmt.Sprint("\n", part)
		}
	}
	return text
}
