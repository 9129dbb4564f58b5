package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"hutch/core/phrase"
)

// meter shows the progress of a long copy.
type meter struct {
	label string
	drawn bool
	said  time.Time
}

// report shows what a Progress frame says.
func (m *meter) report(progress []byte) {
	var done, total int64
	if _, err := fmt.Sscan(string(progress), &done, &total); err == nil {
		m.show(done, total)
	}
}

func (m *meter) show(done, total int64) {
	line := fmt.Sprintf("%s: %s so far", m.label, phrase.Size(done))
	if total > 0 {
		line = fmt.Sprintf("%s: %d%% of %s", m.label, min(100*done/total, 100), phrase.Size(total))
	}
	switch {
	case isTerminal(os.Stderr):
		m.drawn = true
		fmt.Fprint(os.Stderr, "\rhutch: ", line, "\x1b[K")
	case m.said.IsZero(): // in a log, only a copy that takes a while is worth a line
		m.said = time.Now()
	case time.Since(m.said) > 2*time.Second:
		m.said = time.Now()
		say("%s", line)
	}
}

func (m *meter) clear() {
	if m.drawn {
		m.drawn = false
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

type metered struct {
	io.Writer
	meter       *meter
	done, total int64
}

func (m *metered) Write(p []byte) (int, error) {
	const step = 4 << 20
	if m.done += int64(len(p)); m.done%step < int64(len(p)) {
		m.meter.show(m.done, m.total)
	}
	return m.Writer.Write(p)
}
