package core

import (
	"fmt"
	"io"
	"strings"

	"hutch/core/api"
	"hutch/internal/frames"
	"hutch/internal/limits"
)

// refusals has a line for each host that a task was refused.
func refusals(t api.Task) (why string) {
	for _, r := range t.Refused {
		why += fmt.Sprintf("\n%s was refused: %s", r.Target, r.Reason)
		if r.Rule != "" {
			why += "; allow it with --allow " + r.Rule
		}
	}
	return why
}

// lastWords keeps the end of the frames written to it.
type lastWords []byte

func (w *lastWords) Write(frame []byte) (int, error) {
	const most = 1000
	*w = append(*w, frames.Frame(frame).Data()...)
	*w = (*w)[max(0, len(*w)-most):]
	return len(frame), nil
}

// firstWords keeps the start of the frames written to it.
type firstWords struct{ *strings.Builder }

func (w firstWords) Write(frame []byte) (int, error) {
	if w.Builder.Write(frames.Frame(frame).Data()); w.Len() > limits.PastOutput {
		return 0, io.ErrShortWrite
	}
	return len(frame), nil
}
