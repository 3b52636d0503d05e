package chat

import (
	"bytes"

	"github.com/finis/finis/internal/provider/wire"
)

// Servers give unsigned reasoning in four forms, and each wants it back in the form that it gave. The usual one is
// the field reasoning_content. For the others, one of these labels takes the place of a signature.
const (
	asReasoning = "as:reasoning" // the field of that name: Ollama, vLLM, Groq, OpenRouter
	asPart      = "as:part"      // a part of the content: Mistral
	asTags      = "as:tags"      // inside the text: MiniMax, and any server without a reasoning parser
)

func isLabel(state string) bool { return state == asReasoning || state == asPart || state == asTags }

// noReasoning stands for the reasoning before a tool call that had none. Kimi takes an empty string for a missing one.
const noReasoning = " "

const (
	openTag  = "<think>"
	closeTag = "</think>"
)

// A tagSplitter parts the reasoning in tags at the very start of a text from the answer that follows.
type tagSplitter struct {
	place tagPlace
	// held is text that may turn out to be part of a tag.
	held []byte
}

type tagPlace uint8

const (
	atStart tagPlace = iota
	insideTags
	afterTags // blank lines may still follow
	inAnswer
)

const whiteSpace = " \t\r\n"

// add reports a piece of text as reasoning or as text.
func (s *tagSplitter) add(delta []byte, to *wire.Reading) {
	if s.place == atStart {
		delta = s.open(delta)
	}
	if s.place == insideTags {
		delta = s.reason(delta, to)
	}
	if s.place == afterTags {
		delta = bytes.TrimLeft(delta, whiteSpace)
		if len(delta) > 0 {
			s.place = inAnswer
		}
	}
	to.Text(delta)
}

// open returns the text that is known not to be the opening tag.
func (s *tagSplitter) open(delta []byte) []byte {
	text := s.take(delta)
	visible := bytes.TrimLeft(text, whiteSpace)
	switch {
	case bytes.HasPrefix(visible, []byte(openTag)):
		s.place = insideTags
		return visible[len(openTag):]
	case len(visible) == 0:
		return text
	case bytes.HasPrefix([]byte(openTag), visible):
		s.held = append(s.held, text...)
		return nil
	}
	s.place = inAnswer
	return text
}

// reason reports reasoning, and returns any text after the closing tag.
func (s *tagSplitter) reason(delta []byte, to *wire.Reading) []byte {
	text := s.take(delta)
	if reasoning, rest, closed := bytes.Cut(text, []byte(closeTag)); closed {
		to.Reasoning(reasoning)
		to.Label(asTags)
		s.place = afterTags
		return rest
	}
	if at := bytes.LastIndexByte(text, '<'); at >= 0 && bytes.HasPrefix([]byte(closeTag), text[at:]) {
		s.held = append(s.held, text[at:]...)
		text = text[:at]
	}
	to.Reasoning(text)
	return nil
}

// take returns what was held, followed by delta.
func (s *tagSplitter) take(delta []byte) []byte {
	if len(s.held) == 0 {
		return delta
	}
	text := s.held
	s.held = nil
	return append(text, delta...)
}

// flush reports what is held, when a tool call or the end shows that it was no tag.
func (s *tagSplitter) flush(to *wire.Reading) {
	text := s.take(nil)
	if s.place == insideTags {
		to.Reasoning(text)
	} else if len(text) > 0 {
		s.place = inAnswer
		to.Text(text)
	}
}
