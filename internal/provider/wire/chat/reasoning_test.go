package chat_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

func TestReasoningGoesBackInTheFormThatItCameIn(t *testing.T) {
	for name, message := range map[string]string{
		"reasoning_content": `"content":"a","reasoning_content":"r"`,
		"reasoning":         `"content":"a","reasoning":"r"`,
		"tags":              `"content":"<think>r</think>\n\na"`,
		"a part": `"content":[{"type":"thinking","thinking":[{"type":"text","text":"r"}]},{"type":"text",` +
			`"text":"a"}]`,
	} {
		t.Run(name, func(t *testing.T) {
			parts := read(delta(message), finish("stop"), done).Parts
			if len(parts) != 2 || parts[0].Kind != llm.ReasoningPart || parts[0].Text != "r" || parts[1].Text != "a" {
				t.Fatalf("%+v", parts)
			}
			req := &llm.Request{Messages: []llm.Message{{Role: llm.Assistant, Parts: parts}}}
			if got := compose(t, req, wiretest.Target(false)); !strings.Contains(got,
				`{"role":"assistant",`+message+`}`) {
				t.Error(got)
			}
		})
	}
}

func TestTagsAreFoundHoweverTheTextIsCut(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "<", "</", "<think", "</think", ">", " "})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(piece, 1, 6).Draw(t, "text"), "") + "."
		thought := ""
		whole := text
		if rapid.Bool().Draw(t, "tagged") {
			thought = "hm <b> </t"
			text = "x" + text
			whole = "<think>" + thought + "</think>" + "\n" + text
		} else if strings.HasPrefix(strings.TrimSpace(text), "<think>") {
			t.Skip("it is tagged after all")
		}
		var events []string
		for whole != "" {
			n := rapid.IntRange(1, len(whole)).Draw(t, "cut")
			events = append(events, delta(fmt.Sprintf(`"content":%q`, whole[:n])))
			whole = whole[n:]
		}
		parts := read(append(events, finish("stop"), done)...).Parts
		got := map[llm.Kind]string{}
		for _, p := range parts {
			got[p.Kind] += p.Text
		}
		if got[llm.TextPart] != text || got[llm.ReasoningPart] != thought {
			t.Fatalf("%+v", parts)
		}
	})
}
