package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"hutch/proxy/scrub"
)

// askReadable asks for a reply in no encoding that cleanReply cannot look into.
func askReadable(header http.Header) {
	for _, name := range []string{"Accept-Encoding", "Grpc-Accept-Encoding", "Connect-Accept-Encoding"} {
		offered := header.Values(name)
		if len(offered) == 0 {
			continue
		}
		header.Set(name, "identity")
		if name == "Accept-Encoding" && httpguts.HeaderValuesContainsToken(offered, "gzip") && header.Get("Range") == "" {
			header.Set(name, "gzip")
		}
	}
	header.Del("Sec-WebSocket-Extensions")
}

func cleanHeader(known scrub.Set, header http.Header) {
	for _, values := range header {
		for i := range values {
			values[i] = known.Text(values[i])
		}
	}
}

// cleanReply takes known secrets out of a reply, or fails if it cannot be read.
func cleanReply(known scrub.Set, reply *http.Response) error {
	if known == nil {
		return nil
	}
	cleanHeader(known, reply.Header)
	reply.Status = known.Text(reply.Status)
	upgraded, kind := reply.StatusCode == http.StatusSwitchingProtocols, reply.Header.Get("Content-Type")
	clean := known.Copy
	switch encoding := strings.ToLower(strings.Join(reply.Header.Values("Content-Encoding"), ",")); {
	case upgraded && strings.EqualFold(reply.Header.Get("Upgrade"), "websocket"):
		clean = known.CopyWebSocket
	case upgraded:
	case reply.Body == http.NoBody || reply.Request.Method == http.MethodHead || reply.StatusCode == http.StatusNotModified:
		cleanHeader(known, reply.Trailer)
		return nil
	case reply.ContentLength == 0:
	case (encoding == "gzip" || encoding == "x-gzip") && reply.StatusCode != http.StatusPartialContent:
		clean, reply.ContentLength = known.CopyGzip, -1
	case encoding != "" && encoding != "identity":
		return fmt.Errorf("hutch cannot look for secrets in a reply encoded as %.40q, and so holds it back", encoding)
	case strings.HasPrefix(kind, "application/grpc") && !strings.Contains(kind, "-text") || strings.HasPrefix(kind, "application/connect+"):
		clean, reply.ContentLength = known.CopyGRPC, -1
	}
	if reply.ContentLength < 0 {
		reply.Header.Del("Content-Length")
	}
	body, source := &cleanBody{source: reply.Body}, reply.Body
	cleaned, into := io.Pipe()
	body.PipeReader, body.start = cleaned, sync.OnceFunc(func() {
		go func() {
			err := clean(into, source)
			if err == nil {
				cleanHeader(known, reply.Trailer)
			}
			into.CloseWithError(err)
		}()
	})
	reply.Body = body
	return nil
}

// cleanBody is a reply's body without secrets. After an upgrade it is written to as well.
type cleanBody struct {
	*io.PipeReader
	source io.ReadCloser
	start  func() // not before the first read, until when the trailers are another's to look at
}

func (b *cleanBody) Read(p []byte) (int, error) {
	b.start()
	return b.PipeReader.Read(p)
}

func (b *cleanBody) Write(p []byte) (int, error) { return b.source.(io.Writer).Write(p) }

func (b *cleanBody) CloseWrite() error {
	return b.source.(interface{ CloseWrite() error }).CloseWrite()
}

func (b *cleanBody) Close() error {
	b.PipeReader.Close()
	return b.source.Close()
}
