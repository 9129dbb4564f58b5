package server

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"hutch/internal/limits"
)

// patient gives up on a reader that has stalled, since a backup holds space and keeps others off.
type patient struct {
	*sink
	life context.Context
}

func (p patient) Write(data []byte) (int, error) {
	control := http.NewResponseController(p.w)
	_ = control.SetWriteDeadline(time.Now().Add(limits.Stall)) // every connection has one
	defer control.SetWriteDeadline(time.Time{})                //nolint:errcheck // the same
	if err := p.life.Err(); err != nil {
		return 0, err
	}
	return p.sink.Write(data)
}

// Raw is a request whose body is read as it comes.
type Raw struct{ body io.Reader }

// Resolve implements huma.Resolver.
func (r *Raw) Resolve(ctx huma.Context) []error {
	_, w := humago.Unwrap(ctx)
	r.body = expecting{ctx.BodyReader(), ctx.Context(), http.NewResponseController(w)}
	return nil
}

// expecting gives up on a sender that has stalled.
type expecting struct {
	io.Reader
	life    context.Context
	control *http.ResponseController
}

func (e expecting) Read(p []byte) (int, error) {
	_ = e.control.SetReadDeadline(time.Now().Add(limits.Stall)) // every connection has one
	defer e.control.SetReadDeadline(time.Time{})                //nolint:errcheck // the same
	if err := e.life.Err(); err != nil {                        // its device has been revoked, and that deadline has just been replaced
		return 0, err
	}
	return e.Reader.Read(p)
}

func takingBytes(op huma.Operation) huma.Operation {
	op.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{"application/octet-stream": {}}}
	return op
}
