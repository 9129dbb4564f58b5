// Package greeting reads which host a client names in its first bytes: in a TLS
// ClientHello, or in the head of an HTTP/1 request.
package greeting

import (
	"bufio"
	"bytes"
	"errors"
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"
)

// Kind is the protocol that a greeting starts.
type Kind int

// The kinds.
const (
	Other Kind = iota
	TLS
	HTTP
)

// Greeting is what a client's first bytes say.
type Greeting struct {
	Kind      Kind
	Host      string   // as it was sent, in HTTP perhaps with a port; empty if none was
	Protocols []string // that TLS offers
}

var (
	// ErrUnsure means that the bytes could still become any kind.
	ErrUnsure = errors.New("too few bytes to tell")
	// ErrShort means that the greeting has begun, and is not whole.
	ErrShort = errors.New("the greeting is not whole")
	// ErrMalformed means that it is TLS or HTTP, but the host that it names is in doubt.
	ErrMalformed = errors.New("the greeting is malformed")
)

// Parse reads the bytes that a client has sent so far.
func Parse(data []byte) (Greeting, error) {
	switch {
	case len(data) == 0:
		return Greeting{}, ErrUnsure
	case data[0] == handshakeRecord:
		return parseTLS(data)
	}
	return parseHTTP(data)
}

const (
	handshakeRecord = 22
	clientHello     = 1
	serverName      = 0
	protocolNames   = 16
)

func parseTLS(data []byte) (Greeting, error) {
	const typeAt = 5 // after a record's type, version and length
	switch {
	case len(data) > 1 && data[1] != 3, len(data) > typeAt && data[typeAt] != clientHello:
		return Greeting{}, nil
	case len(data) <= typeAt:
		return Greeting{}, ErrUnsure
	}
	var message []byte // which may span records
	for records := cryptobyte.String(data); ; {
		var (
			kind            uint8
			fragment, hello cryptobyte.String
		)
		if !records.ReadUint8(&kind) || !records.Skip(2) || !records.ReadUint16LengthPrefixed(&fragment) {
			return Greeting{Kind: TLS}, ErrShort
		}
		if kind != handshakeRecord || fragment.Empty() {
			return Greeting{Kind: TLS}, ErrMalformed
		}
		message = append(message, fragment...)
		if s := cryptobyte.String(message); s.Skip(1) && s.ReadUint24LengthPrefixed(&hello) {
			return parseHello(hello)
		}
	}
}

func parseHello(hello cryptobyte.String) (Greeting, error) {
	const versionAndRandom = 2 + 32
	var skipped, extensions cryptobyte.String
	ok := hello.Skip(versionAndRandom) && hello.ReadUint8LengthPrefixed(&skipped) && // session
		hello.ReadUint16LengthPrefixed(&skipped) && hello.ReadUint8LengthPrefixed(&skipped) && // ciphers, compression
		(hello.Empty() || hello.ReadUint16LengthPrefixed(&extensions) && hello.Empty())
	g := Greeting{Kind: TLS}
	for ok && !extensions.Empty() {
		var (
			kind             uint16
			body, list, item cryptobyte.String
		)
		ok = extensions.ReadUint16(&kind) && extensions.ReadUint16LengthPrefixed(&body)
		switch {
		case !ok:
		case kind == serverName: // one name, once: servers differ on which of several counts
			ok = g.Host == "" && body.ReadUint16LengthPrefixed(&list) && list.Skip(1) &&
				list.ReadUint16LengthPrefixed(&item) && !item.Empty() && list.Empty()
			g.Host = string(item)
		case kind == protocolNames:
			for ok = body.ReadUint16LengthPrefixed(&list); ok && !list.Empty(); {
				ok = list.ReadUint8LengthPrefixed(&item)
				g.Protocols = append(g.Protocols, string(item))
			}
		}
	}
	if !ok {
		return Greeting{Kind: TLS}, ErrMalformed
	}
	return g, nil
}

var (
	requestLine = regexp.MustCompile(`^[A-Za-z-]+[ \t].*[ \t]HTTP/1\.`)
	lineStart   = regexp.MustCompile(`^([A-Z-]{0,20}|[A-Z-]{1,20} [!-~]*( [HTP/1]{0,6})?)$`)
)

func parseHTTP(data []byte) (Greeting, error) {
	data = bytes.TrimLeft(data, "\r\n") // servers skip them
	line, _, whole := bytes.Cut(data, []byte("\n"))
	switch {
	case requestLine.Match(line):
	case !whole && lineStart.Match(line):
		return Greeting{}, ErrUnsure
	default:
		return Greeting{}, nil
	}
	if !bytes.Contains(data, []byte("\n\r\n")) && !bytes.Contains(data, []byte("\n\n")) {
		return Greeting{Kind: HTTP}, ErrShort
	}
	// Not http.ReadRequest, which also refuses what is no business of this one's.
	head := data[len(line)+1:]
	header, err := textproto.NewReader(bufio.NewReaderSize(bytes.NewReader(head), min(len(head), 4096))).ReadMIMEHeader()
	hosts := header["Host"]
	if _, url, absolute := bytes.Cut(bytes.Fields(line)[1], []byte("://")); absolute && bytes.Fields(line)[1][0] != '/' {
		host, _, _ := strings.Cut(string(url), "/")
		hosts = slices.Compact(append(hosts, host))
	}
	if err != nil || len(hosts) > 1 {
		return Greeting{Kind: HTTP}, ErrMalformed
	}
	return Greeting{Kind: HTTP, Host: strings.Join(hosts, "")}, nil
}
