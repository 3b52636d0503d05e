package patch

import (
	"path"
	"strings"
	"sync"
)

// A diff has only pieces of files, so a full grammar would help little. These few rules colour comments, strings,
// numbers and keywords. The usual library reads all its grammars as a program starts, which every
// command would pay for.

// A language is how to find those in one kind of file.
type language struct {
	lineComment string
	// regions are the comments and strings, longest opening first.
	regions  []region
	keywords map[string]bool
}

type region struct {
	open, close string
	class       Class
	multiline   bool
}

var (
	blockComment = region{"/*", "*/", Comment, true}
	doubleQuotes = region{`"`, `"`, String, false}
	singleQuotes = region{"'", "'", String, false}
	backQuotes   = region{"`", "`", String, true}
)

var languages = sync.OnceValue(func() map[string]*language {
	all := map[string]*language{}
	add := func(extensions, lineComment, keywords string, regions ...region) {
		l := &language{lineComment: lineComment, regions: regions, keywords: map[string]bool{}}
		for word := range strings.FieldsSeq(keywords) {
			l.keywords[word] = true
		}
		for extension := range strings.FieldsSeq(extensions) {
			all[extension] = l
		}
	}
	const flow = "if else for while do return break continue switch case default true false "
	const classes = "class interface enum new this super static public private protected try catch finally " +
		"throw null void "
	add("go", "//", flow+"package import func var const type struct interface map chan go defer range select nil",
		blockComment, doubleQuotes, singleQuotes, backQuotes)
	add("js jsx mjs cjs ts tsx vue svelte", "//", flow+classes+
		"import export from function const let var async await yield typeof instanceof in of extends type undefined",
		blockComment, doubleQuotes, singleQuotes, backQuotes)
	add("c h cc cpp hpp cs java kt scala swift dart php proto zig", "//", flow+classes+
		"import package using namespace include define struct typedef const final extends implements override "+
		"int long char bool float double unsigned auto var val let fun func function guard in",
		blockComment, doubleQuotes, singleQuotes)
	// In Rust an apostrophe more often begins a lifetime than a character.
	add("rs", "//", flow+"fn let mut const struct enum trait impl use mod pub match loop in as self Self async "+
		"await where",
		blockComment, doubleQuotes)
	add("py pyi", "#", "def class import from as if elif else for while in is not and or return yield try except "+
		"finally raise with lambda pass break continue async await None True False self",
		region{`"""`, `"""`, String, true}, region{"'''", "'''", String, true}, doubleQuotes, singleQuotes)
	add("rb ex exs", "#", flow+"def defp defmodule end class module elsif unless when begin rescue yield nil "+
		"self require",
		doubleQuotes, singleQuotes)
	add("sh bash zsh dockerfile makefile", "#", flow+"then elif fi done esac in function local export set",
		doubleQuotes, singleQuotes)
	add("yaml yml toml ini tf", "#", "true false null", doubleQuotes)
	add("json jsonc", "//", "true false null", doubleQuotes)
	add("css scss less", "", "important", blockComment, doubleQuotes, singleQuotes)
	add("html xml svg", "", "", region{"<!--", "-->", Comment, true}, doubleQuotes)
	const sql = "select from where insert into values update set delete create alter drop table index join on and or " +
		"not null as group order by limit primary key"
	add("sql", "--", sql+" "+strings.ToUpper(sql), blockComment, singleQuotes)
	return all
})

func languageOf(file string) *language {
	name := strings.ToLower(path.Base(file))
	return languages()[name[strings.LastIndexByte(name, '.')+1:]]
}

// A Class is the colour of a piece of text. The zero value is none.
type Class string

// The classes.
const (
	Comment Class = "comment"
	String  Class = "string"
	Number  Class = "number"
	Keyword Class = "keyword"
)

// A Piece is a run of text that looks alike.
type Piece struct {
	Text    string
	Class   Class
	Changed bool
}

