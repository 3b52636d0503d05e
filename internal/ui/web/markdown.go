package web

import (
	"fmt"
	"html/template"
	"io"
	"net/url"
	"strings"
	"sync"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer"
	"github.com/yuin/goldmark/v2/renderer/html"
	"github.com/yuin/goldmark/v2/util"
)

// converter has CommonMark's parsers less the two for HTML, which is therefore text like any other.
var converter = sync.OnceValues(func() (parser.Parser, html.Renderer) {
	p := parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(inOrder(
			parser.NewSetextHeadingParser(),
			parser.NewThematicBreakParser(),
			parser.NewListParser(),
			parser.NewListItemParser(),
			parser.NewCodeBlockParser(),
			parser.NewATXHeadingParser(),
			parser.NewFencedCodeBlockParser(),
			parser.NewBlockquoteParser(),
			parser.NewParagraphParser(),
		)...),
		parser.WithInlineParsers(inOrder(
			parser.NewCodeSpanParser(), parser.NewLinkParser(), parser.NewAutoLinkParser(), parser.NewEmphasisParser(),
		)...),
		parser.WithParagraphTransformers(inOrder(parser.LinkReferenceParagraphTransformer)...),
		parser.WithExtensions(extension.NewTableParser(), extension.NewStrikethroughParser()),
	)
	link := func(html.NodeRenderer) html.NodeRenderer { return html.NodeRendererFunc(renderLink) }
	return p, html.New(
		html.WithHardWraps(),
		html.WithExtensions(
			extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
			extension.NewStrikethroughHTMLRenderer(),
		),
		html.WithNodeRendererDecorators(
			map[ast.NodeKind]html.NodeRendererDecorator{
				ast.KindLink:     link,
				ast.KindImage:    link,
				ast.KindAutoLink: link,
			},
		),
	)
})

func inOrder[T any](values ...T) (all []util.PrioritizedValue[T]) {
	for i, v := range values {
		all = append(all, util.Prioritized(v, 100*(i+1)))
	}
	return all
}

// A text may render to growth times its size, and slack more.
const slack, growth = 4096, 16

// markdown renders text that is not to be trusted. Padded table rows and repeated
// links can square its size, so what would swell is shown as it was written.
func markdown(text string) template.HTML {
	text = clip(text)
	if tame(text) {
		p, r := converter()
		source, out := []byte(text), bounded{room: slack + growth*len(text)}
		if r.Render(&out, source, p.Parse(source)) == nil && out.room >= 0 {
			return template.HTML(out.text.String())
		}
	}
	return template.HTML("<pre>" + template.HTMLEscapeString(text) + "</pre>")
}

// tame reports whether text is quick to parse. Each line of a table gets as many
// cells as the widest, and each line is tried against every open list and quote.
func tame(text string) bool {
	const mostSteps = 1 << 21
	var widest, cells, deepest, steps int
	for line := range strings.Lines(text) {
		widest = max(widest, strings.Count(line, "|")+1)
		if strings.Trim(line, " \t\r\n") == "" {
			widest = 0
		}
		deepest = max(deepest, len(line)-len(strings.TrimLeft(line, " \t>-+*.)0123456789")))
		cells, steps = cells+widest, steps+deepest
		if cells > slack+len(text) || steps > mostSteps {
			return false
		}
	}
	return true
}

// A bounded is a writer that fails once its room is used up.
type bounded struct {
	text strings.Builder
	room int
}

func (b *bounded) Write(p []byte) (int, error) {
	b.room -= len(p)
	if b.room < 0 {
		return 0, io.ErrShortWrite
	}
	return b.text.Write(p)
}

// renderLink links only to whole web addresses, so that no agent can link to the
// dashboard by a path. An image becomes a link, and nothing loads by itself.
func renderLink(w io.Writer, source []byte, node ast.Node, entering bool, _ renderer.Context) (ast.WalkStatus, error) {
	var to, label string
	switch n := node.(type) {
	case *ast.Link:
		to = n.Destination.Value(source)
	case *ast.Image:
		to, label = n.Destination.Value(source), "Image: "
	case *ast.AutoLink:
		to, label = n.Destination.Value(source), n.Label.Value(source)
	}
	opening, closing := `<span title="%s">%s`, "</span>"
	if u, err := url.Parse(to); err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" {
		opening, closing = `<a href="%s" title="%[1]s" target="_blank" rel="noopener noreferrer">%s`, "</a>"
	}
	if !node.HasChildren() && label == "" {
		label = to
	}
	var err error
	if entering {
		_, err = fmt.Fprintf(w, opening, template.HTMLEscapeString(to), template.HTMLEscapeString(label))
	} else {
		_, err = io.WriteString(w, closing)
	}
	return ast.WalkContinue, err
}
