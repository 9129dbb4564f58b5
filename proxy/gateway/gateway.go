// Package gateway relays a task's requests to its model. It adds the key, passes
// the reply on as it comes, and reads from it what was used.
package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/tidwall/sjson"
	"golang.org/x/sync/semaphore"

	"hutch/internal/limits"
	"hutch/proxy/scrub"
)

// Shape is one of the APIs that models are served by.
type Shape string

// The shapes, by their paths below /v1.
const (
	Messages  Shape = "/messages"
	Responses Shape = "/responses"
	Chat      Shape = "/chat/completions"
)

// likelyOutput is what a reply is taken to have until it is over.
const likelyOutput = 1000

// Route is the way to a task's model.
type Route struct {
	Anthropic  bool   // or else OpenAI's shapes
	Base       string // the URL that the shapes' paths follow
	Model, Key string
	Transport  http.RoundTripper
	ReachesOut bool // the provider may fetch, search and call for the task
}

// Request is what is known of a request's size beforehand.
type Request struct{ Bytes, MaxOutput int64 }

// Likely returns a fair guess at a request's usage.
func (r Request) Likely() Usage {
	return Usage{Input: r.Bytes / bytesPerToken, Output: min(r.MaxOutput, likelyOutput)}
}

// Worst returns the most that a request can use: a token for each byte, at the dearest rate, and all the output allowed.
func (r Request) Worst() Usage { return Usage{WrittenLong: r.Bytes, Output: r.MaxOutput} }

// Gateway is one task's.
type Gateway struct {
	Route func() (Route, error)
	// Admit returns once a request may go. Settle is then called once, with what it used.
	Admit   func(context.Context, Request) (settle func(Usage), err error)
	Refused func(what, why string)
	// Life is the task's. A reply is read to its end even if its client has gone, since only the end says what it cost.
	Life context.Context

	room *semaphore.Weighted
}

// Handler returns the handler of the paths below /v1.
func (g Gateway) Handler() http.Handler {
	g.room = semaphore.NewWeighted(2 * limits.ModelBytes)
	return http.HandlerFunc(g.serve)
}

func (g Gateway) serve(rw http.ResponseWriter, r *http.Request) {
	path, counts := strings.CutSuffix(r.URL.Path, "/count_tokens")
	w := &answer{ResponseWriter: rw, shape: Shape(path)}
	refuse := func(status int, err error) {
		g.Refused("the model, by "+r.Method+" "+r.URL.EscapedPath(), err.Error())
		w.fail(status, fmt.Errorf("hutch refused the request: %w", err))
	}
	route, err := g.Route()
	if err != nil {
		refuse(http.StatusForbidden, err)
		return
	}
	if served := w.shape == Messages || !counts && (w.shape == Responses || w.shape == Chat); !served || r.Method != http.MethodPost || route.Anthropic != (w.shape == Messages) {
		refuse(http.StatusNotFound, errors.New("the gateway relays only the provider's model paths"))
		return
	}
	size := int64(limits.ModelBytes)
	if r.ContentLength >= 0 {
		size = min(r.ContentLength, size)
	}
	if g.room.Acquire(r.Context(), size) != nil {
		return
	}
	defer g.room.Release(size)
	body, err := io.ReadAll(http.MaxBytesReader(rw, r.Body, limits.ModelBytes))
	if err != nil {
		w.fail(http.StatusRequestEntityTooLarge, fmt.Errorf("hutch takes requests of up to %d bytes (%w); send a shorter conversation", limits.ModelBytes, err))
		return
	}
	s, err := screen(body, w.shape, route.Model, route.ReachesOut)
	if err == nil && w.shape == Chat && s.stream { // which otherwise never says what it used
		body, err = sjson.SetRawBytes(body, "stream_options", []byte(`{"include_usage":true}`))
	}
	if err != nil {
		refuse(http.StatusBadRequest, err)
		return
	}
	asked, settle := Request{int64(len(body)), cmp.Or(s.maxOutput, limits.ModelOutput)}, func(Usage) {}
	if !counts { // which is free
		stop := w.keepAlive(s.stream)
		settle, err = g.Admit(r.Context(), asked)
		if stop(); err != nil {
			w.fail(http.StatusPaymentRequired, err)
			return
		}
	}
	used := asked.Likely()
	defer func() { settle(used) }() // whatever happens, since the task's end waits for it
	if used, err = g.relay(w, r, route, body, asked); err != nil {
		panic(http.ErrAbortHandler) // so that it cannot pass for a whole reply
	}
}

// relay returns what was used, and an error if the reply was cut off.
func (g Gateway) relay(w *answer, r *http.Request, route Route, body []byte, asked Request) (Usage, error) {
	ctx, cancel := context.WithTimeout(g.Life, limits.ModelTimeout)
	defer cancel()
	var (
		m       = &meter{shape: w.shape}
		reached atomic.Bool
		known   = scrub.Set{scrub.New("provider", route.Key)}
	)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { reached.Store(true) }})
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, route.Base+r.URL.Path, bytes.NewReader(body))
	var reply *http.Response
	if err == nil {
		dress(out, r, route)
		reply, err = route.Transport.RoundTrip(out)
	}
	if err != nil {
		if w.fail(http.StatusBadGateway, errors.New("hutch could not reach the provider: "+known.Text(err.Error()))); reached.Load() {
			return m.result(asked), nil
		}
		return Usage{}, nil
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		if w.begun {
			text, _ := io.ReadAll(io.LimitReader(reply.Body, 64<<10)) // what there is of it
			w.fail(reply.StatusCode, fmt.Errorf("the provider answered with status %d: %.2000s", reply.StatusCode, known.Text(string(text))))
			return Usage{}, nil
		}
		w.begin(reply, known)
		return Usage{}, known.Copy(w, reply.Body)
	}
	w.begin(reply, known)
	m.events = strings.HasPrefix(reply.Header.Get("Content-Type"), "text/event-stream")
	err = known.Copy(w, io.TeeReader(reply.Body, m))
	return m.result(asked), err
}

// dress gives a request the key, and only those of the task's headers that choose a version of the API.
func dress(out, in *http.Request, route Route) {
	out.Header.Set("Content-Type", "application/json")
	for _, name := range []string{"Accept", "User-Agent", "Anthropic-Version", "Anthropic-Beta", "Openai-Beta"} {
		if values := in.Header.Values(name); values != nil {
			out.Header[name] = values
		}
	}
	if in.URL.Query().Get("beta") == "true" {
		out.URL.RawQuery = "beta=true"
	}
	switch {
	case route.Key == "":
	case route.Anthropic:
		out.Header.Set("X-Api-Key", route.Key)
	default:
		out.Header.Set("Authorization", "Bearer "+route.Key)
	}
}
