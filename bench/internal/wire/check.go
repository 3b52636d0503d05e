package wire

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// shape names the members in which a dialect's answer holds its text, ending and usage.
type shape struct{ text, reason, finished, input, output, terminator string }

var shapes = map[Dialect]shape{
	Chat:      {`"content"`, `"finish_reason"`, `"stop"`, `"prompt_tokens"`, `"completion_tokens"`, `[DONE]`},
	Responses: {`"delta"`, `"status"`, `"completed"`, `"input_tokens"`, `"output_tokens"`, `"response.completed"`},
	Anthropic: {`"text"`, `"stop_reason"`, `"end_turn"`, `"input_tokens"`, `"output_tokens"`, `"message_stop"`},
	Gemini:    {`"text"`, `"finishReason"`, `"STOP"`, `"promptTokenCount"`, `"candidatesTokenCount"`, `"STOP"`},
}

// A Checker compares answers with the one that the mock sent. It searches for members instead of
// parsing, so that the load generator stays faster than what it measures.
type Checker struct {
	shape
	stream                          bool
	wantText, wantInput, wantOutput string
}

// Checker expects a in this dialect.
func (d Dialect) Checker(a Answer, stream bool) Checker {
	return Checker{shapes[d], stream, a.Text(), strconv.Itoa(a.Input), strconv.Itoa(len(a.Tokens))}
}

// Check verifies the text, the ending and the usage. With deep it also parses every event.
func (c Checker) Check(body []byte, deep bool) error {
	text := make([]byte, 0, len(c.wantText))
	for _, token := range c.Tokens(body) {
		var err error
		text, err = jsontext.AppendUnquote(text, token)
		if err != nil {
			return fmt.Errorf("broken text: %w", err)
		}
	}
	if string(text) != c.wantText {
		return fmt.Errorf("wrong text: got %d bytes, sent %d", len(text), len(c.wantText))
	}
	for _, m := range [][2]string{{c.reason, c.finished}, {c.input, c.wantInput}, {c.output, c.wantOutput}} {
		if got := last(body, m[0]); string(got) != m[1] {
			return fmt.Errorf("%s is %q, not %s", m[0], got, m[1])
		}
	}
	if c.stream && !c.terminated(body) {
		return fmt.Errorf("the stream does not end with %s", c.terminator)
	}
	if deep && !c.wellFormed(body) {
		return errors.New("the answer is not well formed")
	}
	return nil
}

// Tokens yields each piece of text, still quoted, with the offset at which it ends.
func (c Checker) Tokens(body []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for at := 0; ; {
			// The opening quote is the commonest byte in JSON, and searching from it is slow.
			i := bytes.Index(body[at:], []byte(c.text[1:]))
			if i < 0 {
				return
			}
			whole := at+i > 0 && body[at+i-1] == '"'
			at += i + len(c.text) - 1
			if v, end := scalar(body, at); whole && len(v) > len(`""`) && v[0] == '"' && !yield(end, v) {
				return
			}
		}
	}
}

func (c Checker) terminated(body []byte) bool {
	final := body[max(0, bytes.LastIndex(body, []byte("\ndata:"))):]
	return bytes.Contains(final, []byte(c.terminator)) &&
		(bytes.HasSuffix(final, []byte("\n\n")) || bytes.HasSuffix(final, []byte("\r\n\r\n")))
}

func (c Checker) wellFormed(body []byte) bool {
	if !c.stream {
		return jsontext.Value(body).IsValid()
	}
	open := false // an event's data has come, and its blank line has not
	for line := range bytes.Lines(body) {
		line = bytes.TrimSpace(line)
		data, isData := bytes.CutPrefix(line, []byte("data:"))
		if isData && (open || !jsontext.Value(data).IsValid() && string(bytes.TrimSpace(data)) != "[DONE]") {
			return false
		}
		open = isData || open && len(line) > 0
	}
	return true
}

// last returns the last value of a member that is not null.
func last(body []byte, name string) []byte {
	for end := len(body); ; {
		end = bytes.LastIndex(body[:end], []byte(name))
		if end < 0 {
			return nil
		}
		if v, _ := scalar(body, end+len(name)); len(v) > 0 {
			return v
		}
	}
}

// scalar returns the string or whole number after the member name that ends at i, and where it ends.
func scalar(body []byte, i int) (value []byte, end int) {
	rest, ok := bytes.CutPrefix(body[i:], []byte(":"))
	rest = bytes.TrimLeft(rest, " ")
	if !ok || len(rest) == 0 {
		return nil, i
	}
	n := len(rest) - len(bytes.TrimLeft(rest, "0123456789"))
	if rest[0] == '"' {
		for n = 1; n < len(rest) && rest[n] != '"'; n++ {
			if rest[n] == '\\' {
				n++
			}
		}
		n = min(n+1, len(rest))
	}
	return rest[:n], len(body) - len(rest) + n
}
