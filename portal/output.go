package portal

import (
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"hutch/core"
	"hutch/core/web"
	"hutch/internal/frames"
	"hutch/internal/limits"
	"hutch/internal/show"
)

var (
	escapes    = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]{0,500}(\a|\x1b\\)|[()][0-9A-B]|[=>78M])`)
	halfEscape = regexp.MustCompile(`(\x1b(\[[0-?]{0,40})?|\r)$`)
)

// readable drops a terminal's colours and moves, and makes visible whatever else is unseen, but for carriage returns.
func readable(output []byte) string {
	parts := strings.Split(strings.ReplaceAll(escapes.ReplaceAllString(string(output), ""), "\r\n", "\n"), "\r")
	for i := range parts {
		parts[i] = show.Text(parts[i])
	}
	return strings.Join(parts, "\r")
}

// printed takes frames, and passes on what a task has printed.
type printed func([]byte) error

func (to printed) Write(frame []byte) (int, error) {
	if f := frames.Frame(frame); f.Stream() <= frames.Stderr {
		return len(frame), to(f.Data())
	}
	return len(frame), nil
}

// tail keeps the end of some output, so that a flood costs a reader no more than a page holds.
type tail struct {
	mu    sync.Mutex
	data  []byte
	total int
	taken int
}

func (t *tail) add(p []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.data, t.total = append(t.data, p...), t.total+len(p); len(t.data) > 4*limits.ShownOutput {
		t.data = append(t.data[:0], t.data[len(t.data)-limits.ShownOutput:]...)
	}
}

// take returns what has come since the last time, and whether some before that is left out. Unless
// that is the last, it holds back a character or an escape that has yet to come in whole.
func (t *tail) take(last bool) (text string, skipped bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	data := t.data[max(len(t.data)-limits.ShownOutput, 0):]
	skipped, end := t.total-len(data) > t.taken, len(data)
	for back := 1; !last && back < utf8.UTFMax && back <= len(data); back++ {
		if rest := data[len(data)-back:]; utf8.RuneStart(rest[0]) && !utf8.FullRune(rest) {
			end = len(data) - back
		}
	}
	if !last {
		end -= len(halfEscape.Find(data[max(end-50, 0):end]))
	}
	text = readable(data[:end])
	t.data, t.taken = append(t.data[:0], data[end:]...), t.total-len(data)+end
	return text, skipped
}

var errEnough = errors.New("that is all that is wanted")

// output is a page of any part of a task's output.
func (p portal) output(v *view) (any, error) {
	t, err := p.taskPage(v, "")
	if err != nil {
		return nil, err
	}
	var (
		part        tail
		until, more = v.number("until"), false
	)
	err = p.Tasks.Output(v.Context(), v.Who, t.ID, core.OutputQuery{}, printed(func(data []byte) error {
		if more = until > 0 && part.total+len(data) > until; more {
			part.add(data[:until-part.total])
			return errEnough
		}
		part.add(data)
		return nil
	}), nil)
	if more {
		err = nil
	}
	text, _ := part.take(true)
	v.Follows.Set("only", t.ID)
	v.Every = 0
	t.Body = map[string]any{"Text": strings.ReplaceAll(text, "\r", "\n"), "From": int64(max(part.total-limits.ShownOutput, 0)), "To": int64(part.total), "More": more, "Next": part.total + limits.ShownOutput, "First": limits.ShownOutput}
	return t, err
}

func (p portal) outputText(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
	begun := false
	who, err := web.Caller(r.Context())
	if err == nil {
		err = p.Tasks.Output(r.Context(), who, r.PathValue("id"), core.OutputQuery{}, printed(func(data []byte) error {
			begun = true
			_, err := w.Write(data)
			return err
		}), nil)
	}
	if err != nil && begun {
		panic(http.ErrAbortHandler) // so that it cannot pass for the whole
	} else if err != nil {
		web.Refuse(w, err)
	}
}
