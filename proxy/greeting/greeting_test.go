package greeting

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
)

// wire is a connection that has said all it will.
type wire struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (w *wire) Read(p []byte) (int, error)  { return w.in.Read(p) }
func (w *wire) Write(p []byte) (int, error) { return w.out.Write(p) }

func helloFor(host string, protocols ...string) []byte {
	w := &wire{in: bytes.NewReader(nil)}
	_ = tls.Client(w, &tls.Config{ServerName: host, NextProtos: protocols}).Handshake() // nobody answers
	return w.out.Bytes()
}

// inRecords splits a greeting of one record into several.
func inRecords(hello []byte, size int) (records []byte) {
	for piece := range slices.Chunk(hello[5:], size) {
		records = append(append(records, handshakeRecord, 3, 1, byte(len(piece)>>8), byte(len(piece))), piece...)
	}
	return records
}

func TestAGreetingIsReadOnceItIsWhole(t *testing.T) {
	hello := helloFor("example.com", "h2", "http/1.1")
	for _, c := range []struct {
		data []byte
		want Greeting
	}{
		{hello, Greeting{TLS, "example.com", []string{"h2", "http/1.1"}}},
		{inRecords(hello, 3), Greeting{TLS, "example.com", []string{"h2", "http/1.1"}}},
		{helloFor("203.0.113.7"), Greeting{Kind: TLS}},
		{[]byte("\r\nGET /a?u=http://b HTTP/1.1\r\nX: y\r\nhOST:  example.com:81 \r\n\r\n"), Greeting{HTTP, "example.com:81", nil}},
		{[]byte("GET http://other.test/ HTTP/1.0\n\n"), Greeting{HTTP, "other.test", nil}},
	} {
		for n := range len(c.data) {
			if g, err := Parse(c.data[:n]); !errors.Is(err, ErrUnsure) && !errors.Is(err, ErrShort) {
				t.Fatalf("%d bytes of %q gave %v, %v", n, c.data, g, err)
			}
		}
		if g, err := Parse(c.data); err != nil || g.Kind != c.want.Kind || g.Host != c.want.Host || !slices.Equal(g.Protocols, c.want.Protocols) {
			t.Errorf("got %v, %v; want %v", g, err, c.want)
		}
	}
}

func TestOtherProtocolsPassAtOnce(t *testing.T) {
	for _, data := range []string{"SSH-2.0-OpenSSH_9.2\r\n", "\x00\x00\x00\x08\x04\xd2\x16\x2f", "GET key\r\n", "*1\r\n$4\r\nPING\r\n", "\x16\x00\x00\x00",
		"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "ping", "{}", "EHLO a\r\n"} {
		if g, err := Parse([]byte(data)); g.Kind != Other || err != nil {
			t.Errorf("%q gave %v, %v", data, g, err)
		}
	}
}

func TestTwoHostsAreMalformed(t *testing.T) {
	for _, data := range []string{"GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n", "GET http://a/ HTTP/1.1\r\nHost: b\r\n\r\n"} {
		if _, err := Parse([]byte(data)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q gave %v", data, err)
		}
	}
}

// Whatever name a real server reads must be the name that is judged.
func FuzzAgreesWithATLSServer(f *testing.F) {
	f.Add(helloFor("example.com", "h2"))
	f.Add(inRecords(helloFor("a.example"), 100))
	f.Add([]byte("GET  HTTP/1.1\r\nHost: a\r\n\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		g, err := Parse(data)
		_ = tls.Server(&wire{in: bytes.NewReader(data)}, &tls.Config{GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			if err == nil && g.Host != info.ServerName {
				t.Errorf("read %q, where a server reads %q", g.Host, info.ServerName)
			}
			return nil, io.EOF
		}}).Handshake()
	})
}
