package patch

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

const example = `diff --git a/a.go b/a.go
--- a/a.go
+++ b/a.go
@@ -7,4 +7,4 @@ func f() {
 /* two
 lines */ if x {
--- größe("a\"b", 1) // old
+-- größer("a\"b", 1) // old
\ No newline at end of file
diff --git a/link b/link
deleted file mode 100644
@@ -1 +0,0 @@
-text
diff --git a/link b/link
new file mode 120000
@@ -0,0 +1 @@
+target
`

func describe(rows []Row) []string {
	var lines []string
	for _, row := range rows {
		text := fmt.Sprintf("%s %d %d ", row.Kind, row.Old, row.New)
		for _, p := range row.Pieces {
			switch {
			case p.Changed:
				text += "«" + p.Text + "»"
			case p.Class != "":
				text += fmt.Sprintf("%s[%s]", p.Class, p.Text)
			default:
				text += p.Text
			}
		}
		lines = append(lines, text)
	}
	return lines
}

func TestRows(t *testing.T) {
	files := Parse(example)
	if len(files) != 2 || files[1].Note != "deleted, new link" {
		t.Fatalf("%+v", files)
	}
	want := []string{
		"same 8 8 comment[lines */] keyword[if] x {",
		`removed 9 0 -- «größe»(string["a\"b"], number[1]) comment[// old]`,
		`added 0 9 -- «größer»(string["a\"b"], number[1]) comment[// old]`,
		"remark 0 0  No newline at end of file",
	}
	if diff := cmp.Diff(want, describe(files[0].Rows("src/a.go", 2, 6))); diff != "" {
		t.Error(diff)
	}
}

// Whatever the patch, a row shows all of its line and nothing else.
func FuzzRowsKeepTheText(f *testing.F) {
	f.Add(example, "a.go")
	f.Add("diff --git a\n@@ -1 +1 @@\n-'''é\\\n+'''è\r\n\n", "a.py")
	f.Fuzz(func(t *testing.T, text, name string) {
		for _, file := range Parse(text) {
			for _, row := range file.Rows(name, 0, len(file.Lines)) {
				var shown strings.Builder
				for _, p := range row.Pieces {
					if !utf8.ValidString(p.Text) {
						t.Errorf("a character of %q is split", row.Text)
					}
					shown.WriteString(p.Text)
				}
				if shown.String() != row.Text[:len(row.Text)-row.Hidden] {
					t.Errorf("%q is shown as %q", row.Text, &shown)
				}
			}
		}
	})
}
