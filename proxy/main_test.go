package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hutch/e2e/rig"
	"hutch/proxy/authority"
	"hutch/proxy/rules"
	"hutch/proxy/scrub"
)

func TestMain(m *testing.M) {
	rig.Isolate()
	os.Exit(m.Run())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

const key = "sk-live-0123456789/abcdef"

var placeholder = scrub.Placeholder("KEY", len(key))

// world is a gate behind which every host is one local server. KEY is bound to example.com.
type world struct {
	*Gate
	t       *testing.T
	stub    *stubNetwork
	front   string
	dns     string
	names   *os.File
	server  net.Listener
	public  *authority.Authority // that the server's certificates are from
	secrets []Secret
}

func newAuthority(t *testing.T) (*authority.Authority, *x509.CertPool) {
	ca, err := authority.Open(filepath.Join(t.TempDir(), "ca.pem"), t.Name())
	check(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(ca.Root())
	return ca, pool
}

func newWorld(t *testing.T, ruleList ...string) *world {
	t.Helper()
	w := &world{t: t, stub: &stubNetwork{answers: []string{outside}}}
	front, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	dns, err := net.ListenPacket("udp4", "127.0.0.1:0")
	check(t, err)
	w.server, err = net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	w.names, err = os.Create(filepath.Join(t.TempDir(), "names"))
	check(t, err)
	network := w.stub.network()
	network.Authority, _ = newAuthority(t)
	w.public, network.Roots = newAuthority(t)
	network.Dial = func(context.Context, netip.AddrPort) (net.Conn, error) {
		return net.Dial("tcp", w.server.Addr().String())
	}
	w.Gate, w.front, w.dns = NewGate(network, 0), front.Addr().String(), dns.LocalAddr().String()
	t.Cleanup(func() { w.Close(); w.server.Close(); w.names.Close() })
	w.allow(ruleList...)
	w.Serve(front, dns, w.names)
	return w
}

func (w *world) allow(ruleList ...string) {
	grants := grantsOf(w.t, ruleList...)
	grants.Secrets = w.secrets
	check(w.t, w.Grant(grants))
}

func (w *world) withKey() *world {
	hosts, err := rules.ParseHosts("example.com")
	check(w.t, err)
	w.secrets = []Secret{{Name: "KEY", Placeholder: placeholder, Value: key, Hosts: []rules.Hosts{hosts}, Scrub: scrub.New("KEY", key)}}
	w.allow(w.grants.Load().Rules.Strings()...)
	return w
}

// raw has the server handle bare connections.
func (w *world) raw(serve func(*net.TCPConn)) *world {
	go func() {
		for conn, err := w.server.Accept(); err == nil; conn, err = w.server.Accept() {
			go func() {
				defer conn.Close()
				serve(conn.(*net.TCPConn))
			}()
		}
	}()
	return w
}

func (w *world) serverTLS() *tls.Config {
	return &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return w.public.For(hello.ServerName) }}
}

// https has the server answer requests over TLS.
func (w *world) https(handle http.HandlerFunc) *world {
	s := &httptest.Server{Listener: w.server, Config: &http.Server{Handler: handle, ErrorLog: silent}, TLS: w.serverTLS(), EnableHTTP2: true}
	s.TLS.NextProtos = []string{"h2", "http/1.1"}
	s.StartTLS()
	w.t.Cleanup(func() { w.Close(); s.Close() })
	return w
}

func (w *world) clientTLS(host string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(w.public.Root())
	roots.AddCert(w.network.Authority.Root())
	return &tls.Config{RootCAs: roots, ServerName: host}
}

func (w *world) client(http2 bool) *http.Client {
	transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: w.front}), TLSClientConfig: w.clientTLS(""), ForceAttemptHTTP2: http2}
	w.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: rig.Patience}
}

// get returns all of the reply to a request. The names and values of headers alternate.
func (w *world) get(c *http.Client, url string, headers ...string) string {
	w.t.Helper()
	req, err := http.NewRequest(http.MethodGet, url, nil)
	check(w.t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	resp, err := c.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return fmt.Sprintln(resp.Status, resp.Header, string(body), resp.Trailer, err)
}

func (w *world) dial() *net.TCPConn {
	conn, err := net.Dial("tcp", w.front)
	check(w.t, err)
	check(w.t, conn.SetDeadline(time.Now().Add(rig.Patience)))
	w.t.Cleanup(func() { conn.Close() })
	return conn.(*net.TCPConn)
}

// tunnel returns a tunnel that is established.
func (w *world) tunnel(hostPort string) *net.TCPConn {
	w.t.Helper()
	conn := w.dial()
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", hostPort)
	resp, err := http.ReadResponse(bufio.NewReader(byteByByte{conn}), &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // it is the tunnel
	if check(w.t, err); resp.StatusCode != http.StatusOK {
		w.t.Fatal(resp.Status)
	}
	return conn
}

func (w *world) counts() string { return fmt.Sprintf("%+v", w.Peek()) }

func rest(r io.Reader) string {
	data, _ := io.ReadAll(r)
	return string(data)
}
