package tools

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"hutch/internal/limits"
)

// resultSlack is read past what is kept, so that a secret at the cut is still seen whole.
const resultSlack = 256 << 10

// Post returns a runner that posts a call's input to a URL. Credential returns
// the bearer token, if there is one. The transport must not try again by itself.
func Post(url string, transport http.RoundTripper, credential func() (string, error)) Runner {
	return func(ctx context.Context, c Call) Outcome {
		ctx, cancel := context.WithTimeout(ctx, limits.CallTimeout)
		defer cancel()
		var connected atomic.Bool
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
		token, err := credential()
		var req *http.Request
		if err == nil {
			req, err = http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(c.Input))
		}
		if err != nil {
			return Outcome{Effect: NotDone, Text: err.Error()}
		}
		req.Header = http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {c.Key}, "User-Agent": {"hutch"}}
		if token != "" {
			req.Header.Set("Authorization", "Bearer "+token)
		}
		resp, err := transport.RoundTrip(req)
		if err != nil && !connected.Load() {
			return Outcome{Effect: NotDone, Text: "the tool could not be reached: " + err.Error()}
		}
		var body []byte
		if err == nil {
			defer resp.Body.Close()
			body, err = io.ReadAll(io.LimitReader(resp.Body, limits.Result+resultSlack))
		}
		if err != nil {
			return Outcome{Text: "its answer was cut off: " + err.Error()}
		}
		out := Outcome{Text: fmt.Sprintf("the tool answered with status %d: %s", resp.StatusCode, body), Cost: resp.Header.Get("Hutch-Cost")}
		switch status := resp.StatusCode; {
		case status/100 == 2:
			out.Effect, out.Text = Done, string(body)
		case status/100 == 4 && status != http.StatusConflict && status != http.StatusRequestTimeout: // a conflict can be a key still in use
			out.Effect = NotDone
		}
		return out
	}
}
