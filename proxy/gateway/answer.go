package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"hutch/proxy/scrub"
)

// keepAliveEvery is well within the time that clients wait for a reply to begin, or to go on.
const keepAliveEvery = 15 * time.Second

// answer is the reply to a task. Writes to it do not fail, so that the provider's is read to its end.
type answer struct {
	http.ResponseWriter
	shape Shape
	begun bool
}

func (w *answer) Write(p []byte) (int, error) {
	control := http.NewResponseController(w.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(time.Minute)) // a client that does not read holds nothing up
	_, _ = w.ResponseWriter.Write(p)
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
	return len(p), nil
}

// keepAlive begins a stream that has to wait for the owner, and fills it with comments until stop.
func (w *answer) keepAlive(stream bool) (stop func()) {
	var (
		done    = make(chan struct{})
		filling sync.WaitGroup
	)
	filling.Go(func() {
		for stream {
			select {
			case <-done:
				return
			case <-time.After(keepAliveEvery):
				w.Header().Set("Content-Type", "text/event-stream")
				w.begun = true
				fmt.Fprint(w, ": waiting for the owner\n\n")
			}
		}
	})
	return func() { close(done); filling.Wait() }
}

// begin passes on the head of the provider's reply, but for what belongs to the owner's account or to that connection.
func (w *answer) begin(reply *http.Response, known scrub.Set) {
	if w.begun {
		return
	}
	for name, values := range reply.Header {
		if name == "Content-Type" || name == "X-Should-Retry" || strings.HasPrefix(name, "Retry-After") || strings.HasSuffix(name, "Request-Id") {
			w.Header().Set(name, known.Text(values[0]))
		}
	}
	w.begun = true
	w.WriteHeader(reply.StatusCode)
}

// fail reports an error as the provider would, so that its SDKs show the message.
func (w *answer) fail(status int, err error) {
	kind := map[int]string{
		http.StatusPaymentRequired: "billing_error", http.StatusForbidden: "permission_error", http.StatusNotFound: "not_found_error",
		http.StatusRequestEntityTooLarge: "request_too_large", http.StatusTooManyRequests: "rate_limit_error",
	}[status]
	code := any(nil)
	switch {
	case status >= http.StatusInternalServerError:
		kind = "api_error"
	case status == http.StatusPaymentRequired:
		code = "insufficient_quota"
	case kind == "":
		kind = "invalid_request_error"
	}
	problem := map[string]any{"type": kind, "message": err.Error()}
	body, event := map[string]any{"type": "error", "error": problem}, "event: error\n"
	if w.shape != Messages {
		problem["code"], problem["param"] = code, nil
		body, event = map[string]any{"error": problem}, ""
	}
	if w.begun && w.shape == Responses {
		body, event = map[string]any{"type": "response.failed", "response": map[string]any{"status": "failed", "error": problem}}, "event: response.failed\n"
	}
	data, _ := json.Marshal(body) // it is plain data
	if w.begun {
		fmt.Fprintf(w, "%sdata: %s\n\n", event, data)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Should-Retry", fmt.Sprint(status >= http.StatusInternalServerError))
	w.WriteHeader(status)
	_, _ = w.Write(data)
}
