package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
)

// What a server can say or ask during a call, by MCP's names.
const (
	Progress    = "notifications/progress"
	Logging     = "notifications/message"
	Sampling    = "sampling/createMessage"
	Elicitation = "elicitation/create"
)

// Listener takes one of those to the program that waits for the call, and returns any answer.
type Listener func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)

type listenerKey struct{}

// WithListener is for a call whose maker can hear them.
func WithListener(ctx context.Context, l Listener) context.Context {
	return context.WithValue(ctx, listenerKey{}, l)
}

// ListenerOf returns that, or nil.
func ListenerOf(ctx context.Context) Listener {
	l, _ := ctx.Value(listenerKey{}).(Listener)
	return l
}

// Plain returns the text of a result that is in MCP's form, and names what is not text.
func Plain(rich string) string {
	var result struct {
		Content []struct {
			Type, Text, MimeType, URI string
			Resource                  struct{ Text, MimeType, URI string }
		}
		StructuredContent json.RawMessage
	}
	if json.Unmarshal([]byte(rich), &result) != nil {
		return rich
	}
	var parts []string
	for _, c := range result.Content {
		if text := c.Text + c.Resource.Text; text != "" || c.Type == "text" {
			parts = append(parts, text)
		} else {
			parts = append(parts, fmt.Sprintf("[%s: %s]", c.Type, cmp.Or(c.URI, c.Resource.URI, c.MimeType)))
		}
	}
	return cmp.Or(strings.Join(parts, "\n"), string(result.StructuredContent))
}

// HasReference reports whether JSON that Go has written may hold a schema's reference. The
// core applies no such schema of a stranger's, since a loop of them would overflow its stack.
func HasReference(schema []byte) bool {
	folded := bytes.ToLower(schema)
	return bytes.Contains(folded, []byte(`"$ref"`)) || bytes.Contains(folded, []byte(`"$dynamicref"`))
}
