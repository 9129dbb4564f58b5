package toolkit

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"hutch/internal/limits"
)

var errNotText = errors.New("it is not a text file; use the shell")

// eachLine calls do with each line of a text file and its number, for as long as that returns true.
func eachLine(path string, do func(n int, line []byte) bool) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // a pipe would never end
		return cmp.Or(err, errNotText)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, limits.ReadLine+len("\n"))
	for n := 1; lines.Scan(); n++ {
		if bytes.IndexByte(lines.Bytes(), 0) >= 0 {
			return errNotText
		}
		if !do(n, lines.Bytes()) {
			break
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("it has a line of over %d bytes; use the shell", limits.ReadLine)
	}
	return lines.Err()
}

func shown(line []byte) string {
	if len(line) > limits.ShownLine {
		return fmt.Sprintf("%s[%d more bytes]", line[:limits.ShownLine], len(line)-limits.ShownLine)
	}
	return string(line)
}

type readInput struct {
	Path        string
	From, Lines int
}

func read(in readInput) (string, error) {
	var b strings.Builder
	if entries, err := os.ReadDir(in.Path); err == nil {
		for _, e := range entries {
			fmt.Fprintln(&b, e.Name()+map[bool]string{true: "/"}[e.IsDir()])
		}
		return b.String(), nil
	}
	err := eachLine(in.Path, func(n int, line []byte) bool {
		if b.Len() > limits.ToolOutput-2*limits.ShownLine || in.Lines > 0 && n-max(in.From, 1) >= in.Lines {
			fmt.Fprintf(&b, "[It goes on from line %d.]", n)
			return false
		}
		if n >= in.From {
			fmt.Fprintf(&b, "%d\t%s\n", n, shown(line))
		}
		return true
	})
	return b.String(), err
}

type writeInput struct{ Path, Content string }

func write(in writeInput) (string, error) {
	if info, err := os.Stat(in.Path); err == nil && !info.Mode().IsRegular() {
		return "", errNotText
	}
	if err := os.MkdirAll(filepath.Dir(in.Path), 0o777); err != nil {
		return "", err
	}
	return "", os.WriteFile(in.Path, []byte(in.Content), 0o666)
}

type editInput struct {
	Path, Old, New string
	All            bool
}

func edit(in editInput) (string, error) {
	if info, err := os.Stat(in.Path); err != nil || !info.Mode().IsRegular() {
		return "", cmp.Or(err, errNotText)
	} else if info.Size() > limits.EditedFile {
		return "", fmt.Errorf("it is over %d bytes; use the shell", limits.EditedFile)
	}
	data, err := os.ReadFile(in.Path)
	if err != nil {
		return "", err
	}
	text := string(data)
	// Read shows no line ends, so a model cannot know that they are CRLF.
	crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace
	if ends := strings.Count(text, "\r\n"); ends > 0 && (ends == strings.Count(text, "\n") || !strings.Contains(text, in.Old)) {
		in.Old, in.New = crlf(in.Old), crlf(in.New)
	}
	switch n := strings.Count(text, in.Old); {
	case n == 0 || in.Old == "":
		return "", errors.New("old is not in the file; read it again, and copy the text exactly")
	case n > 1 && !in.All:
		return "", fmt.Errorf("old is there %d times; give more of the text around it, or set all", n)
	}
	return write(writeInput{in.Path, strings.ReplaceAll(text, in.Old, in.New)})
}
