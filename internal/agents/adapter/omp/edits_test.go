package omp

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/finis/finis/internal/agents/agent"
)

func TestEditsWithin(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(t.TempDir(), filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	write := func(path string) string { return "Allow tool: write\nPath: " + path + "\nContent:\nx" }
	for title, want := range map[string]bool{
		write("new/file.go"):                    true,
		write(filepath.Join(dir, "file")):       true,
		"Allow tool: edit\nFile: a\nFile: b":    true,
		"Allow tool: edit\nFile: a\nFile: ../b": false,
		"Allow tool: edit\nFile: (unknown)":     false,
		"Allow tool: bash\nCommand: ls":         false,
		write(dir + "-other/file"):              false,
		write("link/file"):                      false,
		write("~/file"):                         false,
		write("ssh://host/file"):                false,
		write("a\nContent:\n/../../file"):       false,
		write(""):                               false,
	} {
		if editsWithin(dir, title, []agent.ToolCall{{Name: "edit"}}) != want {
			t.Errorf("%q: want %t", title, want)
		}
	}
	for _, move := range []string{`{"input":"[a#1]\nMV /b"}`, `{"input":"*** Move to: /b"}`, `{"edits":[{"rename":"/b"}]}`} {
		if editsWithin(dir, "Allow tool: edit\nFile: a", []agent.ToolCall{{Name: "edit", Input: move}}) {
			t.Errorf("%s was allowed", move)
		}
	}
}
