package pi

import (
	"fmt"
	"path/filepath"
	"testing"
)

func TestEditsWithin(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]bool{
		"new/file": true, filepath.Join(dir, "file"): true,
		"": false, "../file": false, "~/file": false, "file:///file": false, t.TempDir(): false,
	} {
		if got := editsWithin(dir, fmt.Sprintf("Allow tool: edit\n{\"path\":%q}", path)); got != want {
			t.Errorf("%q: %t", path, got)
		}
	}
	if editsWithin(dir, "Allow tool: bash\n{\"path\":\"file\"}") {
		t.Error("a command passed for an edit")
	}
}
