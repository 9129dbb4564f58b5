package monitor

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hutch/core/api"
	"hutch/core/phrase"
)

// Support is what a bundle says of a box, besides what this package knows.
type Support struct {
	Facts  map[string]any // each is a number, a flag, or a word of Hutch's own
	Checks []api.Check
	Events []api.Event
}

const readme = `This is a support bundle of a Hutch box. It is made only of the parts below, and none has a key, a command,
output, a file's name or content, a host, a person, or the name of anything that was set up on the box.

box.json        versions, limits, counts, and what hutch doctor finds
metrics.txt     the box's metrics
events.txt      the last events' numbers, times, kinds and tasks' ids
messages.txt    the core's last messages, without their details
goroutines.txt  where the core's code is now
`

// WriteBundle writes a zip file. It takes only what it lists, so it has nothing to find and remove.
func (m *Metrics) WriteBundle(w io.Writer, s Support) error {
	var system unix.Utsname
	err := unix.Uname(&system)
	s.Facts["kernel"], s.Facts["architecture"], s.Facts["cores"], s.Facts["doctor"] = unix.ByteSliceToString(system.Release[:]), runtime.GOARCH, runtime.NumCPU(), s.Checks
	bundle := zip.NewWriter(w)
	add := func(name string, write func(io.Writer) error) {
		var file io.Writer
		if err == nil {
			file, err = bundle.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
		}
		if err == nil {
			err = write(file)
		}
	}
	lines := func(lines ...string) func(io.Writer) error {
		return func(w io.Writer) error { _, err := fmt.Fprintln(w, strings.Join(lines, "\n")); return err }
	}
	facts, _ := json.MarshalIndent(s.Facts, "", "  ") // they are plain data
	recent.Lock()
	messages := slices.Clone(recent.lines)
	recent.Unlock()
	add("README.txt", lines(readme))
	add("box.json", lines(string(facts)))
	add("metrics.txt", m.Write)
	add("events.txt", lines(phrase.Each(s.Events, func(e api.Event) string {
		return fmt.Sprint(e.Seq, " ", e.Time.Format(time.RFC3339Nano), " ", e.Kind, " ", e.Task)
	})...))
	add("messages.txt", lines(messages...))
	add("goroutines.txt", func(w io.Writer) error { return pprof.Lookup("goroutine").WriteTo(w, 1) })
	return cmp.Or(err, bundle.Close())
}
