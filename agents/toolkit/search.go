package toolkit

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"hutch/internal/limits"
)

type searchInput struct{ Pattern, Path, Name string }

func search(in searchInput) (string, error) {
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return "", err
	}
	var b strings.Builder
	top, full := cmp.Or(in.Path, "."), func() bool { return b.Len() > limits.ToolOutput-2*limits.ShownLine }
	if info, err := os.Stat(top); err == nil && info.IsDir() {
		top += "/" // which leads through a link
	}
	err = filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil && path == top:
			return err
		case err != nil || d.IsDir() && path != top && (d.Name() == ".git" || d.Name() == "node_modules"):
			return fs.SkipDir
		case full():
			return fs.SkipAll
		}
		if fits, err := filepath.Match(filepath.Base(cmp.Or(in.Name, "*")), d.Name()); !fits || d.IsDir() {
			return err
		}
		if in.Pattern == "" {
			fmt.Fprintln(&b, path)
			return nil
		}
		_ = eachLine(path, func(n int, line []byte) bool { // what is not text has no lines
			if pattern.Match(line) {
				fmt.Fprintf(&b, "%s:%d:%s\n", path, n, shown(line))
			}
			return !full()
		})
		return nil
	})
	if full() {
		b.WriteString("[There may be more; narrow the search.]")
	}
	return cmp.Or(b.String(), "Nothing was found."), err
}
