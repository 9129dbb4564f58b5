package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hutch/internal/limits"
	"hutch/proxy/rules"
	"hutch/proxy/scrub"
)

// weight is what a request takes of limits.HeadsBytes. HTTP/2 can make a large head of a few bytes.
func weight(r *http.Request) int64 {
	const perField = 64
	size := len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value) + perField
		}
	}
	return max(int64(size), limits.HeadsBytes/limits.TaskConnections)
}

// outlive returns a context for r that a half-close does not end, as it does r's own. A
// client that has really gone shows by the first write to it, so until then patience is limited.
func outlive(r *http.Request, replied *atomic.Bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	stop := context.AfterFunc(r.Context(), func() {
		if conn, _ := connOf(r); r.ProtoMajor == 2 || conn.broken.Load() {
			cancel()
		}
		select {
		case <-ctx.Done():
		case <-time.After(keepAlive):
			if !replied.Load() {
				cancel()
			}
		}
	})
	return ctx, func() { stop(); cancel() }
}

// exchange is one request on its way, and its reply.
type exchange struct {
	*web
	target   rules.Target
	path     string
	secure   bool
	guarded  bool
	forwards bool // to the upstream proxy, as it takes plain HTTP
	secrets  []Secret
	known    scrub.Set // what the reply may not show
	span     *span
}

// relay judges a request, and passes it on to t and nowhere else. It follows no redirect.
func (w *web) relay(rw http.ResponseWriter, r *http.Request, t rules.Target, secure bool) {
	size := weight(r)
	if !w.room.TryAcquire(size) {
		rw.Header().Set("Retry-After", "1")
		http.Error(rw, "hutch has too many of this task's requests under way; wait for some to end", http.StatusServiceUnavailable)
		return
	}
	defer w.room.Release(size)
	g, grants := w.gate, w.gate.grants.Load()
	x := &exchange{web: w, target: t, path: sentPath(r), secure: secure, secrets: grants.secretsFor(t)}
	pass, refusal := judge(grants.Rules, t, r.Method, x.path, r.Header)
	if x.guarded = pass.Guarded; refusal != nil {
		x.fail(rw, r, g.refused(refusal))
		return
	}
	var replied atomic.Bool
	ctx, cancel := outlive(r, &replied)
	defer cancel()
	defer g.watch(func(now *Grants) bool {
		_, refusal := judge(now.Rules, t, r.Method, x.path, r.Header)
		return refusal == nil
	}, cancel)()

	if x.secrets != nil {
		for _, s := range grants.Secrets {
			x.known = append(x.known, s.Scrub)
		}
	}
	reverse := &httputil.ReverseProxy{Rewrite: x.rewrite, Transport: w.http1, ErrorHandler: x.fail, ErrorLog: silent, BufferPool: &copyBuffers}
	if r.ProtoMajor == 2 {
		reverse.Transport = w.http2
	}
	if up := g.network.Upstream; !secure && t.Port == 80 && up.takes(t) { // such proxies seldom tunnel to that port
		route, err := g.network.decide(ctx, grants.Rules, t)
		if err != nil {
			x.fail(rw, r, g.failed(t, err))
			return
		}
		if x.forwards = route.upstream; x.forwards {
			reverse.Transport, x.known = w.forwarding, append(x.known, up.secrets...)
		}
	}
	reverse.ModifyResponse = func(reply *http.Response) error {
		if replied.Store(true); reply.ContentLength != 0 { // gRPC needs an empty reply's head and end to come as one
			reverse.FlushInterval = -1
		}
		if err := cleanReply(x.known, reply); err != nil {
			return err
		}
		return x.span.trim(reply)
	}
	_ = http.NewResponseController(rw).EnableFullDuplex() // this server always can
	reverse.ServeHTTP(replyWriter{earlyKeeper{rw}, x}, r.WithContext(ctx))
	// A server may answer the hanging up with a tidy end, which must not make half a reply look whole.
	if replied.Load() && ctx.Err() != nil {
		panic(http.ErrAbortHandler)
	}
}

// rewrite aims a request at its target, and puts back what a reverse proxy takes out of it.
func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	out := r.Out
	out.URL.Scheme, out.URL.Host, out.URL.User, out.URL.RawQuery = "http", x.target.String(), nil, r.In.URL.RawQuery
	out.Trailer = r.In.Trailer
	switch {
	case x.forwards:
		out.URL.Opaque = "//" + strings.TrimSuffix(x.target.String(), ":80") + x.path
		x.gate.network.Upstream.sign(out)
	case !strings.HasPrefix(x.path, "//"): // which would be taken for a host
		out.URL.Opaque = x.path
	}
	for name, values := range r.In.Header {
		if name == "Forwarded" || strings.HasPrefix(name, "X-Forwarded-") {
			out.Header[name] = values
		}
	}
	// Past any other upgrade, such as to HTTP/2, would come requests that nobody judges.
	if x.guarded && !strings.EqualFold(out.Header.Get("Upgrade"), "websocket") {
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
	if x.secure {
		out.URL.Scheme = "https"
	}
	x.inject(out.Header)
	if x.known != nil {
		x.span = widen(out.Header, int64(x.known.Longest()))
		askReadable(out.Header)
	}
}

func (x *exchange) fail(rw http.ResponseWriter, _ *http.Request, err error) {
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		err = fmt.Errorf("%w: %w", x.gate.failed(x.target, failure("its certificate is not one that the box trusts")), bad)
	}
	if refusal, ok := errors.AsType[*rules.Refusal](err); ok {
		err = refusal
	}
	http.Error(rw, x.known.Text(err.Error()), statusOf(err))
}

// replyWriter scrubs interim replies too, and keeps the server from adding to a reply.
type replyWriter struct {
	earlyKeeper
	*exchange
}

func (w replyWriter) WriteHeader(status int) {
	header := w.Header()
	if status < http.StatusOK {
		cleanHeader(w.known, header)
	} else {
		for _, name := range []string{"Content-Type", "Date"} {
			if header[name] == nil {
				header[name] = []string{} // an entry, even an empty one, stops the server's own
			}
		}
	}
	w.earlyKeeper.WriteHeader(status)
}

type bufferPool struct{ sync.Pool }

var copyBuffers = bufferPool{sync.Pool{New: func() any { return new([32 << 10]byte) }}}

func (p *bufferPool) Get() []byte { return p.Pool.Get().(*[32 << 10]byte)[:] }

func (p *bufferPool) Put(buf []byte) { p.Pool.Put((*[32 << 10]byte)(buf)) }
