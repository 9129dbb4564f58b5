package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"

	"golang.org/x/sync/semaphore"

	"hutch/internal/limits"
	"hutch/proxy/greeting"
	"hutch/proxy/rules"
)

var silent = log.New(io.Discard, "", 0) // a task's broken requests are not the box's news

// web is the part of a gate that speaks HTTP: to programs that know of the
// proxy, and inside the connections that it opens.
type web struct {
	gate     *Gate
	arrived  chan net.Conn
	tunnels  http.Handler
	endpoint func() http.Handler
	room     *semaphore.Weighted // for requests under way
	// A client of HTTP/1 stays with it, so that its upgrades work.
	http1, http2, forwarding *http.Transport
}

type connKey struct{}

func (g *Gate) newWeb() *web {
	w := &web{gate: g, arrived: make(chan net.Conn), tunnels: g.newTunnels(), room: semaphore.NewWeighted(limits.HeadsBytes)}
	if w.endpoint = http.NotFoundHandler; g.Endpoint != nil {
		w.endpoint = sync.OnceValue(g.Endpoint)
	}
	w.http1, w.http2, w.forwarding = w.transport(relayed, false), w.transport(relayed, true), w.transport(forwarded, false)
	server := &http.Server{
		Handler:                      w,
		BaseContext:                  func(net.Listener) context.Context { return g.ctx },
		ConnContext:                  func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		MaxHeaderBytes:               limits.HeadBytes,
		ReadHeaderTimeout:            limits.HeadTimeout,
		IdleTimeout:                  keepAlive,
		ErrorLog:                     silent,
		DisableGeneralOptionsHandler: true,
		HTTP2:                        &http.HTTP2Config{MaxConcurrentStreams: 100, MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: 256 << 10},
	}
	go server.Serve(w) //nolint:errcheck // it ends with the gate, which closes its connections
	return w
}

func (w *web) transport(why purpose, http2 bool) *http.Transport {
	t := &http.Transport{
		DialContext: func(_ context.Context, _, hostPort string) (net.Conn, error) {
			t, err := rules.ParseTarget(hostPort)
			if err != nil {
				return nil, err
			}
			l, err := w.gate.connect(w.gate.ctx, t, why, nil)
			if err != nil {
				return nil, err
			}
			return l, nil
		},
		TLSClientConfig:        &tls.Config{RootCAs: w.gate.network.Roots, ClientSessionCache: tls.NewLRUClientSessionCache(0)},
		TLSHandshakeTimeout:    limits.DialTimeout,
		ExpectContinueTimeout:  greetingPause,
		DisableCompression:     true,
		MaxIdleConns:           64,
		MaxIdleConnsPerHost:    16,
		IdleConnTimeout:        keepAlive,
		MaxResponseHeaderBytes: 4 * limits.HeadBytes,
		Protocols:              new(http.Protocols),
	}
	t.Protocols.SetHTTP1(true)
	t.Protocols.SetHTTP2(http2)
	return t
}

// Accept, Close and Addr make web its server's listener.
func (w *web) Accept() (net.Conn, error) {
	select {
	case c := <-w.arrived:
		return c, nil
	case <-w.gate.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (w *web) Close() error { return nil }

func (w *web) Addr() net.Addr { return &net.TCPAddr{} }

func (w *web) serve(c net.Conn) {
	select {
	case w.arrived <- c:
	case <-w.gate.ctx.Done():
		c.Close()
	}
}

// open reads the requests in a connection to t, whose greeting has passed.
func (w *web) open(c *taskConn, t rules.Target, hello greeting.Greeting) {
	c.target = &t
	c.release = append(c.release, w.gate.watch(func(now *Grants) bool {
		_, refusal := now.Rules.Connection(t)
		return refusal == nil
	}, c.abort))
	if hello.Kind == greeting.HTTP {
		w.serve(c)
		return
	}
	w.serve(tls.Server(c, &tls.Config{
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return w.gate.network.Authority.For(t.Host) },
		NextProtos:             []string{"h2", "http/1.1"},
		SessionTicketsDisabled: true, // they would be of no use with the next connection's keys
	}))
}

func connOf(r *http.Request) (c *taskConn, secure bool) {
	conn := r.Context().Value(connKey{})
	if opened, ok := conn.(*tls.Conn); ok {
		conn, secure = opened.NetConn(), true
	}
	return conn.(*taskConn), secure
}

func (w *web) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	conn, secure := connOf(r)
	var refusal *rules.Refusal
	switch t := conn.target; {
	case t != nil && r.Method == http.MethodConnect:
		refusal = &rules.Refusal{Target: t.String(), Reason: "it may not be used as a proxy"}
	case t != nil:
		if refusal = sameHost(*t, cmp.Or(r.Host, t.String())); refusal == nil {
			w.relay(rw, r, *t, secure)
		}
	case r.Method == http.MethodConnect:
		w.tunnels.ServeHTTP(earlyKeeper{rw}, r)
	case r.URL.IsAbs():
		if t, err := TargetOf(r.URL); err != nil {
			refusal = malformed
		} else {
			w.gate.ask(t)
			w.relay(rw, r, t, r.URL.Scheme == "https")
		}
	default:
		w.endpoint().ServeHTTP(rw, r)
	}
	if refusal != nil {
		http.Error(rw, w.gate.refused(refusal).Error(), http.StatusForbidden)
	}
}

// earlyKeeper saves the bytes that goproxy and ReverseProxy drop when they take over a connection.
type earlyKeeper struct{ http.ResponseWriter }

func (w earlyKeeper) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w earlyKeeper) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // they are there
	if c, plain := conn.(*taskConn); plain {
		c.early = append(bytes.Clone(early), c.early...)
		return c, buffered, nil
	}
	return earlyTLS{conn.(*tls.Conn), io.MultiReader(bytes.NewReader(early), conn)}, buffered, nil
}

type earlyTLS struct {
	*tls.Conn
	all io.Reader
}

func (c earlyTLS) Read(p []byte) (int, error) { return c.all.Read(p) }
