package strict

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/finis/finis/llm"
)

// A Conversation is a request, reduced to what the rules of all dialects are about.
type Conversation struct {
	dialect llm.Dialect
	// head is the system prompt and the tools.
	head   []string
	tools  []string
	turns  []turn
	faults []string
}

// A turn is all that one side says before the other does.
type turn struct {
	model  bool
	blocks []block
}

// A block is one part of a turn. Its ID pairs a call with its result.
type block struct {
	Kind                llm.Kind
	ID, Text, Signature string
}

// Answers counts the model's turns so far.
func (c *Conversation) Answers() (n int) {
	for _, t := range c.turns {
		if t.model {
			n++
		}
	}
	return n
}

// Results returns the tool results so far, as text or JSON, in the order of their calls.
func (c *Conversation) Results() (results []string) {
	for i, t := range c.turns[:max(len(c.turns)-1, 0)] {
		for _, call := range t.only(llm.CallPart) {
			for _, result := range c.turns[i+1].only(llm.ResultPart) {
				if result.ID == call.ID {
					results = append(results, result.Text)
				}
			}
		}
	}
	return results
}

func (t turn) only(kind llm.Kind) []block {
	return slices.DeleteFunc(slices.Clone(t.blocks), func(b block) bool { return b.Kind != kind })
}

func (t turn) ids(kind llm.Kind) (ids []string) {
	for _, b := range t.only(kind) {
		ids = append(ids, b.ID)
	}
	return ids
}

func (c *Conversation) add(model bool, b block) {
	if n := len(c.turns); n == 0 || c.turns[n-1].model != model {
		c.turns = append(c.turns, turn{model: model})
	}
	last := &c.turns[len(c.turns)-1]
	last.blocks = append(last.blocks, b)
}

func (c *Conversation) demand(ok bool, rule string, args ...any) {
	if !ok {
		c.faults = append(c.faults, fmt.Sprintf(rule, args...))
	}
}

// decode refuses unknown members, as the providers do.
func (c *Conversation) decode(raw []byte, into any) {
	d := json.NewDecoder(bytes.NewReader(raw))
	d.DisallowUnknownFields()
	err := d.Decode(into)
	c.demand(err == nil, "%v", err)
}

func (c *Conversation) addTool(name string, pattern *regexp.Regexp, definition ...any) {
	c.demand(pattern.MatchString(name), "tool name %q", name)
	c.demand(!slices.Contains(c.tools, name), "two tools are named %q", name)
	c.tools, c.head = append(c.tools, name), append(c.head, name, canonical(definition))
}

func (c *Conversation) within(name string, value *float64, most float64) {
	c.demand(value == nil || *value >= 0 && *value <= most, "%s is out of range", name)
}

// canonical writes JSON with its members in order.
func canonical(v any) string {
	b, _ := json.Marshal(v) // it came from JSON
	return string(b)
}

// signature covers the head, and the turns before the nth.
func (c *Conversation) signature(n int) string {
	h := sha256.New()
	fmt.Fprintf(h, "%s %q", c.dialect, c.head)
	for _, t := range c.turns[:n] {
		fmt.Fprintf(h, "%t %q", t.model, t.blocks)
	}
	return base64.StdEncoding.EncodeToString(h.Sum(nil))
}

// check applies the rules that span turns.
func (c *Conversation) check() {
	c.demand(len(c.turns) > 0 && !c.turns[len(c.turns)-1].model, "the conversation must end on the user")
	var open, used []string
	for i, t := range c.turns {
		if t.model {
			open = t.ids(llm.CallPart)
			used = append(used, open...)
			c.checkSigned(i)
			continue
		}
		results := t.ids(llm.ResultPart)
		c.demand(
			slices.Equal(results, turn{blocks: t.blocks[:len(results)]}.ids(llm.ResultPart)),
			"turn %d: results must come first",
			i,
		)
		if c.dialect != llm.Gemini { // which pairs them by order
			slices.Sort(results)
			slices.Sort(open)
		}
		c.demand(slices.Equal(results, open), "turn %d: results %q for calls %q", i, results, open)
	}
	slices.Sort(used)
	c.demand(c.dialect == llm.Gemini || len(used) == len(slices.Compact(used)), "call ids must be unique")
}

// checkSigned demands back the reasoning that led to calls, and refuses any that was changed.
func (c *Conversation) checkSigned(i int) {
	t, want := c.turns[i], c.signature(i)
	for _, b := range t.blocks {
		c.demand(
			b.Signature == "" || b.Signature == want,
			"turn %d: the signature is another's, or what came before it has changed",
			i,
		)
	}
	calls, first := t.only(llm.CallPart), t.blocks[0]
	switch {
	case len(calls) == 0:
	case c.dialect == llm.Gemini:
		c.demand(calls[0].Signature != "", "turn %d: the first call lacks its thoughtSignature", i)
	case c.dialect == llm.Chat:
		c.demand(
			first.Kind == llm.ReasoningPart && first.Text == thought,
			"turn %d: reasoning_content must come back",
			i,
		)
	default:
		c.demand(
			first.Kind == llm.ReasoningPart && first.Text == thought && first.Signature != "",
			"turn %d must begin with its signed reasoning",
			i,
		)
	}
}

// content is a member that holds text, or a list of parts.
type content[T any] struct {
	text  *string
	parts []T
}

func (c *content[T]) UnmarshalJSON(b []byte) error {
	if b[0] == '[' {
		return json.Unmarshal(b, &c.parts)
	}
	return json.Unmarshal(b, &c.text)
}
