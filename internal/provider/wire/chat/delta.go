package chat

import (
	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
)

// A delta is the content of one choice in one chunk, or of a whole message. Its
// buffers serve every chunk in turn.
type delta struct {
	text, refusal []byte
	// Servers send the same reasoning under up to three names.
	reasoningContent, reasoning, detailed []byte

	inPart bool // the reasoning came as a part of the content

	states [][]byte
	calls  []fragment
	args   []byte // backs the fragments' arguments
	others []string
}

func (c *delta) reset() {
	for _, buffer := range [...]*[]byte{&c.text, &c.refusal, &c.args, &c.reasoningContent, &c.reasoning, &c.detailed} {
		*buffer = (*buffer)[:0]
	}
	c.states = c.states[:0]
	c.calls = c.calls[:0]
	c.others = c.others[:0]
	c.inPart = false
}

func (c *delta) empty() bool {
	return len(c.text)+len(c.refusal)+len(c.thought())+len(c.states)+len(c.calls)+len(c.others) == 0
}

// repeatable reports whether the delta holds only what [jsonx.Template.Match] and refresh bring up to date.
func (c *delta) repeatable() bool {
	if len(c.calls) != 1 {
		return len(c.calls) == 0
	}
	// A fragment that names its tool may be a call over again, which only a full reading can take out.
	f := &c.calls[0]
	return len(f.name) == 0 && len(f.args) == len(c.args)
}

func (c *delta) refresh() {
	if len(c.calls) > 0 {
		c.calls[0].args = c.args
	}
}

func (c *delta) thought() []byte {
	switch {
	case len(c.reasoningContent) > 0:
		return c.reasoningContent
	case len(c.reasoning) > 0:
		return c.reasoning
	}
	return c.detailed
}

// label says in which form the reasoning came, if not the usual one.
func (c *delta) label() string {
	switch {
	case len(c.reasoningContent) > 0:
		return ""
	case c.inPart:
		return asPart
	}
	return asReasoning
}

func (c *delta) read(r *jsonx.Reader) {
	for name := range r.Object() {
		switch string(name) {
		case "content":
			c.content(r, &c.text, true)
		case "refusal":
			r.VaryText(&c.refusal)
		case "reasoning_content":
			r.VaryText(&c.reasoningContent)
		case "reasoning":
			r.VaryText(&c.reasoning)
		case "reasoning_details":
			for range r.Array() {
				if d := readDetail(r, &c.detailed); d.signed() {
					c.states = append(c.states, d.state())
				}
			}
		case "extra_content":
			if signature := readSignature(r); len(signature) > 0 {
				c.states = append(c.states, signature)
			}
		case "tool_calls":
			for i := range r.Array() {
				c.toolCall(r, i)
			}
		case "function_call":
			f := fragment{}
			c.function(r, &f)
			c.add(f)
		case "audio":
			if raw := r.Raw(); !isBlank(jsonx.Member(raw, "data")) || !isBlank(jsonx.Member(raw, "transcript")) {
				c.others = append(c.others, "audio")
			}
		case "images", "annotations":
			if !isBlank(r.Raw()) {
				c.others = append(c.others, string(name))
			}
		}
	}
}

// content reads a string, or Mistral's list of parts, in which thinking is a list again.
func (c *delta) content(r *jsonx.Reader, text *[]byte, outermost bool) {
	if r.Kind() != jx.Array {
		r.VaryText(text)
		return
	}
	for range r.Array() {
		for name := range r.Object() {
			switch {
			case string(name) == "text":
				r.VaryText(text)
			case string(name) == "thinking" && outermost:
				c.inPart = true
				c.content(r, &c.reasoning, false)
			case string(name) == "image_url":
				c.others = append(c.others, "images")
			}
		}
	}
}
