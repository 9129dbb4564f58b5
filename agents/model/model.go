// Package model talks to a task's model through the gateway, with the providers' own SDKs.
package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/tidwall/gjson"

	"hutch/agents/history"
	"hutch/core/api"
)

const (
	// The SDKs repeat a request that is turned away, with back-off, for about a minute.
	retries = 10
	// A reply that breaks off is this package's to ask for again.
	breaks = 5
)

// The ways to fail that an agent can do something about.
var (
	ErrTooLong = errors.New("the conversation is too long for the model")
	ErrBudget  = errors.New("the budget is spent")
)

// Request asks for the next reply in a conversation.
type Request struct {
	System    string
	Tools     []api.Tool
	Entries   []history.Entry
	MaxOutput int64
}

// Reply is a model's.
type Reply struct {
	history.Entry
	Cut     bool // at the limit on output
	Refused bool
}

// Model is one model, in one of the three shapes.
type Model struct {
	name, task string
	send       func(*Model, Request) (Reply, error)
	from       string
	// Retrying is told of each request that may be made again.
	Retrying func(error)
}

// New returns the model of a brief. The task's id keeps its requests on one of the provider's caches.
func New(b api.Brief, task string) *Model {
	m := &Model{name: b.Model, task: task, send: (*Model).chat, from: "chat/" + b.Model, Retrying: func(error) {}}
	if b.API == api.Anthropic {
		m.send, m.from = (*Model).messages, "messages/"+b.Model
	} else if b.Responses {
		m.send, m.from = (*Model).responses, "responses/"+b.Model
	}
	return m
}

// watch is a middleware of both SDKs, which would otherwise retry in silence.
func (m *Model) watch(r *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	reply, err := next(r)
	if err == nil && (reply.StatusCode == http.StatusTooManyRequests || reply.StatusCode >= http.StatusInternalServerError) {
		body, _ := io.ReadAll(reply.Body) // what there is of it
		reply.Body.Close()
		reply.Body = io.NopCloser(bytes.NewReader(body))
		m.Retrying(turnedAway{reply.StatusCode, gjson.GetBytes(body, "error.message").Str})
	}
	return reply, err
}

// turnedAway is an answer with an error's status.
type turnedAway struct {
	status  int
	message string
}

func (e turnedAway) Error() string { return http.StatusText(e.status) + ": " + e.message }

var errBroken = errors.New("the reply broke off")

// Send returns the model's reply.
func (m *Model) Send(req Request) (Reply, error) {
	for try := 0; ; try++ {
		reply, err := m.send(m, req)
		away, isFinal := errors.AsType[turnedAway](err)
		switch {
		case err == nil:
			reply.Role, reply.From = history.Model, m.from
			return reply, nil
		case away.status == http.StatusPaymentRequired:
			return reply, errors.Join(ErrBudget, errors.New(away.message))
		case away.status == http.StatusRequestEntityTooLarge || away.status != http.StatusTooManyRequests && saysTooLong(err):
			return reply, errors.Join(ErrTooLong, err)
		case isFinal || try == breaks:
			return reply, err
		}
		m.Retrying(err)
		time.Sleep(time.Second / 2 << try)
	}
}

// saysTooLong goes by the words, since Anthropic and llama.cpp have no code for it.
func saysTooLong(err error) bool {
	return regexp.MustCompile(`(?i)prompt is too long|context[ _](length|window|size)`).MatchString(err.Error())
}

// native returns a reply as it was given, if this model gave it.
func (m *Model) native(e history.Entry) []json.RawMessage {
	if e.From != m.from {
		return nil
	}
	return e.Native
}

func object(schema json.RawMessage) (fields map[string]any) {
	_ = json.Unmarshal(schema, &fields) // the core has checked it
	return fields
}
