package wire

import "bytes"

// callMarkup lists the tags in which open models write a tool call. Their servers turn it into a real call, and
// when a server's parser fails, the markup comes as the answer's text.
var callMarkup = [...]struct{ open, close string }{
	{"<tool_call>", "</tool_call>"},                                // Qwen, GLM, Hermes
	{"<function=", "</function>"},                                  // Qwen Coder, Llama
	{"<minimax:tool_call>", "</minimax:tool_call>"},                // MiniMax
	{"<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"}, // Kimi
	{"<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"},                 // DeepSeek
}

// maxMarkup bounds what is kept of a text that begins with such a tag.
const maxMarkup = 1 << 20

// A textShape is the little that the verdict needs to know of an answer's text. Ordinary prose is recognised by its
// first character, and costs nothing after that.
type textShape struct {
	prose bool
	// markup is the text from its first visible character, for as long as it may be a tool call.
	markup []byte
}

func (s *textShape) add(delta []byte) {
	if s.prose {
		return
	}
	if len(s.markup) == 0 {
		delta = bytes.TrimLeft(delta, " \t\r\n")
		if len(delta) > 0 && delta[0] != '<' {
			s.prose = true
			return
		}
	}
	s.markup = append(s.markup, delta...)
	if len(s.markup) > maxMarkup || !mayBeCall(s.markup) {
		*s = textShape{prose: true}
	}
}

func mayBeCall(text []byte) bool {
	for _, tag := range callMarkup {
		n := min(len(text), len(tag.open))
		if string(text[:n]) == tag.open[:n] {
			return true
		}
	}
	return false
}

func (s *textShape) blank() bool { return !s.prose && len(s.markup) == 0 }

// strayCall reports whether the whole text is a tool call's markup, and whether that is closed.
func (s *textShape) strayCall() (found, closed bool) {
	text := bytes.TrimSpace(s.markup)
	for _, tag := range callMarkup {
		if bytes.HasPrefix(text, []byte(tag.open)) {
			closed = bytes.HasSuffix(text, []byte(tag.close))
			return closed || !bytes.Contains(text, []byte(tag.close)), closed
		}
	}
	return false, false
}
