package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAGrantCoversWhatItSays(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, ".git"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(".git", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	h := &Host{Options: Options{Dir: dir}}
	edit := func(name string) Permission { return Permission{Tool: "edit", Files: []string{h.Abs(name)}} }
	use := func(tool, input string) Permission { return Permission{Detail: input, Always: AnyUseOf(tool)} }
	for name, test := range map[string]struct {
		granted, next Permission
		covered       bool
	}{
		"the same command":          {h.Shell("sh", "rm a", ""), h.Shell("sh", "rm a", "."), true},
		"another argument":          {h.Shell("sh", "rm a", ""), h.Shell("sh", "rm b", ""), false},
		"another folder":            {h.Shell("sh", "rm a", ""), h.Shell("sh", "rm a", "/"), false},
		"another file":              {edit("a"), edit("new/b"), true},
		"a command after an edit":   {edit("a"), h.Shell("sh", "rm a", ""), false},
		"a hidden file":             {edit("a"), edit(".git/config"), false},
		"a link to a hidden folder": {edit("a"), edit("link/config"), false},
		"a file outside":            {edit("a"), edit("../b"), false},
		"the same hidden file":      {edit(".env"), edit(".env"), true},
		"another hidden file":       {edit(".env"), edit(".profile"), false},
		"a tool's other input":      {use("tell", "1"), use("tell", "2"), true},
		"another tool":              {use("tell", "1"), use("post", "1"), false},
		"a plan":                    {Permission{Plan: true}, Permission{Plan: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			stateDir := t.TempDir()
			var first grants
			first.load(stateDir)
			first.offer("id", test.granted.grant(dir))
			if err := first.settle("id", true); err != nil {
				t.Fatal(err)
			}
			later := &Host{Options: h.Options}
			later.grants.load(stateDir)
			if got := later.Allows(test.next); got != test.covered {
				t.Errorf("covered: %t", got)
			}
		})
	}
}

func TestChanges(t *testing.T) {
	file := filepath.Join(t.TempDir(), "f")
	for name, test := range map[string]struct {
		text  string
		edits []Replacement
		want  string
	}{
		"a removed line":   {"a\nb\nc\n", []Replacement{{Old: "b\n"}}, " a\n-b\n c\n"},
		"CRLF":             {"a\r\nb\r\nc\r\n", []Replacement{{Old: "b\n"}}, " a\r\n-b\r\n c\r\n"},
		"a swap":           {"a\n=\nb\n", []Replacement{{Old: "a", New: "b"}, {Old: "b", New: "a"}}, "+a\n"},
		"every one":        {"a\n=\na\n", []Replacement{{Old: "a", New: "b", All: true}}, "-a\n+b\n =\n-a\n+b\n"},
		"a text not there": {"a\n", []Replacement{{Old: "x", New: "y"}}, "-x\n+y\n"},
	} {
		t.Run(name, func(t *testing.T) {
			if err := os.WriteFile(file, []byte(test.text), 0o600); err != nil {
				t.Fatal(err)
			}
			if got := ReplaceDiff(file, test.edits...); !strings.HasSuffix(got, test.want) {
				t.Errorf("got %q", got)
			}
		})
	}
	if got := WriteDiff(file, ""); !strings.Contains(got, "\n-a\n") {
		t.Errorf("emptying a file shows as %q", got)
	}
	if got := WriteDiff(filepath.Dir(file), "x\n"); !strings.Contains(got, "not a regular file") {
		t.Errorf("what cannot be read shows as %q", got)
	}
}

func TestAnswers(t *testing.T) {
	q := Question{Items: []QuestionItem{{Choices: []string{"Red"}}, {}}}
	for reply, want := range map[string][]string{
		"red\r\nlarge\n":       {"Red", "large"},
		"Decide for yourself.": {"Decide for yourself.", "Decide for yourself."},
	} {
		if got := q.Answers(reply); !slices.Equal(got, want) {
			t.Errorf("%q: %q", reply, got)
		}
	}
}
