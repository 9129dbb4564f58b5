// Package scripted is a model server for tests and benchmarks. It speaks Messages, Responses
// and Chat Completions, and refuses a conversation that a provider would refuse.
package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

// Asked is a request.
type Asked struct {
	*http.Request
	Body  gjson.Result
	Tools []string
	Turns []Turn
}

// Turn is a text, a call or a result in a conversation.
type Turn struct {
	Kind string // system, user, assistant, call or result
	Text string
	id   string
}

// Has counts the turns of a kind that hold a text.
func (a Asked) Has(kind, text string) (n int) {
	for _, t := range a.Turns {
		if t.Kind == kind && strings.Contains(t.Text, text) {
			n++
		}
	}
	return n
}

// Tool returns the name under which the first of some tools is offered.
func (a Asked) Tool(names ...string) string {
	for _, offered := range a.Tools {
		if slices.ContainsFunc(names, func(name string) bool { return offered == name || strings.HasSuffix(offered, "_"+name) }) {
			return offered
		}
	}
	return ""
}

// Answer is a reply.
type Answer struct {
	Text        string
	Tool, Input string
	// In is besides Cached. Unless they are set, there are 100 in and 10 out.
	In, Cached, Out int
	Cut             bool // at the limit on output
	Broken          bool // its stream stops halfway
	Status          int  // of an error, whose message is the text
}

// Call is an answer that calls a tool. Names and values of its input alternate.
func Call(tool string, input ...any) Answer {
	fields := object{}
	for i := 0; i < len(input); i += 2 {
		fields[input[i].(string)] = input[i+1]
	}
	data, _ := json.Marshal(fields) // it is plain data
	return Answer{Tool: tool, Input: string(data)}
}

// Script decides what a model answers.
type Script func(Asked) Answer

var replies atomic.Int64

func (s Script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // what is cut off is not JSON
	a := Asked{Request: r, Body: gjson.ParseBytes(body)}
	w.Header().Set("Content-Type", "application/json")
	shape, known := map[string]func(*reply){"/v1/messages": (*reply).messages, "/v1/responses": (*reply).responses, "/v1/chat/completions": (*reply).chat}[r.URL.Path]
	if !known {
		fmt.Fprint(w, `{"input_tokens": 100}`)
		return
	}
	answer := Answer{Status: http.StatusBadRequest}
	if err := a.read(); err != nil {
		answer.Text = err.Error()
	} else {
		answer = s(a)
	}
	if answer.Status != 0 {
		w.Header().Set("Retry-After-Ms", "10")
		w.WriteHeader(answer.Status)
		_ = json.NewEncoder(w).Encode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": answer.Text}})
		return
	}
	answer.In, answer.Out = cmp.Or(answer.In, 100), cmp.Or(answer.Out, 10)
	shape(&reply{Answer: answer, asked: a, w: w, id: fmt.Sprint(replies.Add(1))})
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// read takes a request of any shape apart.
func (a *Asked) read() error {
	a.readTools("", a.Body.Get("tools"))
	a.add("system", a.Body.Get("system"), "")
	a.add("system", a.Body.Get("instructions"), "")
	for _, item := range append(a.Body.Get("messages").Array(), a.Body.Get("input").Array()...) {
		a.readItem(strings.Replace(cmp.Or(item.Get("role").Str, "user"), "developer", "system", 1), item)
	}
	if i := slices.IndexFunc(a.Tools, func(name string) bool { return !toolName.MatchString(strings.Replace(name, "/", "", 1)) }); i >= 0 {
		return errors.New("a tool cannot be named " + a.Tools[i])
	}
	open := map[string]bool{}
	for _, t := range a.Turns {
		switch {
		case t.Kind == "call":
			open[t.id] = true
		case t.Kind == "result" && !open[t.id], t.Kind == "user" && len(open) > 0:
			return errors.New("each call needs one result, at once")
		case t.Kind == "result":
			delete(open, t.id)
		}
	}
	if len(open) > 0 || len(a.Turns) == 0 || a.Turns[len(a.Turns)-1].Kind == "assistant" {
		return errors.New("it is not the model's turn")
	}
	return nil
}

// readTools names a tool in a namespace NAMESPACE/_TOOL.
func (a *Asked) readTools(prefix string, tools gjson.Result) {
	for _, tool := range tools.Array() {
		if name := cmp.Or(tool.Get("name").Str, tool.Get("function.name").Str); tool.Get("tools").Exists() {
			a.readTools(name+"/_", tool.Get("tools"))
		} else if name != "" {
			a.Tools = append(a.Tools, prefix+name)
		}
	}
}

func (a *Asked) readItem(role string, item gjson.Result) {
	switch item.Get("type").Str {
	case "additional_tools":
		a.readTools("", item.Get("tools"))
	case "tool_use", "function_call", "custom_tool_call", "function":
		a.add("call", item, cmp.Or(item.Get("call_id").Str, item.Get("id").Str))
	case "tool_result", "function_call_output", "custom_tool_call_output":
		a.add("result", item.Get("[content,output]|0"), cmp.Or(item.Get("call_id").Str, item.Get("tool_use_id").Str))
	default:
		if role == "tool" {
			a.add("result", item.Get("content"), item.Get("tool_call_id").Str)
			return
		}
		if a.add(role, item.Get("text"), ""); !item.Get("content").IsArray() {
			a.add(role, item.Get("content"), "")
		}
		for _, part := range append(item.Get("content.#(type)#").Array(), item.Get("tool_calls").Array()...) {
			a.readItem(role, part)
		}
	}
}

func (a *Asked) add(kind string, content gjson.Result, id string) {
	text := content.String()
	if content.IsArray() {
		text = ""
		for _, part := range content.Get("#.text").Array() {
			text += part.Str
		}
	}
	if text != "" || id != "" {
		a.Turns = append(a.Turns, Turn{kind, text, id})
	}
}
