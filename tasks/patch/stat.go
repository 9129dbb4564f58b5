package patch

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"hutch/internal/show"
	"hutch/tasks/layer"
	"hutch/tasks/lines"
)

// widestBar is the most signs that stand for one file's lines.
const widestBar = 40

// Stat writes a line for each change, with how many lines it adds and deletes.
func Stat(out io.Writer, sources *layer.Sources, changes []layer.Change) error {
	renames, err := sources.Renames(changes)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(out)
	w := tabwriter.NewWriter(buffered, 0, 0, 1, ' ', 0)
	var count, added, deleted int
	for c := range layer.Listed(changes, renames) {
		name, what := show.Name(c.Path), "folder"
		if from, ok := renames[c.Path]; ok {
			name, what = show.Name(from.Path)+" => "+name, "renamed"
		} else if old, now := notDir(c.Old), notDir(c.New); old.Kind != layer.None || now.Kind != layer.None {
			plus, minus, text, err := measure(sources, old, now)
			if err != nil {
				return err
			}
			what, added, deleted = text, added+plus, deleted+minus
		}
		fmt.Fprintf(w, " %s\t| %s\n", name, what)
		count++
	}
	if count > 0 {
		fmt.Fprintf(w, " %s, %s added, %d deleted\n", show.Count(count, "change"), show.Count(added, "line"), deleted)
	}
	return cmp.Or(w.Flush(), buffered.Flush())
}

func measure(sources *layer.Sources, old, now layer.Entry) (plus, minus int, what string, err error) {
	if same, err := sources.SameContent(old, now); same || err != nil {
		return 0, 0, fmt.Sprintf("mode %03o -> %03o", old.Mode, now.Mode), err
	}
	a, b, isText, err := texts(sources, old, now)
	if !isText {
		return 0, 0, fmt.Sprintf("binary, %d -> %d bytes", old.Size, now.Size), err
	}
	for _, h := range lines.Diff(a, b) {
		plus, minus = plus+h.EndB-h.B, minus+h.EndA-h.A
	}
	bar := func(sign string, n int) string {
		return strings.Repeat(sign, min(n, max(n*widestBar/max(plus+minus, 1), 1)))
	}
	return plus, minus, strings.TrimSpace(fmt.Sprint(plus+minus, " ", bar("+", plus), bar("-", minus))), nil
}
