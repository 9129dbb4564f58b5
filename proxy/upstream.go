package proxy

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"hutch/internal/limits"
	"hutch/proxy/rules"
	"hutch/proxy/scrub"
)

// chainedLookup is how long a lookup may take when the upstream proxy can do without it.
const chainedLookup = 2 * time.Second

// Upstream is a company's proxy, through which public hosts are reached.
type Upstream struct {
	address    rules.Target
	credential string // for Proxy-Authorization
	secrets    scrub.Set
	choose     func(*url.URL) (*url.URL, error)
}

// NewUpstream reads a proxy's URL and the hosts to reach without it, as
// HTTPS_PROXY and NO_PROXY have them. Without a URL, it returns nil.
func NewUpstream(proxyURL, direct string) (*Upstream, error) {
	if proxyURL == "" {
		return nil, nil
	}
	if !strings.Contains(proxyURL, "://") {
		proxyURL = "http://" + proxyURL
	}
	// No error quotes the URL, which may hold a password.
	bad := errors.New("write it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, with any other character of a password as %XX")
	parsed, err := url.Parse(proxyURL)
	if err != nil || parsed.Scheme != "http" {
		return nil, bad
	}
	u := &Upstream{choose: (&httpproxy.Config{HTTPSProxy: proxyURL, NoProxy: direct}).ProxyFunc()}
	if u.address, err = rules.ParseTarget(net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "80"))); err != nil {
		return nil, bad
	}
	if password, _ := parsed.User.Password(); parsed.User != nil {
		token := base64.StdEncoding.EncodeToString([]byte(parsed.User.Username() + ":" + password))
		u.credential, u.secrets = "Basic "+token, scrub.Set{scrub.New("HTTPS_PROXY", token)}
	}
	return u, nil
}

// String returns the proxy's address, or nothing if there is no proxy.
func (u *Upstream) String() string {
	if u == nil {
		return ""
	}
	return u.address.String()
}

func (u *Upstream) takes(t rules.Target) bool {
	if u == nil {
		return false
	}
	chosen, _ := u.choose(&url.URL{Scheme: "https", Host: t.String()}) // it fails only under CGI
	return chosen != nil
}

// dialUpstream connects to the upstream proxy, wherever the owner has put it.
func (n *Network) dialUpstream(ctx context.Context) (conn net.Conn, err error) {
	at := n.Upstream.address
	addrs := at.Literal()
	if addrs == nil {
		addrs, err = n.Resolve(ctx, at.Host)
	}
	if err == nil {
		conn, err = n.dialAny(ctx, addrs, at.Port)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", failure("the upstream proxy did not answer"), err)
	}
	return conn, nil
}

// tunnel asks the proxy at the other end of conn for t.
func (u *Upstream) tunnel(ctx context.Context, conn net.Conn, t rules.Target) error {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: t.String()}, Host: t.String(), Header: http.Header{"User-Agent": {"hutch"}}}
	u.sign(req)
	if err := req.Write(conn); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(byteByByte{io.LimitReader(conn, limits.HeadBytes)}), req) //nolint:bodyclose // its body is the tunnel
	switch {
	case err != nil:
		return failure("the upstream proxy's answer was not HTTP")
	case resp.StatusCode == http.StatusProxyAuthRequired:
		return failure("the upstream proxy wants another user or password in hutchd's HTTPS_PROXY")
	case resp.StatusCode/100 != 2:
		return failure(fmt.Sprint("the upstream proxy answered with status ", resp.StatusCode))
	}
	return nil
}

func (u *Upstream) sign(req *http.Request) {
	if u.credential != "" {
		req.Header.Set("Proxy-Authorization", u.credential)
	}
}

// byteByByte keeps a buffer from taking what follows the answer.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:1]) }
