package agents

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
)

// A cue is a provider's message, and the words of finis's error for it on which an agent acts.
type cue struct{ said, words string }

// same is for words that are also what the provider says.
func same(words string) cue { return cue{words, words} }

var fullContext = cue{"maximum context length", "exceeds the context window"}

// The files are patterns under the folder of the installed agents.
var cues = []struct {
	agent, files string
	dialect      llm.Dialect
	cues         []cue
}{
	{"claude", "claude/node_modules/@anthropic-ai/claude-code-*/claude", llm.Anthropic, []cue{
		{"maximum context length", "prompt is too long"},
		{"exceed context limit: 10000 + 32000 > 40000", "input length and `max_tokens` exceed context limit: "},
		{"adaptive thinking is not supported", "capability_rejected: "},
		{"adaptive thinking is not supported", "thinking_type:adaptive"},
		{"thinking.type.enabled is not supported", "thinking_type:enabled"},
		{"thinking.type.disabled is not supported", "thinking_disabled_unsupported"},
		{"This model does not support the effort parameter", "effort_unsupported"},
		{"temperature is deprecated", "temperature_unsupported"},
		{"cache_control: Extra inputs are not permitted", "cache_control_field"},
		{"Unexpected role 'system'", "mid_conv_system"},
		{"`a-2026-01-01` for the `anthropic-beta` header", "Unexpected value(s) "},
		{"Insufficient balance", "Your credit balance is too low"},
		same("Output blocked by content filtering policy"),
		same("bound to a different conversation"),
		same("Could not process image"),
		same("The PDF specified is password protected"),
		same("`tool_use` ids must be unique"),
		same("`tool_use` ids were found without `tool_result` blocks immediately after"),
		same("Extra usage is required for long context"),
	}},
	{"codex", "codex/node_modules/@openai/codex-*/vendor/*/*/codex", llm.Responses, []cue{
		{"maximum context length", "context_length_exceeded"},
	}},
	{"gemini", "gemini/node_modules/@google/gemini-cli/bundle/*.js", llm.Gemini, []cue{
		same("maximum schema depth exceeded"),
		same("Request contains an invalid argument"),
		{"Insufficient balance", "PerDay"},
	}},
	{"pi", "pi/node_modules/@earendil-works/pi-ai/dist/utils/*.js", llm.Chat, []cue{
		fullContext, {"Insufficient balance", "insufficient_quota"},
	}},
	{"opencode", "opencode/node_modules/opencode-ai/bin/*opencode*", llm.Chat, []cue{fullContext}},
}

// An agent recovers from an error by its words. This fails when finis stops saying them, and when a new version of
// the agent no longer has them.
func TestAgentsStillKnowTheWordsInErrors(t *testing.T) {
	for _, a := range cues {
		t.Run(a.agent, func(t *testing.T) {
			folder, pattern, _ := strings.Cut(a.files, "/")
			files, _ := filepath.Glob(filepath.Join(testenv.Tool(t, folder), pattern))
			missing := map[string]bool{}
			for _, c := range a.cues {
				missing[c.words] = true
				if body := errorFor(a.dialect, c.said); !strings.Contains(body, c.words) {
					t.Errorf("finis does not say %q: %s", c.words, body)
				}
			}
			for _, file := range files {
				crossOff(t, file, missing)
			}
			for words := range missing {
				t.Errorf("%q is in none of %d files of the agent", words, len(files))
			}
		})
	}
}

// OpenCode repeats a call that failed inside its stream only if the message matches one of its patterns.
func TestOpenCodeStillKnowsWhichFailuresPass(t *testing.T) {
	missing := map[string]bool{}
	for reason, c := range map[end.Reason]struct{ words, pattern string }{
		end.Disconnected: {"connection lost", "|connection lost|"},
		end.Unreachable:  {"connection error", "|connection error|"},
		end.Timeout:      {"request timed out", "(?:request|response|connection|network|stream|read) (?:timeout|timed out"},
		end.Error:        {"server error", "|server error|"},
	} {
		missing[c.pattern] = true
		failure := &wire.Failure{Ending: end.New(reason, end.FromProvider)}
		if message := failure.Message(llm.Anthropic); !strings.Contains(message, c.words) {
			t.Errorf("finis does not say %q: %s", c.words, message)
		}
	}
	crossOff(t, testenv.Tool(t, "opencode/node_modules/.bin/opencode"), missing)
	for pattern := range missing {
		t.Errorf("OpenCode no longer has the pattern %q", pattern)
	}
}

func errorFor(d llm.Dialect, said string) string {
	fault := wire.ParseFault(fmt.Appendf(nil, `{"error":{"message":%q}}`, said))
	failure := &wire.Failure{Ending: fault.Ending(400, nil, time.Now())}
	failure.Diagnosis = fault.Diagnosis
	return string(dialects.Named(d).AppendError(nil, failure))
}

// crossOff deletes the words that a file has. It reads in pieces, since a program can have hundreds of megabytes.
func crossOff(t *testing.T, name string, missing map[string]bool) {
	file, err := os.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	const piece, overlap = 8 << 20, 256
	buf := make([]byte, piece+overlap)
	for at := int64(0); len(missing) > 0; at += piece {
		n, err := file.ReadAt(buf, at)
		for words := range missing {
			if bytes.Contains(buf[:n], []byte(words)) {
				delete(missing, words)
			}
		}
		if err == io.EOF {
			return
		} else if err != nil {
			t.Fatal(err)
		}
	}
}
