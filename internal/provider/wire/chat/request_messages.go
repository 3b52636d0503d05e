package chat

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// messages writes one system prompt, and then the two sides' turns.
func (c *composer) messages(rest []llm.Message) {
	prompt, rest := cut(rest, func(r llm.Role) bool { return r == llm.System })
	c.system(partsOf(prompt))
	var answered []llm.Message
	for len(rest) > 0 {
		var asked []llm.Message
		asked, rest = cut(rest, func(r llm.Role) bool { return r != llm.Assistant })
		c.turn(asked, partsOf(answered))
		answered, rest = cut(rest, func(r llm.Role) bool { return r == llm.Assistant })
		if len(answered) > 0 {
			c.assistant(partsOf(answered))
		}
	}
}

// cut splits off the leading messages whose role matches.
func cut(messages []llm.Message, match func(llm.Role) bool) (run, rest []llm.Message) {
	n := 0
	for n < len(messages) && match(messages[n].Role) {
		n++
	}
	return messages[:n], messages[n:]
}

func partsOf(messages []llm.Message) (parts []llm.Part) {
	if len(messages) == 1 {
		return messages[0].Parts
	}
	for _, m := range messages {
		parts = append(parts, m.Parts...)
	}
	return parts
}

func (c *composer) system(parts []llm.Part) {
	if has(parts, llm.MediaPart) {
		c.refuse("system", "a system message takes only text on this route")
	}
	if text := join(parts, llm.TextPart, "\n\n"); text != "" {
		c.Object(func() {
			c.Put("role", "system")
			c.Put("content", text)
		})
	}
}

// turn writes all that lies between two of the assistant's turns. Results come
// first, as nothing may part them from their calls. They take only text, so
// their media follows as the user's.
func (c *composer) turn(messages []llm.Message, lastAnswer []llm.Part) {
	results := make([]*llm.ToolResult, 0, 8)
	for _, m := range messages {
		for i := range m.Parts {
			if p := &m.Parts[i]; p.Kind == llm.ResultPart {
				results = append(results, p.Result)
			}
		}
	}
	sortByCall(results, lastAnswer)
	var media []llm.Part
	for _, r := range results {
		media = c.result(r, media)
	}
	if len(media) > 0 {
		c.note(llm.Emulated, "tool_result.media")
		c.user(media)
	}
	for _, m := range messages {
		switch {
		case m.Role == llm.System:
			c.system(m.Parts)
		case !has(m.Parts, llm.ResultPart), has(m.Parts, llm.TextPart), has(m.Parts, llm.MediaPart):
			c.user(m.Parts)
		}
	}
}

// sortByCall puts results in the order of their calls. Agents send them as they finish, and most chat templates show
// the model no ids, so it would pair them wrongly.
func sortByCall(results []*llm.ToolResult, answer []llm.Part) {
	if len(results) < 2 {
		return
	}
	places := make(map[string]int, len(answer))
	for i := range answer {
		if call := answer[i].Call; call != nil {
			places[call.ID] = i
		}
	}
	slices.SortStableFunc(results, func(a, b *llm.ToolResult) int { return places[a.CallID] - places[b.CallID] })
}

func (c *composer) result(r *llm.ToolResult, media []llm.Part) []llm.Part {
	text := join(r.Parts, llm.TextPart, "\n")
	if has(r.Parts, llm.MediaPart) {
		text = cmp.Or(text, "The result is attached below.")
		media = append(media, llm.Text("Attached to the result of "+r.CallID+":"))
		for _, p := range r.Parts {
			if p.Kind == llm.MediaPart {
				media = append(media, p)
			}
		}
	}
	if r.IsError {
		text = "Error: " + text
		c.note(llm.Emulated, "tool_result.is_error")
	}
	c.Object(func() {
		c.Put("role", "tool")
		c.Put("tool_call_id", r.CallID)
		if r.Quoted != nil {
			c.PutRaw("content", r.Quoted)
		} else {
			c.Put("content", text)
		}
	})
	return media
}

// user writes plain text as a string, which is all that some servers take.
func (c *composer) user(parts []llm.Part) {
	c.Object(func() {
		c.Put("role", "user")
		if !has(parts, llm.MediaPart) {
			c.Put("content", join(parts, llm.TextPart, "\n\n"))
			return
		}
		c.PutArray("content", func() {
			for i := range parts {
				switch p := &parts[i]; {
				case p.Kind == llm.MediaPart:
					c.Object(func() { c.media(p.Media) })
				case p.Kind == llm.TextPart && p.Text != "":
					c.Object(func() { c.text(p.Text) })
				}
			}
		})
	})
}

