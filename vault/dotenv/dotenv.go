// Package dotenv reads .env files. The libraries for that quote values in their
// errors, and take the $ of a password for a variable that is empty.
package dotenv

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hutch/internal/limits"
)

// Entry is one variable. A file may set one more than once.
type Entry struct {
	Name, Value string
	Line        int
	Problem     string // why its value is not known
}

var (
	assignment = regexp.MustCompile(`^(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*(?:=|:[ \t])`)
	bareName   = regexp.MustCompile(`^(?:export[ \t]+)?([A-Z_][A-Z0-9_]*)$`)
	comment    = regexp.MustCompile(`[ \t]#`)
	reference  = regexp.MustCompile(`^\$(?:\{[A-Za-z_][^}$]*\}|\(|[A-Za-z_]\w*)`)
	lineEnds   = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// Parse returns a file's variables in order. No error holds any of its text.
func Parse(data []byte) ([]Entry, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	p := parser{rest: lineEnds.Replace(string(data)), known: map[string]Entry{}}
	var (
		entries []Entry
		total   int
	)
	for p.rest != "" {
		text := strings.TrimSpace(p.nextLine())
		if text == "" || text[0] == '#' {
			continue
		}
		e := Entry{Line: p.line}
		if match := bareName.FindStringSubmatch(text); match != nil {
			if _, set := p.known[match[1]]; set {
				continue
			}
			e.Name, e.Problem = match[1], "it has no value in the file"
		} else if err := p.entry(text, &e); err != nil {
			return nil, fmt.Errorf("line %d %w", e.Line, err)
		}
		if total += len(e.Value); total > limits.ImportedBytes {
			return nil, fmt.Errorf("line %d takes the values past %d bytes in all", e.Line, limits.ImportedBytes)
		}
		entries, p.known[e.Name] = append(entries, e), e
	}
	return entries, nil
}

type parser struct {
	rest    string
	current string // the last line taken, untrimmed
	line    int
	known   map[string]Entry
}

func (p *parser) nextLine() string {
	p.current, p.rest, _ = strings.Cut(p.rest, "\n")
	p.line++
	return p.current
}

func (p *parser) entry(text string, e *Entry) error {
	match := assignment.FindStringSubmatch(text)
	if match == nil {
		return errors.New("is not NAME=VALUE; start a comment with #, and put a value of several lines in quotes")
	}
	e.Name, text = match[1], text[len(match[0]):]
	value := strings.TrimSpace(text)
	switch {
	case value == "":
		return nil
	case strings.HasPrefix(value, "“") || strings.HasPrefix(value, "‘"):
		return errors.New("has a word processor's quotes; use plain ones")
	case strings.ContainsRune("\"'`", rune(value[0])):
		return p.quoted(value[0], p.current[strings.IndexByte(p.current, value[0])+1:], e)
	}
	if at := comment.FindStringIndex(text); at != nil {
		value = strings.TrimSpace(text[:at[0]])
	}
	return p.expand(value, false, e)
}

// quoted reads a value that starts with text, and may go on over later lines.
func (p *parser) quoted(quote byte, text string, e *Entry) error {
	var value strings.Builder
	for {
		for i := 0; i < len(text); i++ {
			if text[i] == '\\' && quote == '"' {
				i++
			} else if text[i] == quote {
				if after := strings.TrimSpace(text[i+1:]); after != "" && after[0] != '#' {
					return errors.New(`goes on after its closing quote; put the value in the other kind of quotes, or write \" inside double ones`)
				}
				if value.WriteString(text[:i]); quote == '"' {
					return p.expand(value.String(), true, e)
				}
				e.Value = value.String()
				return nil
			}
		}
		if p.rest == "" {
			return errors.New("opens a quote that is never closed")
		}
		value.WriteString(text + "\n")
		text = p.nextLine()
	}
}

// expand fills in the file's own earlier variables. Any other $NAME is part of the value.
func (p *parser) expand(text string, escapes bool, e *Entry) error {
	var value strings.Builder
	for i := 0; i < len(text); i++ {
		if value.Len() > limits.SecretBytes {
			return fmt.Errorf("has a value of over %d bytes", limits.SecretBytes)
		}
		if text[i] == '\\' && i+1 < len(text) {
			if k := strings.IndexByte(`$nrt"\`, text[i+1]); k == 0 || k > 0 && escapes {
				value.WriteByte("$\n\r\t\"\\"[k])
				i++
				continue
			}
		}
		ref := ""
		if text[i] == '$' {
			ref = reference.FindString(text[i:])
		}
		earlier, known := p.known[strings.Trim(ref, "${}")]
		switch {
		case known:
			value.WriteString(earlier.Value)
			i += len(ref) - 1
			if earlier.Problem != "" {
				e.Problem = earlier.Problem
			}
			continue
		case strings.HasPrefix(ref, "${"), ref == "$(" && strings.HasSuffix(text, ")"), ref == text:
			e.Problem = "it takes its value from outside the file; if the $ is part of the value, use single quotes"
		}
		value.WriteByte(text[i])
	}
	e.Value = value.String()
	return nil
}
