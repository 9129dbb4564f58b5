package feed

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"hutch/internal/fault"
)

// Source has a site's files. Nothing from one is trusted.
type Source interface {
	// Open returns a file from an offset on, with at least length bytes if it has them. Start is where that really begins.
	// A file that is missing is os.ErrNotExist.
	Open(ctx context.Context, name string, offset, length int64) (body io.ReadCloser, start int64, err error)
}

// Web is a site at a URL.
type Web struct {
	URL       string
	Transport http.RoundTripper
}

// stall is how long a server may send nothing.
const stall = time.Minute

// Open implements Source. A server that knows nothing of ranges sends the whole file.
func (w Web) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	body := &watched{timer: time.AfterFunc(stall, func() { cancel(fmt.Errorf("the server has sent nothing for %s", stall)) })}
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(w.URL, "/")+"/"+name, nil)
	if err != nil {
		return nil, 0, err
	}
	r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	reply, err := (&http.Client{Transport: w.Transport}).Do(r) //nolint:bodyclose // by the caller, or below
	if err != nil {
		return nil, 0, err
	}
	switch body.ReadCloser = reply.Body; reply.StatusCode {
	case http.StatusPartialContent:
		return body, offset, nil
	case http.StatusOK:
		return body, 0, nil
	case http.StatusNotFound, http.StatusForbidden: // as object stores say it
		err = fmt.Errorf("%s: %w", name, os.ErrNotExist)
	default:
		err = fmt.Errorf("%s: the server answered with status %d", name, reply.StatusCode)
	}
	body.Close()
	return nil, 0, err
}

type watched struct {
	io.ReadCloser
	timer *time.Timer
}

func (w *watched) Read(p []byte) (int, error) {
	w.timer.Reset(stall)
	defer w.timer.Stop()
	return w.ReadCloser.Read(p)
}

type bundle struct{ *zip.Reader }

// Bundle is a site in a zip file.
func Bundle(file io.ReaderAt, size int64) (Source, error) {
	z, err := zip.NewReader(file, size)
	if err != nil {
		return nil, fault.Invalid.Errorf("that is not a whole bundle; make one with hutch-release bundle")
	}
	return bundle{z}, nil
}

func (b bundle) Open(_ context.Context, name string, _, _ int64) (io.ReadCloser, int64, error) {
	file, err := b.Reader.Open(name)
	return file, 0, err
}
