package e2e

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"hutch/proxy/authority"
)

// outside is the world beyond the boxes: the authority that its servers'
// certificates are from, which every core is told to trust, and a name server that knows no name.
var outside struct {
	ca *authority.Authority

	mu      sync.Mutex
	queries []string
}

func startOutside(dir string) (err error) {
	if outside.ca, err = authority.Open(filepath.Join(dir, "outside.key"), "outside"); err != nil {
		return err
	}
	trusted := filepath.Join(dir, "outside.crt")
	if err := os.WriteFile(trusted, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: outside.ca.Root().Raw}), 0o644); err != nil {
		return err
	}
	dns, err := net.ListenPacket("udp", "127.0.0.1:53")
	if err != nil {
		return err
	}
	go func() {
		for buf := make([]byte, 512); ; {
			n, from, _ := dns.ReadFrom(buf)
			outside.mu.Lock()
			outside.queries = append(outside.queries, string(buf[:n]))
			outside.mu.Unlock()
			buf[2], buf[3] = 0x81, 0x83 // an answer: no such name
			_, _ = dns.WriteTo(buf[:n], from)
		}
	}()
	return os.Setenv("SSL_CERT_FILE", trusted)
}

func wasLookedUp(label string) bool {
	outside.mu.Lock()
	defer outside.mu.Unlock()
	return slices.ContainsFunc(outside.queries, func(query string) bool { return strings.Contains(query, label) })
}

func outsideTLS() *tls.Config {
	return &tls.Config{
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return outside.ca.For(hello.ServerName) },
		NextProtos:     []string{"h2", "http/1.1"},
	}
}

// serveWith starts a server at an address of the tests' own namespace, and returns its port.
func serveWith(t *testing.T, host string, secure bool, handle http.HandlerFunc) string {
	s := &httptest.Server{Listener: listen(t, "tcp", host+":0"), Config: &http.Server{Handler: handle, ErrorLog: log.New(io.Discard, "", 0)}}
	if secure {
		s.TLS, s.EnableHTTP2 = outsideTLS(), true
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return port(s.Listener)
}

// serve starts a server that says hello, and returns its port and its count of requests.
func serve(t *testing.T, host string, secure bool) (string, *atomic.Int64) {
	var requests atomic.Int64
	return serveWith(t, host, secure, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		fmt.Fprintf(w, "hello %s\n", r.URL)
	}), &requests
}

// serveRaw starts a server of bare connections at allowed.test, and returns its port.
func serveRaw(t *testing.T, handle func(net.Conn)) string {
	l := listen(t, "tcp", "127.0.0.2:0")
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return port(l)
}

// allowing returns the flags that allow some ports of allowed.test.
func allowing(ports ...string) (flags []string) {
	for _, port := range ports {
		flags = append(flags, "--allow", "lan:allowed.test:"+port)
	}
	return flags
}

// feed runs hutch with some input.
func (b *box) feed(input string, args ...string) result {
	b.t.Helper()
	cmd := b.command(args...)
	cmd.Stdin = strings.NewReader(input)
	return finish(b.t, cmd)
}

const key = "sk-live-9f8e7d6c5b4a/39281706"

// storeKey stores key as TOKEN, for allowed.test.
func (b *box) storeKey() {
	b.t.Helper()
	if r := b.feed(key+"\r\n", "vault", "set", "TOKEN", "--host", "allowed.test"); r.status != 0 {
		b.t.Fatal(r.stderr)
	}
}
