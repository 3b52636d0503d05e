package gemini

import (
	"strings"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// agentRequest has the shapes that Gemini CLI sends.
const agentRequest = `{"contents":[
 {"parts":[{"text":"look"}],"role":"user"},
 {"role":"model","parts":[{"text":"On "}]},
 {"role":"model","parts":[{"text":"it"},{"text":"","thoughtSignature":"c2ln"},
  {"functionCall":{"name":"read","args":{"n":1}},"thoughtSignature":"Y2FsbA=="},
  {"functionCall":{"name":"read"},"thoughtSignature":"skip_thought_signature_validator"},
  {"function_call":{"id":"x","name":"read","args":{}}}]},
 {"role":"user","parts":[
  {"functionResponse":{"id":"x","name":"read","response":{"error":"gone"}}},
  {"functionResponse":{"id":"made-later","name":"read","response":{"output":"one"}}},
  {"function_response":{"name":"read","response":{"rows":2},"parts":[{"inlineData":{"mimeType":"image/png","data":"-_8"}}]}}]}],
 "systemInstruction":{"parts":[{"text":"be brief"}],"role":"user"},
 "tools":[{"functionDeclarations":[{"name":"read","description":"d","parametersJsonSchema":{"type":"object"}}]},{"googleSearch":{}}],
 "generationConfig":{"temperature":1,"topK":64,"candidateCount":1,"thinkingConfig":{"includeThoughts":true,"thinkingLevel":"HIGH"}}}`

func parse(t testing.TB, body string) *wire.Parsed {
	t.Helper()
	parsed, err := scan(t, wire.Generate, body).Parse()
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func callPart(id, name, args, signature string) llm.Part {
	p := llm.Part{Kind: llm.CallPart, Call: &llm.ToolCall{ID: id, Name: name, Args: []byte(args)}}
	if signature != "" {
		p.State = &llm.State{Data: signature}
	}
	return p
}

func signed(signature string) llm.Part {
	return llm.Part{Kind: llm.ReasoningPart, State: &llm.State{Data: signature}}
}

func TestParse(t *testing.T) {
	failed, pictured := llm.Result("x", "gone"), llm.Result("call_2", `{"rows":2}`)
	failed.Result.IsError = true
	pictured.Result.Parts = append(pictured.Result.Parts, llm.File("image/png", []byte{0xfb, 0xff}))
	got := parse(t, agentRequest)
	equal(t, got.Request, llm.Request{
		Model: "m", Temperature: new(1.0), TopK: new(int64(64)),
		Reasoning: llm.Reasoning{Effort: llm.EffortHigh, Show: true},
		Tools:     []llm.Tool{{Name: "read", Description: "d", Schema: []byte(`{"type":"object"}`)}},
		Messages: []llm.Message{
			llm.Say(llm.System, "be brief"), llm.Say(llm.User, "look"),
			{Role: llm.Assistant, Parts: []llm.Part{
				llm.Text("On it"), signed("c2ln"),
				callPart("call_1", "read", `{"n":1}`, "Y2FsbA=="), callPart("call_2", "read", "{}", ""),
				callPart("x", "read", "{}", ""),
			}},
			{Role: llm.User, Parts: []llm.Part{failed, llm.Result("call_1", "one"), pictured}},
		},
	})
	equal(t, got.Notes, llm.Notes{{Code: llm.Dropped, Param: "tools.googleSearch"}})
}

func TestRepeatedCallIDsBecomeUnique(t *testing.T) {
	turn := `{"role":"model","parts":[{"functionCall":{"id":"a","name":"f"}}]},` +
		`{"parts":[{"functionResponse":{"id":"a","name":"f"}}]}`
	m := parse(t, `{"contents":[`+turn+","+turn+`]}`).Request.Messages
	equal(t, []string{
		m[0].Parts[0].Call.ID, m[1].Parts[0].Result.CallID, m[2].Parts[0].Call.ID, m[3].Parts[0].Result.CallID,
	},
		[]string{"a", "a", "call_2", "call_2"})
}

func TestResponseThatIsNotPlainStaysJSON(t *testing.T) {
	for response, failed := range map[string]bool{
		`{}`: false, `{"output":"a\n","error":null}`: false, `{"n":1,"output":"a"}`: false,
		`{"error":{"code":1}}`: true,
	} {
		m := parse(t, `{"contents":[{"role":"model","parts":[{"functionCall":{"name":"f"}}]},
			{"parts":[{"functionResponse":{"name":"f","response":`+response+`}}]}]}`).Request.Messages
		equal(t, m[1].Parts[0].Result,
			&llm.ToolResult{CallID: "call_1", Parts: []llm.Part{llm.Text(response)}, IsError: failed})
	}
}

func TestAllowedFunctions(t *testing.T) {
	body := `{"toolConfig":{"functionCallingConfig":{"allowedFunctionNames":[NAMES],"mode":"ANY"}},
		"tools":{"functionDeclarations":[{"name":"a"},{"name":"b"},{"name":"c"}]}}`
	equal(t, parse(t, strings.Replace(body, "NAMES", `"b"`, 1)).Request.ToolChoice, llm.ToolChoice{
		Mode: llm.ToolsRequired, Name: "b",
	})
	equal(t, parse(t, strings.Replace(body, "NAMES", `"c","a"`, 1)).Request.Tools, []llm.Tool{{Name: "a"}, {Name: "c"}})
}

func TestOpenAPISchema(t *testing.T) {
	const given = `{"type":"OBJECT","propertyOrdering":["type"],"properties":{
		"type":{"nullable":true,"type":"STRING","format":"enum","enum":["OBJECT"]},
		"a_b":{"type":"ARRAY","min_items":"1","items":{"type":"INTEGER","enum":["7"]}},
		"nullable":{"any_of":[{"type":"BOOLEAN"}],"nullable":true}}}`
	const want = `{"properties":{"type":{"type":["string","null"],"enum":["OBJECT",null]},` +
		`"a_b":{"minItems":1,"items":{"type":"integer","enum":[7]},"type":"array"},` +
		`"nullable":{"anyOf":[{"type":"boolean"},{"type":"null"}]}},"type":"object"}`
	for _, member := range []string{"responseSchema", "response_json_schema"} {
		format := parse(t,
			`{"generationConfig":{"`+member+`":`+given+`,"responseMimeType":"application/json"}}`).Request.Format
		equal(t, string(format.Schema), want)
	}
}

func TestParseRefuses(t *testing.T) {
	config := func(member string) string { return `{"generationConfig":{` + member + `}}` }
	part := func(member string) string { return `{"contents":[{"parts":[{` + member + `}]}]}` }
	deep := strings.Repeat(`{"items":`, 200) + "{}" + strings.Repeat("}", 200)
	for _, c := range []struct {
		body  string
		code  end.Code
		param string
	}{
		{`{"cachedContent":"c"}`, end.UnsupportedParameter, "cachedContent"},
		{config(`"candidateCount":2`), end.UnsupportedParameter, "generationConfig.candidateCount"},
		{config(`"responseLogprobs":true`), end.UnsupportedParameter, "generationConfig.responseLogprobs"},
		{config(`"responseModalities":["AUDIO","TEXT"]`), end.UnsupportedParameter,
			"generationConfig.responseModalities"},
		{config(`"responseMimeType":"text/x.enum"`), end.UnsupportedParameter, "generationConfig.responseMimeType"},
		{config(`"temperature":"hot"`), end.MalformedRequest, "temperature"},
		{config(`"responseSchema":` + deep), end.RequestTooDeep, "generationConfig.responseSchema"},
		{part(`"fileData":{"mimeType":"image/png","fileUri":"gs://b/o"}`), end.UnsupportedParameter,
			"contents.parts.fileData"},
		{part(`"functionResponse":{"name":"f"}`), end.MalformedRequest, "contents.parts.functionResponse"},
	} {
		_, err := scan(t, wire.Generate, c.body).Parse()
		refused(t, err, c.code, c.param)
	}
}
