package testenv

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/finis/finis/llm"
)

// A Capture is an answer that another project recorded from a real provider.
type Capture struct {
	File    string      `json:"file"`
	Dialect llm.Dialect `json:"dialect"`
	Stream  bool        `json:"stream"`
	Status  int         `json:"status"`
	Vendor  string      `json:"vendor"`
	Body    []byte      `json:"-"`
}

// Captures reads the recordings in the folder that FINIS_TEST_CAPTURES names.
func Captures(t testing.TB) []Capture {
	t.Helper()
	dir := os.Getenv("FINIS_TEST_CAPTURES")
	index, err := os.ReadFile(filepath.Join(dir, "index.json"))
	if dir == "" || err != nil {
		Missing(t, "recorded provider answers (set FINIS_TEST_CAPTURES)")
	}
	var all []Capture
	if err := json.Unmarshal(index, &all); err != nil {
		t.Fatal(err)
	}
	for i := range all {
		c := &all[i]
		c.Dialect = llm.Dialect(strings.TrimPrefix(string(c.Dialect), "openai-"))
		c.Body, err = os.ReadFile(filepath.Join(dir, c.File))
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}
