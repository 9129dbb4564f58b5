package rules

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"hutch/internal/limits"
)

// Servers disagree on what a path means. So a path is read twice: strictly, as
// RFC 3986 has it, and as loosely as any server might. An allow rule must match
// every reading, and a deny rule need match only one.

func parsePattern(text string) (string, error) {
	if strings.ContainsAny(text, "?#") {
		return "", errors.New("it matches a path, not a query")
	}
	if strings.Contains(text, "*,") {
		return "", errors.New("a rule with a path stands alone; give the next one by itself")
	}
	pattern := strictly(text)
	if _, sure := loosely(pattern); !sure || strings.Contains(pattern, "**") {
		return "", errors.New("its path has a dot segment, a control character or **; a last * matches all the rest")
	}
	return pattern, nil
}

// strictly gives one spelling to paths that are the same by the standard.
func strictly(path string) string {
	var b strings.Builder
	for i := 0; i < len(path); i++ {
		c, escaped := escapeAt(path, i)
		if escaped {
			i += 2
		}
		unreserved := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || strings.IndexByte("-._~", c) >= 0
		if unreserved || !escaped && ' ' < c && c < 0x7f && c != '%' {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}

// escapeAt returns the byte that starts at i, and whether it is written as %XX.
func escapeAt(s string, i int) (byte, bool) {
	if s[i] == '%' && i+2 < len(s) {
		if n, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
			return byte(n), true
		}
	}
	return s[i], false
}

func decode(path string) string {
	var b strings.Builder
	for i := 0; i < len(path); i++ {
		c, escaped := escapeAt(path, i)
		if b.WriteByte(c); escaped {
			i += 2
		}
	}
	return b.String()
}

// loosely decodes a path to the end, and drops its case, parameters, empty
// segments and trailing dots. The second reading ends at a decoded ? or #. It is
// not sure if some server could climb out by it.
func loosely(path string) (loose [2]string, sure bool) {
	for layers := 0; ; layers++ {
		next := norm.NFKC.String(decode(path))
		if next == path {
			break
		}
		if path = next; layers == limits.Decodings {
			return loose, false
		}
	}
	control := func(r rune) bool { return r < ' ' }
	if !utf8.ValidString(path) || strings.ContainsFunc(path, control) || strings.Contains(strings.ToLower(path), "%u00") {
		return loose, false
	}
	path = strings.ToLower(strings.ReplaceAll(path, `\`, "/"))
	loose[0], sure = tidy(path)
	loose[1], _ = tidy(path[:strings.IndexAny(path+"?", "?#")])
	return loose, sure
}

func tidy(path string) (_ string, sure bool) {
	var b strings.Builder
	for segment := range strings.SplitSeq(path, "/") {
		if i := strings.IndexAny(segment, ";?#"); i >= 0 {
			segment = segment[:i]
		}
		name := strings.TrimRight(segment, ". ")
		switch {
		case name != "":
			b.WriteString("/" + name)
		case strings.Contains(segment, "."):
			return "", false
		}
	}
	if b.Len() == 0 || strings.HasSuffix(path, "/") {
		b.WriteByte('/')
	}
	return b.String(), true
}

// matches reports whether a path fits a pattern, in which a last * is all the
// rest and any other is part of one segment.
func matches(pattern, path string) bool {
	for {
		want, patternRest, patternGoesOn := strings.Cut(pattern, "/")
		got, pathRest, pathGoesOn := strings.Cut(path, "/")
		switch {
		case !matchesSegment(want, got):
			return false
		case !patternGoesOn:
			return !pathGoesOn || strings.HasSuffix(want, "*")
		case !pathGoesOn:
			return false
		}
		pattern, path = patternRest, pathRest
	}
}

func matchesSegment(pattern, segment string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == segment
	}
	rest, ok := strings.CutPrefix(segment, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}
