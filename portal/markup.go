package portal

import (
	"bytes"
	"html"
	"html/template"

	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	htmlrenderer "github.com/yuin/goldmark/v2/renderer/html"
	"github.com/yuin/goldmark/v2/util"

	"hutch/internal/limits"
	"hutch/internal/show"
)

// prose knows no link, image or HTML, so those stay as they were written.
var prose = parser.New(parser.WithDefaultParsers(false), parser.WithExtensions(extension.NewTableParser()),
	parser.WithBlockParsers(ranked(parser.NewListParser(), parser.NewListItemParser(), parser.NewCodeBlockParser(), parser.NewATXHeadingParser(),
		parser.NewFencedCodeBlockParser(), parser.NewBlockquoteParser(), parser.NewParagraphParser())...),
	parser.WithInlineParsers(ranked(parser.NewCodeSpanParser(), parser.NewEmphasisParser())...))

var proseAsHTML = htmlrenderer.New(htmlrenderer.WithHardWraps(),
	htmlrenderer.WithExtensions(extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignNone))))

func ranked[T any](parsers ...T) (values []util.PrioritizedValue[T]) {
	for i, p := range parsers {
		values = append(values, util.Prioritized(p, i))
	}
	return values
}

// markdown renders what an agent has written.
func markdown(text string) template.HTML {
	var out bytes.Buffer
	if source := []byte(text); len(text) > limits.Markdown || proseAsHTML.Render(&out, source, prose.Parse(source)) != nil {
		return template.HTML("<pre>" + html.EscapeString(show.Text(text)) + "</pre>")
	}
	return template.HTML(show.Text(out.String())) // afterwards, since an entity can stand for what is unseen
}
