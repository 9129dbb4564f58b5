package client

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"testing"
)

func read(answer []byte) ([]byte, error) {
	r := &response{in: bufio.NewReader(bytes.NewReader(answer))}
	if err := r.readHead(); err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// What net/http writes is read whole, and no part of it passes for the whole.
func FuzzAnswer(f *testing.F) {
	f.Add([]byte("hello\r\n0\r\n\r\n"), true, uint(70))
	f.Add([]byte("{}"), false, uint(39))
	f.Fuzz(func(t *testing.T, body []byte, chunked bool, cut uint) {
		_, _ = read(body) // and anything at all is read without a panic
		resp := http.Response{StatusCode: http.StatusOK, ProtoMajor: 1, ProtoMinor: 1, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body))}
		if chunked {
			resp.ContentLength, resp.TransferEncoding = -1, []string{"chunked"}
		}
		var answer bytes.Buffer
		if err := resp.Write(&answer); err != nil {
			t.Fatal(err)
		}
		if got, err := read(answer.Bytes()); err != nil || !bytes.Equal(got, body) {
			t.Errorf("%q was read as %q (%v)", answer.Bytes(), got, err)
		}
		if got, err := read(answer.Bytes()[:cut%uint(answer.Len())]); err == nil && !bytes.Equal(got, body) {
			t.Errorf("cut short, %q was read as %q", body, got)
		}
	})
}
