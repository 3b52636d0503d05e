package wire

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// An Answer is what the model says: one token for each event, and the usage that it reports.
type Answer struct {
	Tokens []string
	Input  int
}

// NewAnswer makes n tokens of varied length, some of which need escapes or are not ASCII.
func NewAnswer(n, input int) Answer {
	r := rand.New(rand.NewPCG(5, 6))
	odd := []string{".\n\n", ",", ` "`, "`", " →", " naïve", "\t", ` C:\`, " <b>", " 42", " 日本語", " ✅"}
	return Answer{Input: input, Tokens: repeat(n, func(int) string {
		if r.IntN(5) == 0 {
			return odd[r.IntN(len(odd))]
		}
		return " " + word(r)
	})}
}

// Text is the whole answer.
func (a Answer) Text() string { return strings.Join(a.Tokens, "") }

// Stream returns one piece for each token. The first also holds the preamble, and the last the ending.
func (d Dialect) Stream(a Answer) []string {
	return map[Dialect]func() []string{
		Chat: a.chat, Responses: a.responses, Anthropic: a.anthropic, Gemini: a.gemini,
	}[d]()
}

const chatHead = `{"id":"chatcmpl-B7n2Kq9xWm4TzR1vLc8HsY5dJf3Ga","created":1790000000,"model":"bench-chat",` +
	`"service_tier":"default","system_fingerprint":"fp_5c1e8a90d2",`

// Buffered is the answer as one Chat completion.
func (a Answer) Buffered() string {
	return chatHead + fill(
		`"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":%s,`+
			`"refusal":null,"annotations":[]},"logprobs":null,"finish_reason":"stop"}],"usage":`,
		a.Text(),
	) + a.chatUsage() + "}"
}

func (a Answer) chatUsage() string {
	return a.usage(
		`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":0,` +
			`"audio_tokens":0},"completion_tokens_details":{"reasoning_tokens":0,"audio_tokens":0}}`,
	)
}

func (a Answer) usage(template string) string {
	return fmt.Sprintf(template, a.Input, len(a.Tokens), a.Input+len(a.Tokens))
}

func (a Answer) chat() []string {
	chunk := func(choices, usage string) string {
		return "data: " + chatHead + `"object":"chat.completion.chunk","choices":[` + choices + `],"usage":` + usage + "}\n\n"
	}
	delta := func(members, finish string) string {
		return chunk(`{"index":0,"delta":{`+members+`},"logprobs":null,"finish_reason":`+finish+`}`, "null")
	}
	return enclose(delta(`"role":"assistant","content":"","refusal":null`, "null"),
		repeat(len(a.Tokens), func(i int) string { return delta(fill(`"content":%s`, a.Tokens[i]), "null") }),
		delta("", `"stop"`)+chunk("", a.chatUsage())+"data: [DONE]\n\n")
}

func (a Answer) anthropic() []string {
	usage := func(output int) string {
		return fmt.Sprintf(
			`"usage":{"input_tokens":%d,"cache_creation_input_tokens":0,"cache_read_input_tokens":0,"output_tokens":%d}`,
			a.Input,
			output,
		)
	}
	return enclose(
		event(
			"message_start",
			`,"message":{"model":"bench-anthropic","id":"msg_01Vd6pXk3NqT8bRw2LzHy7Ce","type":"message",`+
				`"role":"assistant","content":[],"stop_reason":null,"stop_sequence":null,`+usage(1)+`}`,
		)+
			event(
				"content_block_start",
				`,"index":0,"content_block":{"type":"text","text":""}`,
			)+event(
			"ping",
			"",
		),
		repeat(len(a.Tokens), func(i int) string {
			// Anthropic pads its events with spaces.
			return event("content_block_delta",
				fill(`,"index":0,"delta":{"type":"text_delta","text":%s}`, a.Tokens[i])+strings.Repeat(" ", i*7%15))
		}),
		event("content_block_stop", `,"index":0`)+
			event("message_delta", `,"delta":{"stop_reason":"end_turn","stop_sequence":null},`+usage(len(a.Tokens)))+
			event("message_stop", ""),
	)
}

func (a Answer) responses() []string {
	const id = `"msg_04c7e19b52d8a36f0071be45a9c2d81e93f6a07b5c4d2e18f3"`
	const place = `,"item_id":` + id + `,"output_index":0,"content_index":0`
	sequence := -1
	next := func(kind, members string) string {
		sequence++
		return event("response."+kind, fmt.Sprintf(`%s,"sequence_number":%d`, members, sequence))
	}
	response := func(status, output, usage string) string {
		return `,"response":{"id":"resp_04c7e19b52d8a36f0071be45a1f07c3d6e28b94a5d10c7f2e6","object":"response",` +
			`"created_at":1790000000,"status":"` + status + `","error":null,"incomplete_details":null,"max_output_tokens":4096,` +
			`"model":"bench-responses","output":[` + output + `],"parallel_tool_calls":true,"service_tier":"default","store":false,` +
			`"text":{"format":{"type":"text"}},"tool_choice":"auto","tools":[],"usage":` + usage + `,"metadata":{}}`
	}
	part := func(text string) string {
		return fill(`{"type":"output_text","annotations":[],"logprobs":[],"text":%s}`, text)
	}
	item := func(status, content string) string {
		return `{"id":` + id + `,"type":"message","status":"` + status + `","content":[` + content + `],"role":"assistant"}`
	}
	opened, whole := response("in_progress", "", "null"), item("completed", part(a.Text()))
	return enclose(
		next("created", opened)+next("in_progress", opened)+
			next("output_item.added", `,"output_index":0,"item":`+item("in_progress", ""))+
			next("content_part.added", place+`,"part":`+part("")),
		repeat(len(a.Tokens), func(i int) string {
			return next(
				"output_text.delta",
				place+fill(`,"delta":%s,"logprobs":[],"obfuscation":%s`, a.Tokens[i], "r8XkP2mVq5LwT9c"[i%12:]),
			)
		}),
		next("output_text.done", place+fill(`,"text":%s,"logprobs":[]`, a.Text()))+
			next("content_part.done", place+`,"part":`+part(a.Text()))+
			next("output_item.done", `,"output_index":0,"item":`+whole)+
			next(
				"completed",
				response("completed", whole, a.usage(`{"input_tokens":%d,"input_tokens_details":{"cached_tokens":0},`+
					`"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%d}`)),
			))
}

func (a Answer) gemini() []string {
	return repeat(len(a.Tokens), func(i int) string {
		sofar := Answer{Input: a.Input, Tokens: a.Tokens[:i+1]}
		return fill(`data: {"candidates": [{"content": {"parts": [{"text": %s}],"role": "model"},`, a.Tokens[i]) +
			when(i == len(a.Tokens)-1, `"finishReason": "STOP",`) + `"index": 0}],"usageMetadata": ` +
			sofar.usage(`{"promptTokenCount": %[1]d,"candidatesTokenCount": %[2]d,"totalTokenCount": %[3]d,`+
				`"promptTokensDetails": [{"modality": "TEXT","tokenCount": %[1]d}]}`) +
			`,"modelVersion": "bench-gemini","responseId": "k3TbaZ7vNqWm2r8PxLc4gQ5"}` + "\r\n\r\n"
	})
}

func event(kind, members string) string {
	return "event: " + kind + "\ndata: {\"type\":\"" + kind + `"` + members + "}\n\n"
}

func enclose(head string, pieces []string, tail string) []string {
	pieces[0] = head + pieces[0]
	pieces[len(pieces)-1] += tail
	return pieces
}
