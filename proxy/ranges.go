package proxy

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// span is a range of bytes that a task has asked of a secret's host. By ranges it
// could read an echoed secret in parts, so the proxy asks for a margin on each
// side, scrubs all of that, and passes on the span.
type span struct {
	first, last int64 // without a first, last is a length, up to the end; -1 for either that is left out
}

var (
	oneRange     = regexp.MustCompile(`^bytes=(\d{0,18})-(\d{0,18})$`)
	contentRange = regexp.MustCompile(`^bytes (\d{1,18})-(\d{1,18})/(\d{1,18}|\*)$`)
)

func number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return -1
	}
	return n
}

// widen adds margins to a request's range, and returns the range as it was. It
// drops several ranges, or an odd one, as a server may.
func widen(header http.Header, margin int64) *span {
	header.Del("Request-Range") // an old name for it
	asked := strings.ToLower(strings.ReplaceAll(strings.Join(header.Values("Range"), ","), " ", ""))
	if unit, _, named := strings.Cut(asked, "="); asked == "" || named && !strings.Contains(asked, "bytes") && unit != "" {
		return nil
	}
	header.Del("Range")
	match := oneRange.FindStringSubmatch(asked)
	if match == nil {
		return nil
	}
	s := &span{number(match[1]), number(match[2])}
	switch {
	case s.first < 0 && s.last <= 0, s.last >= 0 && s.last < s.first:
		return nil
	case s.first < 0:
		header.Set("Range", fmt.Sprintf("bytes=-%d", s.last+margin))
	case s.last < 0:
		header.Set("Range", fmt.Sprintf("bytes=%d-", max(s.first-margin, 0)))
	default:
		header.Set("Range", fmt.Sprintf("bytes=%d-%d", max(s.first-margin, 0), s.last+margin))
	}
	return s
}

// trim takes the margins off a reply.
func (s *span) trim(reply *http.Response) error {
	if s == nil || reply.StatusCode != http.StatusPartialContent {
		return nil
	}
	match := contentRange.FindStringSubmatch(reply.Header.Get("Content-Range"))
	if match == nil {
		return failure("the reply's Content-Range is malformed")
	}
	start, end := number(match[1]), number(match[2])
	first, last := s.first, end
	if first < 0 {
		first = end + 1 - s.last
	} else if s.last >= 0 {
		last = min(s.last, end)
	}
	first = max(first, start)
	reply.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", first, last, match[3]))
	if reply.ContentLength = max(last+1-first, 0); reply.ContentLength == 0 {
		reply.StatusCode = http.StatusRequestedRangeNotSatisfiable
		reply.Header.Set("Content-Range", "bytes */"+match[3])
	}
	reply.Header.Set("Content-Length", fmt.Sprint(reply.ContentLength))
	if reply.Request.Method != http.MethodHead {
		reply.Body = &trimmed{ReadCloser: reply.Body, skip: first - start, left: reply.ContentLength}
	}
	return nil
}

type trimmed struct {
	io.ReadCloser
	skip, left int64
}

// Read goes on to the body's end, since closing it sooner would close its connection.
func (t *trimmed) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	skipped := min(int64(n), t.skip)
	kept := min(int64(n)-skipped, t.left)
	t.skip, t.left = t.skip-skipped, t.left-kept
	return copy(p, p[skipped:skipped+kept]), err
}