// A lexer colours one version of a file, line after line.
type lexer struct {
	*language
	inside *region
}

func (l *lexer) pieces(text string) []Piece {
	if l.language == nil {
		return []Piece{{Text: text}}
	}
	var pieces []Piece
	plainFrom := 0
	for at := 0; at < len(text); {
		size, class := l.next(text, at)
		if class != "" {
			pieces = append(pieces, Piece{Text: text[plainFrom:at]}, Piece{Text: text[at : at+size], Class: class})
			plainFrom = at + size
		}
		at += size
	}
	return append(pieces, Piece{Text: text[plainFrom:]})
}

// next returns the length and the class of what begins at text[at].
func (l *lexer) next(text string, at int) (int, Class) {
	rest := text[at:]
	if l.inside != nil {
		return l.finishRegion(*l.inside, rest, 0)
	}
	// In a shell or a URL, the sign of a comment may be part of a word.
	if l.lineComment != "" && strings.HasPrefix(rest, l.lineComment) &&
		(at == 0 || text[at-1] != '$' && text[at-1] != ':') {
		return len(rest), Comment
	}
	for _, r := range l.regions {
		if strings.HasPrefix(rest, r.open) {
			return l.finishRegion(r, rest, len(r.open))
		}
	}
	size := 0
	for size < len(rest) && isWordByte(rest[size]) {
		size++
	}
	switch {
	case size == 0:
		return 1, ""
	case '0' <= rest[0] && rest[0] <= '9':
		return size, Number
	case l.keywords[rest[:size]]:
		return size, Keyword
	}
	return size, ""
}

func (l *lexer) finishRegion(r region, text string, from int) (int, Class) {
	l.inside = nil
	for at := from; at < len(text); at++ {
		if strings.HasPrefix(text[at:], r.close) {
			return at + len(r.close), r.class
		}
		if text[at] == '\\' && r.class == String {
			at++
		}
	}
	if r.multiline {
		l.inside = &r
	}
	return len(text), r.class
}

// maxLine is the most of one line that is shown, since a minified file may have megabytes on it.
const maxLine = 4000

// A Row is a line as it is shown.
type Row struct {
	Line
	Pieces []Piece
	// Hidden counts the bytes of a long line that are left out.
	Hidden int
}

// Rows colours the lines of a file from one index up to another. name decides the language.
func (f File) Rows(name string, from, to int) []Row {
	start := from // a comment may have begun earlier in the hunk
	for start > 0 && f.Lines[start].Kind != Hunk {
		start--
	}
	fresh := lexer{language: languageOf(name)}
	old, new := fresh, fresh
	var rows []Row
	for i, line := range f.Lines[start:to] {
		text := strings.ToValidUTF8(line.Text[:min(len(line.Text), maxLine)], "")
		pieces := []Piece{{Text: text}}
		switch line.Kind {
		case Hunk:
			old, new = fresh, fresh
		case Removed:
			pieces = old.pieces(text)
		case Added:
			pieces = new.pieces(text)
		case Same:
			old.pieces(text)
			pieces = new.pieces(text)
		}
		if start+i >= from {
			rows = append(rows, Row{Line: line, Pieces: mark(pieces, line.changed), Hidden: len(line.Text) - len(text)})
		}
	}
	return rows
}

// mark splits pieces at the ends of what has changed, and drops the empty ones.
func mark(pieces []Piece, changed interval) []Piece {
	var marked []Piece
	at := 0
	for _, p := range pieces {
		from := min(max(changed.from-at, 0), len(p.Text))
		to := min(max(changed.to-at, from), len(p.Text))
		for i, text := range [...]string{p.Text[:from], p.Text[from:to], p.Text[to:]} {
			if text != "" {
				marked = append(marked, Piece{Text: text, Class: p.Class, Changed: i == 1})
			}
		}
		at += len(p.Text)
	}
	return marked
}
