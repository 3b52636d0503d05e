package gemini

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

func write(t testing.TB, req *llm.Request, target *wire.Target) string {
	t.Helper()
	out, err := Dialect{}.AppendRequest(nil, req, target)
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func say(role llm.Role, parts ...llm.Part) llm.Message { return llm.Message{Role: role, Parts: parts} }

func TestToolHistory(t *testing.T) {
	target := wiretest.Target(false)
	got := write(t, &llm.Request{Messages: []llm.Message{
		llm.Say(llm.User, "go"),
		say(llm.Assistant, llm.Text(""), callPart("a", "ping", "{}", "c2ln"), callPart("b", "pong", "", "")),
		say(llm.User, llm.Result("b", "B")), llm.Say(llm.System, "late"), say(llm.User, llm.Result("a", "A")),
		say(llm.Assistant, llm.Text("hm"), signed("dGV4dA=="), callPart("c", "ping", `{"cut`, "")),
	}}, target)
	equal(t, got,
		`{"generationConfig":{},"contents":[{"role":"user","parts":[{"text":"go"}]},{"role":"model","parts":[`+
			`{"functionCall":{"id":"a","name":"ping","args":{}},"thoughtSignature":"c2ln"},`+
			`{"functionCall":{"id":"b","name":"pong","args":{}}}]},`+
			`{"role":"user","parts":[{"functionResponse":{"id":"a","name":"ping","response":{"output":"A"}}},`+
			`{"functionResponse":{"id":"b","name":"pong","response":{"output":"B"}}},{"text":"late"}]},`+
			`{"role":"model","parts":[{"text":"hm","thoughtSignature":"dGV4dA=="},`+
			`{"functionCall":{"id":"c","name":"ping","args":{"arguments":"{\"cut"}},`+
			`"thoughtSignature":"skip_thought_signature_validator"}]}]}`)
	equal(t, target.Notes, llm.Notes{
		{Code: llm.SystemMoved, Param: "messages"}, {Code: llm.Emulated, Param: "call.args"},
	})
}

func TestSchemaIsFitted(t *testing.T) {
	const given = `{"$schema":"s","properties":{"propertyNames":{"propertyNames":{},"const":"a"},
		"n":{"items":{"exclusiveMinimum":0,"exclusiveMaximum":1,"type":"integer"}},"e":{"enum":[7,8]},
		"f":{"type":"number","minimum":-1,"exclusiveMinimum":0.5}}}`
	const want = `"parametersJsonSchema":{"properties":{"propertyNames":{"enum":["a"]},` +
		`"n":{"items":{"type":"integer","minimum":1,"maximum":0}},"e":{"enum":[7,8]},"f":{"type":"number",` +
		`"minimum":0.5}}}`
	target := wiretest.Target(false)
	if got := write(t, &llm.Request{Tools: []llm.Tool{{Name: "f", Schema: []byte(given)}}},
		target); !strings.Contains(got, want) {
		t.Fatal(got)
	}
	equal(t, target.Notes, llm.Notes{
		{Code: llm.Dropped, Param: "tools.schema.propertyNames"}, {
			Code: llm.Dropped, Param: "tools.schema.exclusiveMinimum",
		},
	})
}

func TestAnswerSchemaIsAPromise(t *testing.T) {
	target := wiretest.Target(false)
	write(t, &llm.Request{Format: &llm.Format{Schema: []byte(`{"pattern":"a"}`)}}, target)
	equal(t, target.Notes, llm.Notes{{Code: llm.Dropped, Param: "format.schema.pattern"}})
	_, err := Dialect{}.AppendRequest(nil, &llm.Request{Format: &llm.Format{Schema: []byte(`{"allOf":[]}`)}}, target)
	refused(t, err, end.UnsupportedParameter, "format.schema.allOf")
}

func TestThinking(t *testing.T) {
	for _, c := range []struct {
		style llm.ReasoningStyle
		asked llm.Reasoning
		want  string
	}{
		{"", llm.Reasoning{BudgetTokens: 2000, Show: true}, `"includeThoughts":true,"thinkingLevel":"LOW"`},
		{llm.ByEffort, llm.Reasoning{Effort: llm.EffortMax}, `"thinkingLevel":"HIGH"`},
		{llm.ByEffort, llm.Reasoning{Effort: llm.EffortNone}, `"thinkingLevel":"MINIMAL"`},
		{llm.ByBudget, llm.Reasoning{Effort: llm.EffortNone, Show: true}, `"thinkingBudget":0`},
		{llm.ByBudget, llm.Reasoning{BudgetTokens: 31999}, `"thinkingBudget":24576`},
	} {
		target := wiretest.Target(false)
		target.Model.Traits.Reasoning = c.style
		equal(t, write(t, &llm.Request{Reasoning: c.asked}, target),
			`{"generationConfig":{"thinkingConfig":{`+c.want+`}},"contents":[]}`)
	}
}

func TestRequestsRoundTripAndOnlyGrow(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		text := func() string { return someText.Draw(rt, "text") }
		req := llm.Request{
			Model: "m", MaxTokens: 9, Stop: []string{text()}, TopP: new(0.5), Seed: new(int64(3)),
			Tools: []llm.Tool{{Name: "f", Description: text(), Schema: []byte(`{"type":"object"}`)}},
			ToolChoice: rapid.SampledFrom([]llm.ToolChoice{
				{}, {Mode: llm.ToolsNone}, {Mode: llm.ToolsRequired, Name: "f"},
			}).Draw(rt, "choice"),
			Format: rapid.SampledFrom([]*llm.Format{nil, {}, {Schema: []byte(`{"type":"string"}`)}}).Draw(rt,
				"format"),
			Messages: []llm.Message{
				llm.Say(llm.System, text()), say(llm.User, llm.Text(text()), llm.File("image/png", []byte(text()))),
			},
		}
		target := wiretest.Target(false)
		target.Ceiling = req.MaxTokens
		for turn := range rapid.IntRange(1, 3).Draw(rt, "turns") {
			before := strings.TrimSuffix(write(t, &req, target), "]}")
			model, user := say(llm.Assistant, signed("c2ln"), llm.Text(text())), say(llm.User)
			for i := range rapid.IntRange(0, 3).Draw(rt, "calls") {
				id := fmt.Sprintf("c%d_%d", turn, i)
				model.Parts = append(model.Parts,
					callPart(id, "f", `{"a":1}`, rapid.SampledFrom([]string{"", "c2ln"}).Draw(rt, "state")))
				user.Parts = append(user.Parts, llm.Result(id, text()))
			}
			user.Parts = append(user.Parts, llm.Text(text()))
			req.Messages = append(req.Messages, model, user)
			after := write(t, &req, target)
			equal(rt, strings.HasPrefix(after, before), true)
			equal(rt, parse(t, after).Request, req)
		}
	})
}
