package relay

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hutch/internal/limits"
)

const (
	// A server may send credit bytes after each request, and a trickle after that. Each line counts as lineCost besides.
	credit, lineCost = 2 * limits.ServerMessage, 2 << 10
	// idleConnection is less than the five seconds after which common servers hang up, so that no call is lost to that.
	idleConnection = 4 * time.Second
)

var errFlood = errors.New("it sends far more than it is asked for")

// Meter ends a server that floods the core.
type Meter struct {
	exceeded func(error)

	mu   sync.Mutex
	left int
	at   time.Time
}

func (m *Meter) refill() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.left, m.at = credit, time.Now()
}

func (m *Meter) take(p []byte) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.left = min(m.left+int(time.Since(m.at).Seconds()*limits.ServerTrickle), credit) - len(p) - lineCost*bytes.Count(p, []byte("\n"))
	m.at = time.Now()
	return m.left >= 0
}

type metered struct {
	io.ReadCloser
	meter *Meter
}

func (r metered) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if !r.meter.take(p[:n]) {
		r.meter.exceeded(errFlood)
		return 0, errFlood
	}
	return n, err
}

// Pipes returns the way to a server's stdout and stdin.
func Pipes(m *Meter, stdout io.ReadCloser, stdin io.WriteCloser) mcp.Transport {
	return &mcp.IOTransport{Reader: &messages{Closer: stdout, lines: bufio.NewReaderSize(metered{stdout, m}, 64<<10)}, Writer: stdin, MaxLineLength: 2 * limits.ServerMessage}
}

// Remote returns the way to a server at a URL. Sign adds the credential to a request.
func Remote(m *Meter, url string, transport *http.Transport, sign func(http.Header) error) Link {
	transport.DisableKeepAlives, transport.IdleConnTimeout, transport.TLSHandshakeTimeout = false, idleConnection, 30*time.Second
	return Link{
		Transport: &mcp.StreamableClientTransport{Endpoint: url, MaxEventSize: limits.ServerMessage, HTTPClient: &http.Client{Transport: remote{transport, m, sign}}},
		End:       func() string { return "" }, remote: true,
	}
}

type remote struct {
	*http.Transport
	meter *Meter
	sign  func(http.Header) error
}

type postsKey struct{}

// watchPosts counts the requests under a context that are under way, or may have had an effect.
func watchPosts(ctx context.Context) (context.Context, *atomic.Int64) {
	posts := new(atomic.Int64)
	return context.WithValue(ctx, postsKey{}, posts), posts
}

func (t remote) RoundTrip(r *http.Request) (reply *http.Response, err error) {
	var heard atomic.Bool
	if posts, watched := r.Context().Value(postsKey{}).(*atomic.Int64); watched && r.Method == http.MethodPost {
		posts.Add(1)
		defer func() {
			if !heard.Load() {
				posts.Add(-1)
			}
		}()
	}
	r = r.Clone(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { heard.Store(true) }}))
	if err := t.sign(r.Header); err != nil {
		return nil, err
	}
	if reply, err = t.Transport.RoundTrip(r); err != nil {
		return nil, err
	}
	if status := reply.StatusCode; status/100 == 3 || status/100 == 4 && status != http.StatusRequestTimeout {
		heard.Store(false)
	}
	if reply.StatusCode/100 == 3 {
		return nil, errors.Join(errors.New("it answers with a redirect, which is never followed; name the URL that it is really at"), reply.Body.Close())
	}
	kind, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type")) // the SDK refuses what is neither kind
	reply.Body = &replies{
		Closer: reply.Body, body: bufio.NewReader(metered{reply.Body, t.meter}), refused: t.meter.exceeded,
		events: reply.StatusCode/100 == 2 && (kind == "text/event-stream" || r.Method == http.MethodGet),
	}
	return reply, nil
}
