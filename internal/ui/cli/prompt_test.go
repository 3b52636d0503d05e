package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/finis/finis/internal/agents/supervisor"
)

func TestPromptFilesAsPeopleSaveThem(t *testing.T) {
	for file, want := range map[string]string{
		"é\nb\n": "é\nb", "\ufeffé\r\nb\r\n": "é\nb", "é\rb\r": "é\rb", "é\nb \n  \n": "é\nb",
		"\xff\xfe\xe9\x00\r\x00\n\x00b\x00": "é\nb", "@@\n-a\r\n+a\n": "@@\n-a\r\n+a",
	} {
		if got, err := promptFrom(strings.NewReader(file)); got != want || err != nil {
			t.Errorf("%q: %q, %v", file, got, err)
		}
	}
	for file, want := range map[string]string{
		"a\ncaf\xe9": "not UTF-8 text, in line 2", "a\x00b\x00": "NUL in line 1", "\ufeff\r\n": "empty",
		strings.Repeat("a\r\n", supervisor.MaxPrompt/3+1): "over the limit",
	} {
		if _, err := promptFrom(strings.NewReader(file)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.20q: %v", file, err)
		}
	}
}