func (c *composer) text(text string) {
	c.Put("type", "text")
	c.Put("text", text)
}

// audioFormats has the media types that are not spelt as their formats are.
var audioFormats = map[string]string{"mpeg": "mp3", "x-wav": "wav", "wave": "wav", "vnd.wave": "wav"}

func (c *composer) media(m *llm.Media) {
	typed := func(kind string, members func()) {
		c.Put("type", kind)
		c.PutObject(kind, members)
	}
	switch major, minor, _ := strings.Cut(m.Type, "/"); {
	case major == "image":
		typed("image_url", func() { c.Put("url", wire.MediaURL(m)) })
	case m.URL != "":
		c.refuse("media.url", "this route takes only images by URL")
	case major == "video":
		c.refuse("media.type", "this route takes no video")
	case major == "audio":
		typed("input_audio", func() {
			c.Put("data", m.Base64)
			c.Put("format", cmp.Or(audioFormats[minor], minor))
		})
	case major == "text":
		text, err := base64.StdEncoding.DecodeString(m.Base64)
		if err != nil {
			c.refuse("media.base64", "the document is not valid base64")
		}
		c.text(strings.ToValidUTF8(string(text), "\uFFFD"))
		c.note(llm.Emulated, "media.text")
	default:
		typed("file", func() {
			c.Put("filename", cmp.Or(m.Name, "document."+minor))
			c.Put("file_data", wire.MediaURL(m))
		})
	}
}

func (c *composer) assistant(parts []llm.Part) {
	if has(parts, llm.MediaPart) {
		c.refuse("media", "the assistant's messages take no media on this route")
	}
	c.Object(func() {
		c.assistantContent(parts)
		c.PutSome("reasoning", reasoningIn(parts, asReasoning))
		c.reasoningContent(parts)
		c.signatures(parts)
	})
}

// reasoningIn returns the unsigned reasoning that came in one form.
func reasoningIn(parts []llm.Part, label string) (text string) {
	for i := range parts {
		if p := &parts[i]; p.Kind == llm.ReasoningPart && stateOf(p) == label {
			text += p.Text
		}
	}
	return text
}

// assistantContent writes the role, the calls, and the text with any reasoning that came inside it.
func (c *composer) assistantContent(parts []llm.Part) {
	if tagged := reasoningIn(parts, asTags); tagged != "" {
		parts = append([]llm.Part{llm.Text(openTag + tagged + closeTag + "\n\n")}, parts...)
	}
	thinking := reasoningIn(parts, asPart)
	if thinking == "" {
		putAssistant(c.Writer, parts)
		return
	}
	c.Put("role", "assistant")
	c.PutArray("content", func() {
		c.Object(func() {
			c.Put("type", "thinking")
			c.PutArray("thinking", func() { c.Object(func() { c.text(thinking) }) })
		})
		if text := join(parts, llm.TextPart, ""); text != "" {
			c.Object(func() { c.text(text) })
		}
	})
	putCalls(c.Writer, parts)
}

func (c *composer) reasoningContent(parts []llm.Part) {
	if !c.target.Model.Traits.ReasoningContent {
		c.PutSome("reasoning_content", reasoningIn(parts, ""))
		return
	}
	text := join(parts, llm.ReasoningPart, "")
	if text == "" && has(parts, llm.CallPart) {
		text = noReasoning
	}
	c.Put("reasoning_content", text)
}

// signatures gives back what the provider signed.
func (c *composer) signatures(parts []llm.Part) {
	var details []*llm.Part
	var signature string
	for i := range parts {
		switch p := &parts[i]; {
		case p.Kind != llm.ReasoningPart, stateOf(p) == "", isLabel(stateOf(p)):
		case isDetail(stateOf(p)):
			details = append(details, p)
		default:
			signature = p.State.Data
		}
	}
	putSignature(c.Writer, signature)
	if len(details) > 0 {
		c.PutArray("reasoning_details", func() {
			for _, p := range details {
				writeDetail(c.Writer, p.State.Data, p.Text)
			}
		})
	}
}
