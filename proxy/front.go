package proxy

import (
	"bufio"
	"bytes"
	"net"
	"net/http"
	"net/url"

	"github.com/elazarl/goproxy"

	"hutch/internal/limits"
	"hutch/proxy/rules"
)

var malformed = &rules.Refusal{Target: rules.Malformed, Reason: "not a host and port"}

// newTunnels returns the handler of CONNECT requests. Of goproxy it uses nothing that dials.
func (g *Gate) newTunnels() http.Handler {
	tunnels := &goproxy.ProxyHttpServer{Logger: silent}
	take := &goproxy.ConnectAction{Action: goproxy.ConnectHijack, Hijack: func(r *http.Request, client net.Conn, _ *goproxy.ProxyCtx) {
		c := client.(*taskConn)
		c.asked = true
		if t, err := rules.ParseTarget(r.URL.Host); err != nil {
			c.turnAway(g.refused(malformed))
		} else {
			g.carry(c, t)
		}
	}}
	tunnels.OnRequest().HandleConnectFunc(func(host string, _ *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) { return take, host })
	return tunnels
}

// front takes a connection from a program that knows of the proxy. Most are one
// whole CONNECT, whose headers mean nothing here, and which an HTTP server would
// only slow down.
func (w *web) front(c *taskConn) {
	if c.readMore(limits.HeadTimeout) != nil {
		c.Close()
		return
	}
	rest, connects := bytes.CutPrefix(c.early, []byte("CONNECT "))
	head, early, whole := bytes.Cut(rest, []byte("\r\n\r\n"))
	target, _, isHTTP := bytes.Cut(head, []byte(" HTTP/1."))
	if !connects || !whole || !isHTTP {
		w.serve(c)
		return
	}
	r := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: string(target)}}
	c.early = append(c.early[:0], early...)
	w.tunnels.ServeHTTP(bare{conn: c}, r)
}

// bare hands goproxy a connection that no server has.
type bare struct {
	http.ResponseWriter
	conn net.Conn
}

func (b bare) Hijack() (net.Conn, *bufio.ReadWriter, error) { return b.conn, &bufio.ReadWriter{}, nil }
