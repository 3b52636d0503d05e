package omp

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/finis/finis/internal/agents/adapter/pirpc"
	"github.com/finis/finis/internal/agents/agent"
)

func TestEditsMode(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(t.TempDir(), filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	h := &agent.Host{Options: agent.Options{Dir: dir, Mode: agent.ModeEdits}}
	write := func(path string) pirpc.Approval {
		return pirpc.Approval{Tool: "write", Input: fmt.Appendf(nil, `{"path":%q,"content":"x"}`, path)}
	}
	edit := func(text, input string) pirpc.Approval {
		return pirpc.Approval{Tool: "edit", Text: text, Input: []byte(input)}
	}
	for name, test := range map[string]struct {
		asked   pirpc.Approval
		allowed bool
	}{
		"a new file":           {write("new/file.go"), true},
		"an absolute path":     {write(filepath.Join(dir, "file")), true},
		"two files":            {edit("File: a\nFile: b", "{}"), true},
		"one of two outside":   {edit("File: a\nFile: ../b", "{}"), false},
		"no known file":        {edit("File: (unknown)", "{}"), false},
		"no known input":       {edit("File: a", ""), false},
		"a command":            {pirpc.Approval{Tool: "bash", Input: []byte(`{"command":"ls"}`)}, false},
		"a similar folder":     {write(dir + "-other/file"), false},
		"a link":               {write("link/file"), false},
		"the home":             {write("~/file"), false},
		"a URL":                {write("ssh://host/file"), false},
		"a path of many lines": {write("a\nContent:\n/../../file"), false},
		"no path":              {write(""), false},
		"a move by hashline":   {edit("File: a", `{"input":"[a#1]\nMV /b"}`), false},
		"a move by patch":      {edit("File: a", `{"input":"*** Move to: /b"}`), false},
		"a rename":             {edit("File: a", `{"edits":[{"rename":"/b"}]}`), false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := h.Allows(describe(h, test.asked)); got != test.allowed {
				t.Errorf("allowed: %t", got)
			}
		})
	}
}
