package portal

import (
	"html"
	"html/template"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"

	"hutch/internal/show"
)

// colourPatience is how long a page spends on colours. What is left by then is plain.
const colourPatience = 150 * time.Millisecond

// lexersByKind spares the milliseconds that it takes to find one.
var lexersByKind sync.Map

// painter colours the code of one page.
type painter struct {
	until time.Time
	plain map[string]bool // the kinds of file that have no lexer
}

func newPainter() *painter {
	return &painter{until: time.Now().Add(colourPatience), plain: map[string]bool{}}
}

// paint returns some lines of a file, with all that is unseen escaped.
func (p *painter) paint(file string, lines []string) []template.HTML {
	var text, out strings.Builder
	for _, line := range lines {
		line, crlf := strings.CutSuffix(line, "\r")
		text.WriteString(show.Text(line) + map[bool]string{false: "\n", true: "␍\n"}[crlf])
	}
	rest := text.String()
	for token := range p.tokens(file, rest) {
		if !strings.HasPrefix(rest, token.Value) || time.Now().After(p.until) { // whatever a lexer does, the text is the file's
			break
		}
		rest = rest[len(token.Value):]
		if class := colourOf(token.Type); class == "" {
			out.WriteString(html.EscapeString(token.Value))
		} else {
			open := `<span class="` + class + `">`
			out.WriteString(open + strings.ReplaceAll(html.EscapeString(token.Value), "\n", "</span>\n"+open) + "</span>")
		}
	}
	painted := make([]template.HTML, len(lines))
	for i, line := range strings.Split(out.String()+html.EscapeString(rest), "\n")[:len(lines)] {
		painted[i] = template.HTML(line)
	}
	return painted
}

func (p *painter) tokens(file, text string) func(yield func(chroma.Token) bool) {
	return func(yield func(chroma.Token) bool) {
		if time.Now().After(p.until) {
			return
		}
		kind := path.Base(file)
		if ext := path.Ext(kind); ext != "" {
			kind = "file" + ext
		}
		known, _ := lexersByKind.Load(kind)
		lexer, _ := known.(chroma.Lexer)
		if lexer == nil && !p.plain[kind] {
			lexer = lexers.Match(kind)
		}
		if p.plain[kind] = lexer == nil; lexer == nil {
			return
		}
		lexersByKind.Store(kind, lexer)
		if next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, text); err == nil {
			for token := next(); token != chroma.EOF && yield(token); {
				token = next()
			}
		}
	}
}

func colourOf(t chroma.TokenType) string {
	switch {
	case t.InCategory(chroma.Comment):
		return "c"
	case t.InCategory(chroma.Keyword), t == chroma.NameTag, t == chroma.GenericHeading, t == chroma.GenericSubheading:
		return "k"
	case t.InSubCategory(chroma.LiteralString):
		return "s"
	case t.InCategory(chroma.Literal), t == chroma.NameBuiltin:
		return "n"
	case t == chroma.NameFunction, t == chroma.NameClass, t == chroma.NameAttribute:
		return "f"
	}
	return ""
}
