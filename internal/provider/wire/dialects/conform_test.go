package dialects

import (
	"bytes"
	"strings"
	"testing"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// passThrough returns a body as it would reach a model with these traits.
func passThrough(d llm.Dialect, traits llm.Traits, body string) (string, llm.Notes, error) {
	in, err := Named(d).Scan(wire.Endpoint{Model: "m"}, []byte(body))
	if err != nil {
		return "", nil, err
	}
	target := &wire.Target{Model: &llm.Model{Name: "m", Traits: traits}}
	pieces, err := in.Splice(target)
	return string(bytes.Join(pieces, nil)), target.Notes, err
}

// roles writes messages from short forms such as "user:a".
func roles(list string, messages ...string) string {
	for i, m := range messages {
		role, text, _ := strings.Cut(m, ":")
		messages[i] = `{"role":"` + role + `","content":"` + text + `"}`
	}
	return `"` + list + `":[` + strings.Join(messages, ",") + `]`
}

var conformCases = []struct {
	name     string
	dialect  llm.Dialect
	traits   llm.Traits
	from, to string
}{
	{"the older name for the ceiling", llm.Chat, llm.Traits{LegacyMaxTokens: true},
		`"max_completion_tokens":9`, `"max_tokens":9`},
	{"the newer name", llm.Chat, llm.Traits{MaxCompletionTokens: true}, `"max_tokens":9`, `"max_completion_tokens":9`},
	{"rejected fields", llm.Chat, llm.Traits{RejectedFields: []string{"store", "messages.name"}},
		`"store":false,"n":2,"messages":[{"role":"user","name":"a"}]`, `"n":2,"messages":[{"role":"user"}]`},
	{"fixed sampling", llm.Chat, llm.Traits{FixedSampling: true}, `"temperature":0.2,"seed":1`, `"seed":1`},
	{"no reasoning", llm.Chat, llm.Traits{Reasoning: llm.NoReasoning}, `"reasoning_effort":"high","seed":1`,
		`"seed":1`},
	{"the nearest effort", llm.Chat, llm.Traits{Efforts: []llm.Effort{"none", "low", "high"}},
		`"reasoning_effort":"minimal"`, `"reasoning_effort":"low"`},
	{"one system message", llm.Chat, llm.Traits{SystemFirst: true},
		roles("messages", "system:a", "developer:b", "user:c", "system:d"),
		roles("messages", `system:a\n\nb`, "user:c", "user:d")},
	{"no system message", llm.Chat, llm.Traits{NoSystemRole: true},
		roles("messages", "system:a", "user:b"), roles("messages", `user:a\n\nb`)},
	{"alternating roles", llm.Chat, llm.Traits{AlternatingRoles: true},
		roles("messages", "user:a", "user:b", "assistant:c", "tool:d", "system:e"),
		roles("messages", `user:a\n\nb`, "assistant:c", "tool:d", "assistant:I have the results.", "user:e")},
	{"a prefill", llm.Chat, llm.Traits{PrefillPrefix: true},
		roles("messages", "assistant:a"), `"messages":[{"role":"assistant","content":"a","prefix":true}]`},
	{"reasoning under another name", llm.Chat, llm.Traits{ReasoningContent: true},
		`"messages":[{"role":"assistant","reasoning":"r"}]`,
		`"messages":[{"role":"assistant","reasoning":"r","reasoning_content":"r"}]`},
	{"a tool by name", llm.Chat, llm.Traits{NoNamedTool: true},
		`"tools":[{"function":{"name":"f"}},{"function":{"name":"g"}}],"tool_choice":{"function":{"name":"g"}}`,
		`"tools":[{"function":{"name":"g"}}],"tool_choice":"required"`},
	{"content as a string", llm.Chat, llm.Traits{TextContent: true},
		`"messages":[{"content":[{"text":"a"},{"text":"b"}]},{"content":null},{"content":[{"image_url":"u"}]}]`,
		`"messages":[{"content":"a\n\nb"},{"content":""},{"content":[{"image_url":"u"}]}]`},
	{"short ids", llm.Chat, llm.Traits{ShortCallIDs: true},
		`"messages":[{"tool_calls":[{"id":"a"}]},{"tool_call_id":"a"}]`,
		`"messages":[{"tool_calls":[{"id":"ca978112c"}]},{"tool_call_id":"ca978112c"}]`},

	{"adaptive thinking for a model with budgets", llm.Anthropic, llm.Traits{Reasoning: llm.ByBudget},
		`"max_tokens":9000,"thinking":{"type":"adaptive"},"output_config":{"effort":"low"},` +
			roles("messages", "system:a"),
		`"max_tokens":9000,"thinking":{"type":"enabled","budget_tokens":4096},` + roles("messages", "user:a")},
	{"a budget for a model with efforts", llm.Anthropic, llm.Traits{Reasoning: llm.ByEffort},
		`"thinking":{"type":"enabled","budget_tokens":2000}`,
		`"thinking":{"type":"adaptive"},"output_config":{"effort":"low"}`},
	{"no thinking for one that always thinks", llm.Anthropic, llm.Traits{Efforts: []llm.Effort{"low"}},
		`"thinking":{"type":"disabled"}`, `"output_config":{"effort":"low"}`},

	{"a model that does not reason", llm.Responses, llm.Traits{Reasoning: llm.NoReasoning},
		`"reasoning":{"effort":"low"},"include":["reasoning.encrypted_content","x"]`, `"include":["x"]`},
	{"a chat template", llm.Responses, llm.Traits{SystemFirst: true},
		`"instructions":"a",` + roles("input", "developer:b", "user:c", "developer:d"),
		`"instructions":"a\n\nb",` + roles("input", "user:c", "user:d")},

	{"a level for a model with budgets", llm.Gemini, llm.Traits{Reasoning: llm.ByBudget},
		`"generationConfig":{"thinkingConfig":{"thinkingLevel":"LOW"}}`,
		`"generationConfig":{"thinkingConfig":{"thinkingBudget":4096}}`},
}

func TestPassThroughObeysTraits(t *testing.T) {
	for _, c := range conformCases {
		t.Run(c.name, func(t *testing.T) {
			head := `{"model":"m",`
			if c.dialect == llm.Gemini {
				head = "{"
			}
			got, notes, err := passThrough(c.dialect, c.traits, head+c.from+"}")
			if err != nil || got != head+c.to+"}" || len(notes) == 0 {
				t.Errorf("got %s with %v, %v", got, notes, err)
			}
			spaced := head + " " + c.to + " }"
			if got, notes, _ := passThrough(c.dialect, c.traits, spaced); got != spaced || len(notes) > 0 {
				t.Errorf("a request that suits the model became %s with %v", got, notes)
			}
		})
	}
}

func FuzzConform(f *testing.F) {
	for i, c := range conformCases {
		f.Add(uint8(i), uint8(i+3), `{"model":"m",`+c.from+"}")
	}
	f.Fuzz(func(t *testing.T, a, b uint8, body string) {
		first := conformCases[int(a)%len(conformCases)]
		traits := first.traits.Over(conformCases[int(b)%len(conformCases)].traits)
		if got, _, err := passThrough(first.dialect, traits, body); err == nil && jsonx.Check([]byte(got)) != nil {
			t.Fatal(got)
		}
	})
}
