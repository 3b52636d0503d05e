package pi

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/finis/finis/internal/agents/adapter/pirpc"
	"github.com/finis/finis/internal/agents/agent"
)

func TestEditsMode(t *testing.T) {
	dir := t.TempDir()
	h := &agent.Host{Options: agent.Options{Dir: dir, Mode: agent.ModeEdits}}
	allows := func(tool, path string) bool {
		return h.Allows(describe(h, pirpc.Approval{Tool: tool, Text: fmt.Sprintf(`{"path":%q}`, path)}))
	}
	for path, want := range map[string]bool{
		"new/file": true, filepath.Join(dir, "file"): true,
		"": false, "../file": false, "~/file": false, "file:///file": false, t.TempDir(): false,
	} {
		if got := allows("edit", path); got != want {
			t.Errorf("%q: %t", path, got)
		}
	}
	if allows("bash", "file") {
		t.Error("a command passed for an edit")
	}
}
