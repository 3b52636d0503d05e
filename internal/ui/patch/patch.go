// Package patch reads a git patch for display: files, numbered lines, syntax colours, and the part of a
// line that changed.
package patch

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A File is one file's part of a patch.
type File struct {
	// Note says what happened beyond its lines, such as "new" or "deleted".
	Note  string
	Lines []Line
}

// A Kind says what a line is.
type Kind string

// The kinds.
const (
	Hunk    Kind = "hunk"
	Same    Kind = "same"
	Added   Kind = "added"
	Removed Kind = "removed"
	Remark  Kind = "remark" // such as that the file has no last line feed
)

// A Line has its numbers in the old file and in the new one. Zero is none.
type Line struct {
	Kind     Kind
	Old, New int
	Text     string
	// changed is the part that differs from the line which it replaces, or is replaced by.
	changed interval
}

type interval struct{ from, to int }

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,\d+)? \+(\d+)`)

// Parse returns the files in the patch's own order. It takes any text.
func Parse(text string) []File {
	var p parser
	for line := range strings.Lines(strings.ToValidUTF8(text, "\uFFFD")) {
		p.read(strings.TrimSuffix(line, "\n"))
	}
	for _, f := range p.files {
		markChanges(f.Lines)
	}
	return p.files
}

type parser struct {
	files    []File
	header   string
	inHunk   bool
	old, new int // the next numbers
}

func (p *parser) read(text string) {
	if strings.HasPrefix(text, "diff --git ") {
		// A file that becomes a link is deleted and then added, under the same header twice.
		if text != p.header {
			p.files = append(p.files, File{})
		}
		p.header = text
		p.inHunk = false
		return
	}
	if len(p.files) == 0 || text == "" && !p.inHunk {
		return
	}
	file := &p.files[len(p.files)-1]
	if numbers := hunkHeader.FindStringSubmatch(text); numbers != nil {
		p.old, _ = strconv.Atoi(numbers[1])
		p.new, _ = strconv.Atoi(numbers[2])
		p.inHunk = true
		file.Lines = append(file.Lines, Line{Kind: Hunk, Text: text})
	} else if p.inHunk {
		file.Lines = append(file.Lines, p.line(text))
	} else if note := noteOn(text); note != "" {
		file.Note = strings.TrimPrefix(file.Note+", "+note, ", ")
	}
}

func noteOn(header string) string {
	switch {
	case header == "new file mode 120000":
		return "new link"
	case strings.HasPrefix(header, "new file mode"):
		return "new"
	case strings.HasPrefix(header, "deleted file mode"):
		return "deleted"
	case header == "new mode 100755":
		return "now executable"
	case header == "new mode 100644":
		return "no longer executable"
	}
	return ""
}

func (p *parser) line(text string) Line {
	sign, size := utf8.DecodeRuneInString(text)
	// A carriage return inside a line could hide what comes before it.
	line := Line{Kind: Same, Text: strings.ReplaceAll(strings.TrimSuffix(text[size:], "\r"), "\r", "␍")}
	switch sign {
	case '\\':
		line.Kind = Remark
		return line
	case '+':
		line.Kind = Added
	case '-':
		line.Kind = Removed
	}
	if line.Kind != Added {
		line.Old = p.old
		p.old++
	}
	if line.Kind != Removed {
		line.New = p.new
		p.new++
	}
	return line
}

// markChanges pairs each run of removed lines with the added ones after it, if they are as many.
func markChanges(lines []Line) {
	runOf := func(kind Kind, from int) (n int) {
		for from+n < len(lines) && lines[from+n].Kind == kind {
			n++
		}
		return n
	}
	for i := 0; i < len(lines); {
		removed := runOf(Removed, i)
		if removed == runOf(Added, i+removed) {
			for j := range removed {
				markPair(&lines[i+j], &lines[i+j+removed])
			}
		}
		i += max(removed, 1)
	}
}

// markPair marks the words between what two lines begin and end with alike.
func markPair(old, new *Line) {
	a, b := old.Text, new.Text
	prefix := 0
	for prefix < min(len(a), len(b)) && a[prefix] == b[prefix] {
		prefix++
	}
	for prefix > 0 && isWordByte(a[prefix-1]) {
		prefix--
	}
	suffix := 0
	for suffix < min(len(a), len(b))-prefix && a[len(a)-1-suffix] == b[len(b)-1-suffix] {
		suffix++
	}
	for suffix > 0 && isWordByte(a[len(a)-suffix]) {
		suffix--
	}
	if strings.TrimSpace(a[:prefix]+a[len(a)-suffix:]) != "" { // lines with nothing in common need no mark
		old.changed = interval{prefix, len(a) - suffix}
		new.changed = interval{prefix, len(b) - suffix}
	}
}

// isWordByte holds for every byte of a character outside ASCII, so that none is ever split.
func isWordByte(c byte) bool {
	return c == '_' || c >= utf8.RuneSelf || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}
