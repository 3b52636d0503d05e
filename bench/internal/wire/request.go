package wire

import (
	"fmt"
	"net/http"
	"strings"
)

// A Dialect is one provider's API, named as in finis.yaml.
type Dialect string

// The four dialects.
const (
	Chat      Dialect = "chat"
	Responses Dialect = "responses"
	Anthropic Dialect = "anthropic"
	Gemini    Dialect = "gemini"
)

// Dialects lists them all.
var Dialects = []Dialect{Chat, Responses, Anthropic, Gemini}

// Model is the mock's model in this dialect.
func (d Dialect) Model() string { return "bench-" + string(d) }

// Path is where a request goes. Only Chat is also called without streaming.
func (d Dialect) Path(model string) string {
	switch d {
	case Chat:
		return "/v1/chat/completions"
	case Responses:
		return "/v1/responses"
	case Anthropic:
		return "/v1/messages"
	default:
		return "/v1beta/models/" + model + ":streamGenerateContent?alt=sse"
	}
}

// Header carries key as the dialect's SDKs do.
func (d Dialect) Header(key string) http.Header {
	h := http.Header{"Content-Type": {"application/json"}}
	switch d {
	case Anthropic:
		h.Set("X-Api-Key", key)
		h.Set("Anthropic-Version", "2023-06-01")
	case Gemini:
		h.Set("X-Goog-Api-Key", key)
	default:
		h.Set("Authorization", "Bearer "+key)
	}
	return h
}

// Request writes c as a request body.
func (d Dialect) Request(c Conversation, model string, stream bool) []byte {
	if d == Gemini {
		return []byte("{" + c.gemini() + "}")
	}
	members := map[Dialect]func() string{Chat: c.chat, Responses: c.responses, Anthropic: c.anthropic}[d]()
	if d == Chat && stream {
		members += `,"stream_options":{"include_usage":true}`
	}
	return fmt.Appendf(nil, `{"model":%s,%s,"stream":%t}`, quote(model), members, stream)
}

const schema = `{"type":"object","properties":{"path":{"type":"string","description":"The file, from the project's root"},` +
	`"limit":{"type":"integer","description":"The most lines to return"},` +
	`"mode":{"type":"string","enum":["text","outline"]}},"required":["path"]}`

func (c Conversation) anthropic() string {
	messages := c.promptList(`{"role":"user","content":[{"type":"text","text":%s}%s]}`,
		`,{"type":"image","source":{"type":"base64","media_type":"image/png","data":"%s"}}`)
	for _, s := range c.steps {
		thought := when(c.reasoning, fill(`{"type":"thinking","thinking":%s,"signature":%s},`, s.thought, s.signature))
		messages = append(messages,
			`{"role":"assistant","content":[`+thought+
				fill(
					`{"type":"text","text":%s},{"type":"tool_use","id":%s,"name":%s,"input":`,
					s.remark,
					s.id,
					s.tool,
				)+s.args+`}]}`,
			fill(`{"role":"user","content":[{"type":"tool_result","tool_use_id":%s,"content":%s}]}`, s.id, s.result))
	}
	return `"max_tokens":4096,` + when(c.reasoning, `"thinking":{"type":"enabled","budget_tokens":2048},`) +
		when(
			c.system != "",
			fill(`"system":[{"type":"text","text":%s,"cache_control":{"type":"ephemeral"}}],`, c.system),
		) +
		c.toolList(
			`"tools":%s,`,
			`{"name":%s,"description":%s,"input_schema":`+schema+`}`,
		) + `"messages":` + list(messages)
}

func (c Conversation) chat() string {
	messages := c.promptList(`{"role":"user","content":[{"type":"text","text":%s}%s]}`,
		`,{"type":"image_url","image_url":{"url":"data:image/png;base64,%s"}}`)
	if c.image == "" {
		messages = repeat(
			len(c.prompts),
			func(i int) string { return fill(`{"role":"user","content":%s}`, c.prompts[i]) },
		)
	}
	if c.system != "" {
		messages = append([]string{fill(`{"role":"system","content":%s}`, c.system)}, messages...)
	}
	for _, s := range c.steps {
		messages = append(
			messages,
			fill(
				`{"role":"assistant","content":%s,"tool_calls":[{"id":%s,"type":"function","function":{"name":%s,"arguments":%s}}]}`,
				s.remark,
				s.id,
				s.tool,
				s.args,
			),
			fill(`{"role":"tool","tool_call_id":%s,"content":%s}`, s.id, s.result),
		)
	}
	return `"max_tokens":4096,` + when(c.reasoning, `"reasoning_effort":"low",`) +
		c.toolList(
			`"tools":%s,`,
			`{"type":"function","function":{"name":%s,"description":%s,"parameters":`+schema+`}}`,
		) +
		`"messages":` + list(messages)
}

