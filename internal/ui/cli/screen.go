package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// A style is an ANSI graphic rendition.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	blue   style = "34"
	purple style = "35"
)

// A span is text in one style. The text is never trusted.
type span struct {
	style style
	text  string
}

func (s style) of(text string) span { return span{s, text} }

func (s style) f(format string, args ...any) span { return span{s, fmt.Sprintf(format, args...)} }

// A screen is the one way to a command's output, so that nothing from outside
// reaches a terminal as anything but text. It buffers until flush.
type screen struct {
	w               *bufio.Writer
	terminal, color bool
}

func newScreen(w io.Writer, getenv func(string) string) *screen {
	terminal := isTerminal(w)
	return &screen{
		bufio.NewWriterSize(w, 64<<10),
		terminal,
		terminal && getenv("NO_COLOR") == "" && getenv("TERM") != "dumb",
	}
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// flush returns the first error of any write.
func (s *screen) flush() error { return s.w.Flush() }

func (s *screen) put(p span) {
	if s.color && p.style != plain && p.text != "" {
		fmt.Fprintf(s.w, "\x1b[%sm%s\x1b[0m", p.style, inert(p.text))
	} else {
		_, _ = s.w.WriteString(inert(p.text)) // flush reports it
	}
}

func (s *screen) line(spans ...span) {
	for _, p := range spans {
		s.put(p)
	}
	fmt.Fprintln(s.w)
}

// say prints one plain line.
func (s *screen) say(format string, args ...any) { s.line(plain.f(format, args...)) }

// acts reports whether a terminal would obey r rather than show it.
func acts(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// simple reports whether text is printable ASCII, which needs no care and is as wide as it is long.
func simple(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

func width(p span) int {
	if simple(p.text) {
		return len(p.text)
	}
	return uniseg.StringWidth(inert(p.text))
}

// inert spells out the characters that a terminal would obey.
func inert(text string) string {
	if simple(text) {
		return text
	}
	return respell(
		strings.ToValidUTF8(text, "\uFFFD"),
		acts,
		func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") },
	)
}

func respell(text string, match func(rune) bool, spell func(rune) string) string {
	if !strings.ContainsFunc(text, match) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if match(r) {
			b.WriteString(spell(r))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func (s *screen) json(v any) error { return s.jsonLine(v, jsontext.WithIndent("  ")) }

func (s *screen) jsonLine(v any, options ...json.Options) error {
	text, err := json.Marshal(v, append(options, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))...)
	if err != nil {
		return err
	}
	// JSON itself escapes only the controls below a space.
	if slices.ContainsFunc(text, func(b byte) bool { return b > '~' }) {
		beyond := func(r rune) bool { return r > '~' && acts(r) }
		text = []byte(respell(string(text), beyond, func(r rune) string { return fmt.Sprintf(`\u%04x`, r) }))
	}
	_, _ = s.w.Write(text) // flush reports it
	s.line()
	return nil
}

// A table lines up columns. A heading that begins with > aligns its column to the right.
type table struct {
	headings []string
	rows     [][]span
	indent   string
}

func newTable(headings ...string) *table { return &table{headings: headings} }

func (t *table) add(cells ...span) { t.rows = append(t.rows, cells) }

func (s *screen) table(t *table) {
	rows := t.rows
	if len(t.headings) > 0 {
		var head []span
		for _, h := range t.headings {
			head = append(head, dim.of(strings.TrimPrefix(h, ">")))
		}
		rows = append([][]span{head}, rows...)
	}
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], width(cell))
		}
	}
	for _, row := range rows {
		owed := t.indent // spaces that only a later cell makes worth writing
		for i, cell := range row {
			before, after := "", strings.Repeat(" ", widths[i]-width(cell))
			if i < len(t.headings) && strings.HasPrefix(t.headings[i], ">") {
				before, after = after, before
			}
			owed += before
			if cell.text != "" {
				s.put(plain.of(owed))
				s.put(cell)
				owed = ""
			}
			owed += after + "  "
		}
		s.line()
	}
}

// csvText keeps a spreadsheet from running text as a formula.
func csvText(text string) string {
	text = inert(text)
	if start := strings.TrimSpace(text); start != "" && strings.ContainsAny(start[:1], "=+-@") {
		return "'" + text
	}
	return text
}
