package web

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// incoming is a request's body, which can be given a deadline only until it has all come. After that net/http
// reads the connection itself, takes a timeout there for a hang-up, and cancels every later request on it.
type incoming struct {
	io.ReadCloser
	control *http.ResponseController
	whole   atomic.Bool
}

func newIncoming(r *http.Request, control *http.ResponseController) *incoming {
	in := &incoming{ReadCloser: r.Body, control: control}
	in.whole.Store(r.Body == http.NoBody)
	return in
}

func (in *incoming) Read(p []byte) (int, error) {
	n, err := in.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		in.whole.Store(true)
	}
	return n, err
}

func (in *incoming) endBy(deadline time.Time) {
	if !in.whole.Load() {
		_ = in.control.SetReadDeadline(deadline) // every connection has one
	}
}
