package proxy

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"hutch/proxy/greeting"
	"hutch/proxy/rules"
)

// carry takes a connection to its target, and closes it in the end.
func (g *Gate) carry(c *taskConn, t rules.Target) {
	g.ask(t)
	grants := g.grants.Load()
	pass, refusal := grants.Rules.Connection(t)
	if refusal != nil {
		c.turnAway(g.refused(refusal))
		return
	}
	hasSecret, forwards := grants.secretsFor(t) != nil, t.Port == 80 && g.network.Upstream.takes(t)
	opens := func(hello greeting.Greeting) bool {
		switch hello.Kind {
		case greeting.HTTP:
			return pass.Guarded || hasSecret || forwards
		case greeting.TLS:
			return pass.Guarded || hasSecret && (isWeb(t) || offersHTTP(hello))
		default:
			return false
		}
	}
	if pass.Guarded || hasSecret || forwards {
		// Whether this needs a connection of its own depends on what the client speaks.
		c.establish()
		mustSpeak, patience := pass.Guarded || isWeb(t), greetingPause
		if mustSpeak {
			patience = keepAlive
		}
		if len(c.early) == 0 && c.readMore(patience) != nil && mustSpeak {
			c.Close()
			return
		}
		if len(c.early) > 0 {
			switch hello, err := g.greet(c, t, mustSpeak); {
			case err != nil:
				c.turnAway(err)
				return
			case opens(hello):
				g.web().open(c, t, hello)
				return
			case pass.Guarded:
				c.turnAway(g.refused(notHTTP(t)))
				return
			}
		}
	}
	l, err := g.connect(g.ctx, t, spliced, c)
	if err != nil {
		c.turnAway(err)
		return
	}
	c.establish()
	g.join(c, l, opens)
}

func notHTTP(t rules.Target) *rules.Refusal {
	return &rules.Refusal{Target: t.String(), Reason: "it has path rules, so only HTTP passes; a port in those confines them to it"}
}

func isWeb(t rules.Target) bool { return t.Port == 80 || t.Port == 443 }

func offersHTTP(hello greeting.Greeting) bool {
	return len(hello.Protocols) == 0 || slices.Contains(hello.Protocols, "h2") || slices.Contains(hello.Protocols, "http/1.1")
}

// join splices two connections until both directions have ended. The server may
// speak at once, and the client once its greeting has passed.
func (g *Gate) join(c *taskConn, l *link, opens func(greeting.Greeting) bool) {
	var recalled atomic.Bool
	outside, received := l.Conn.(*net.TCPConn), make(chan struct{})
	go func() {
		defer close(received)
		if splice(c.TCPConn, outside, l.receiving) != nil && !recalled.Load() {
			l.end()
		}
	}()
	hello, err := g.greet(c, l.target, isWeb(l.target))
	if err != nil || opens(hello) && !l.heard.Load() { // the latter is a client that was slow to speak
		recalled.Store(true)
		l.Close()
		if <-received; err != nil {
			c.turnAway(err)
		} else {
			g.web().open(c, l.target, hello)
		}
		return
	}
	defer c.Close()
	defer l.Close()
	if len(c.early) > 0 {
		_, err = l.Write(c.early)
		c.early = nil
	}
	if err != nil || splice(outside, c.TCPConn, l.sending) != nil {
		_ = outside.SetLinger(0) // so that half an upload does not look whole
		l.end()
	}
	c.said()
	<-received
}

// greet reads a client's greeting, which must not name another host than t.
func (g *Gate) greet(c *taskConn, t rules.Target, web bool) (greeting.Greeting, error) {
	hello, err := c.greet(web)
	var refusal *rules.Refusal
	switch {
	case errors.Is(err, greeting.ErrMalformed), errors.Is(err, greeting.ErrShort), errors.Is(err, greeting.ErrUnsure):
		refusal = &rules.Refusal{Target: t.String(), Reason: "its greeting is malformed or too long"}
	case err != nil || hello.Host == "":
		return hello, err
	case t.Literal() == nil:
		refusal = sameHost(t, hello.Host)
	default: // whoever allows an address allows all that is served there, but for what is denied by name
		if named, err := hostOf(hello.Host); err == nil {
			refusal = g.grants.Load().Rules.Denied(rules.Target{Host: named, Port: t.Port})
		}
	}
	if refusal != nil {
		return hello, g.refused(refusal)
	}
	return hello, nil
}

// sameHost refuses a greeting or a Host header that does not name t.
func sameHost(t rules.Target, said string) *rules.Refusal {
	named, err := hostOf(said)
	if err != nil {
		named = rules.Malformed
	}
	loopback := func(host string) bool {
		return slices.ContainsFunc(rules.Target{Host: host}.Literal(), netip.Addr.IsLoopback)
	}
	if named == t.Host || loopback(named) && loopback(t.Host) {
		return nil
	}
	return &rules.Refusal{Target: t.String(), Reason: "the connection was made to it, and then asked for " + named}
}

func hostOf(said string) (string, error) {
	if host, _, err := net.SplitHostPort(said); err == nil {
		said = host
	}
	return rules.Normalise(strings.TrimSuffix(strings.TrimPrefix(said, "["), "]"))
}
