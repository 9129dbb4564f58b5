package portal

import (
	"fmt"
	"html/template"
	"slices"
	"strings"

	"hutch/core"
	"hutch/core/api"
	"hutch/internal/limits"
)

// A page of a diff has what a phone draws at once. One file, by itself, may have more.
var (
	manyFiles = core.Paging{Changes: 50, EachBytes: 16 << 10, Bytes: 150 << 10}
	oneFile   = core.Paging{Changes: 1, EachBytes: 512 << 10, Bytes: 1}
)

type fileDiff struct {
	core.FileDiff
	N              int // its place among the changes
	Notes          []string
	Rows           []row
	Added, Deleted int
	Kept           bool
}

// row is a line of a diff, or the head of a hunk.
type row struct {
	Kind     string
	Old, New int
	Code     template.HTML
}

func (p portal) changes(v *view) (any, error) {
	t, err := p.taskPage(v, "changes")
	if err != nil {
		return nil, err
	}
	v.Follows.Set("only", t.ID) // since it is dear to make
	if v.Every = 0; t.State.Live() && v.FormValue("at") == "" {
		v.Every = 5 // its writes are no events
	}
	paging, at, alone := manyFiles, v.number("at"), v.FormValue("file") != ""
	if paging.From = v.number("from"); alone {
		paging = oneFile
		paging.From = v.number("file")
	}
	if at > len(t.Checkpoints) { // the end of the timeline
		at = 0
	}
	page, total, err := p.Review.Page(v.Who, t.ID, core.DiffQuery{At: at}, paging)
	files, painter := make([]fileDiff, len(page)), newPainter()
	for i, d := range page {
		files[i] = readDiff(d, painter)
		files[i].N = paging.From + i
		files[i].Kept = t.Changes == api.Pending && slices.ContainsFunc(t.KeptPaths, func(kept api.Text) bool { return strings.HasPrefix(string(d.ID)+"/", string(kept)+"/") })
	}
	t.Body = map[string]any{
		"Files": files, "Total": total, "At": at, "Alone": alone, "From": paging.From, "To": paging.From + len(files), "Back": max(paging.From-manyFiles.Changes, 0),
		"Open": at == 0 && t.State.Ended() && t.Changes == api.Pending,
	}
	return t, err
}

func readDiff(d core.FileDiff, painter *painter) fileDiff {
	f := fileDiff{FileDiff: d}
	var (
		sides    [2][]string // the old lines and the new, each coloured as a whole
		old, now int
		inHunk   bool
	)
	for line := range strings.Lines(d.Diff) {
		if len(f.Rows) == limits.ShownRows {
			f.Cut = true
			break
		}
		switch line = strings.TrimSuffix(line, "\n"); {
		case strings.HasPrefix(line, "diff "):
			inHunk = false
		case strings.HasPrefix(line, "@@ -"):
			_, after, _ := strings.Cut(line, "+")
			_, _ = fmt.Sscanf(line[len("@@ -"):], "%d", &old) // it may be cut off
			_, _ = fmt.Sscanf(after, "%d", &now)
			if inHunk = true; len(f.Rows) > 0 || old > 1 {
				f.Rows = append(f.Rows, row{Kind: "gap", Code: template.HTML(template.HTMLEscapeString(line))})
			}
		case !inHunk:
			if note := noteOn(line); note != "" {
				f.Notes = append(f.Notes, note)
			}
		case line[0] == '\\':
			f.Rows = append(f.Rows, row{Kind: "gap", Code: "No line feed at the end"})
		default:
			r := row{Kind: map[byte]string{'+': "add", '-': "del", ' ': "same"}[line[0]]}
			if r.Kind != "add" {
				r.Old, old, sides[0] = old, old+1, append(sides[0], line[1:])
			}
			if r.Kind != "del" {
				r.New, now, sides[1] = now, now+1, append(sides[1], line[1:])
			}
			f.Rows = append(f.Rows, r)
		}
	}
	was, is := painter.paint(string(d.ID), sides[0]), painter.paint(string(d.ID), sides[1])
	for i := range f.Rows {
		r := &f.Rows[i]
		if r.Old > 0 {
			r.Code, was, f.Deleted = was[0], was[1:], f.Deleted+1-min(r.New, 1)
		}
		if r.New > 0 {
			r.Code, is, f.Added = is[0], is[1:], f.Added+1-min(r.Old, 1)
		}
	}
	return f
}

// noteOn returns what a line of a diff's head says that the page does not show in another way.
func noteOn(line string) string {
	switch {
	case strings.HasPrefix(line, "Binary "):
		return "Binary, or too large to show."
	case line == "new file mode 120000":
		return "A symbolic link, to:"
	case line == "new file mode 100644", !strings.Contains(line, " mode "), strings.HasPrefix(line, "deleted "), strings.HasPrefix(line, "rename "), line[0] == '-', line[0] == '+':
		return ""
	}
	return strings.Replace(strings.TrimPrefix(line, "# "), "mode 100", "mode ", 1)
}