func (c Conversation) responses() string {
	items := c.promptList(`{"type":"message","role":"user","content":[{"type":"input_text","text":%s}%s]}`,
		`,{"type":"input_image","detail":"auto","image_url":"data:image/png;base64,%s"}`)
	for _, s := range c.steps {
		if c.reasoning {
			items = append(
				items,
				fill(
					`{"type":"reasoning","id":%s,"summary":[{"type":"summary_text","text":%s}],"encrypted_content":%s}`,
					"rs_"+s.id,
					s.thought,
					s.signature,
				),
			)
		}
		items = append(items,
			fill(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":%s}]}`, s.remark),
			fill(`{"type":"function_call","call_id":%s,"name":%s,"arguments":%s}`, s.id, s.tool, s.args),
			fill(`{"type":"function_call_output","call_id":%s,"output":%s}`, s.id, s.result))
	}
	return `"max_output_tokens":4096,"store":false,` + when(c.reasoning, `"reasoning":{"effort":"low"},`) +
		when(c.system != "", fill(`"instructions":%s,`, c.system)) +
		c.toolList(
			`"tools":%s,`,
			`{"type":"function","name":%s,"description":%s,"strict":false,"parameters":`+schema+`}`,
		) +
		`"input":` + list(items)
}

func (c Conversation) gemini() string {
	contents := c.promptList(
		`{"role":"user","parts":[{"text":%s}%s]}`,
		`,{"inlineData":{"mimeType":"image/png","data":"%s"}}`,
	)
	for _, s := range c.steps {
		contents = append(
			contents,
			`{"role":"model","parts":[`+when(c.reasoning, fill(`{"text":%s,"thought":true},`, s.thought))+
				fill(`{"text":%s},{"functionCall":{"id":%s,"name":%s,"args":`, s.remark, s.id, s.tool)+s.args+`}`+
				when(c.reasoning, fill(`,"thoughtSignature":%s`, s.signature))+`}]}`,
			fill(
				`{"role":"user","parts":[{"functionResponse":{"id":%s,"name":%s,"response":{"output":%s}}}]}`,
				s.id,
				s.tool,
				s.result,
			),
		)
	}
	return `"generationConfig":{"maxOutputTokens":4096` + when(
		c.reasoning,
		`,"thinkingConfig":{"thinkingBudget":2048}`,
	) + `},` +
		when(
			c.system != "",
			fill(`"systemInstruction":{"parts":[{"text":%s}]},`, c.system),
		) +
		c.toolList(
			`"tools":[{"functionDeclarations":%s}],`,
			`{"name":%s,"description":%s,"parametersJsonSchema":`+schema+`}`,
		) +
		`"contents":` + list(
		contents,
	)
}

func (c Conversation) promptList(message, image string) []string {
	return repeat(len(c.prompts), func(i int) string {
		return fmt.Sprintf(
			message,
			quote(c.prompts[i]),
			when(c.image != "" && i == len(c.prompts)-1, fmt.Sprintf(image, c.image)),
		)
	})
}

func (c Conversation) toolList(member, tool string) string {
	tools := repeat(len(c.tools), func(i int) string { return fill(tool, toolName(i), c.tools[i]) })
	return when(len(tools) > 0, fmt.Sprintf(member, list(tools)))
}

// fill puts texts into a template as JSON strings.
func fill(template string, texts ...string) string {
	return fmt.Sprintf(template, repeat(len(texts), func(i int) any { return quote(texts[i]) })...)
}

func list(values []string) string { return "[" + strings.Join(values, ",") + "]" }

func when(ok bool, s string) string {
	if ok {
		return s
	}
	return ""
}
