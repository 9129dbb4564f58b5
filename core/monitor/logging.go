package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/coreos/go-systemd/v22/journal"
)

// remembered is how many of the core's last messages a support bundle has.
const remembered = 500

var recent struct {
	sync.Mutex
	lines []string
}

// SetUpLog sends the core's messages to the journal, with a field for each attribute, if that is where stderr goes, and else to stderr.
func SetUpLog() {
	toJournal, _ := journal.StderrIsJournalStream() // if that cannot be told, it is not
	slog.SetDefault(slog.New(handler{toJournal: toJournal}))
}

type handler struct {
	toJournal bool
	attrs     []slog.Attr
}

func (handler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (h handler) WithGroup(string) slog.Handler                  { return h }

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.toJournal, slices.Concat(h.attrs, attrs)}
}

var priorities = map[slog.Level]journal.Priority{slog.LevelInfo: journal.PriInfo, slog.LevelWarn: journal.PriWarning, slog.LevelError: journal.PriErr}

func (h handler) Handle(_ context.Context, r slog.Record) error {
	text, cause, fields := r.Message, "", map[string]string{"SYSLOG_IDENTIFIER": "hutchd"}
	r.AddAttrs(h.attrs...)
	for a := range r.Attrs {
		fields["HUTCH_"+strings.ToUpper(a.Key)] = a.Value.String()
		text += " " + a.Key + "=" + strconv.Quote(a.Value.String())
		err, _ := a.Value.Any().(error)
		if errno, is := errors.AsType[syscall.Errno](err); is {
			cause = ": " + errno.Error()
		}
	}
	stamp := r.Time.Format("2006/01/02 15:04:05 ") + r.Level.String() + " "
	recent.Lock()
	// A message is the core's own words, and its attributes may be anyone's.
	if recent.lines = append(recent.lines, stamp+r.Message+cause); len(recent.lines) > remembered {
		recent.lines = slices.Delete(recent.lines, 0, 1)
	}
	recent.Unlock()
	if h.toJournal && journal.Send(text, priorities[r.Level], fields) == nil {
		return nil
	}
	_, err := fmt.Fprintln(os.Stderr, stamp+text)
	return err
}
