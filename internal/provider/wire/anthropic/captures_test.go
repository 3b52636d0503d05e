package anthropic

import (
	"bytes"
	"encoding/json"
	"testing"
	"testing/iotest"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
)

// These types read an answer with encoding/json alone, as a second opinion.
type (
	plainUsage struct {
		Type       string
		Input      int64 `json:"input_tokens"`
		Output     int64 `json:"output_tokens"`
		Read       int64 `json:"cache_read_input_tokens"`
		Write      int64 `json:"cache_creation_input_tokens"`
		Iterations []plainUsage
	}
	plainBlock struct {
		Type, Text, Thinking, Signature, Data, ID, Name string
		Input                                           json.RawMessage
		Partial                                         string `json:"partial_json"`
		StopReason                                      string `json:"stop_reason"`
	}
	plainMessage struct {
		Content    []plainBlock
		StopReason string `json:"stop_reason"`
		Usage      plainUsage
	}
)

func accumulate(t *testing.T, body []byte) (m plainMessage) {
	for line := range bytes.Lines(body) {
		data, ok := bytes.CutPrefix(line, []byte("data:"))
		if !ok {
			continue
		}
		e := struct {
			Type    string
			Index   int
			Message *plainMessage
			Usage   *plainUsage
			Block   plainBlock `json:"content_block"`
			Delta   plainBlock
		}{Message: &m, Usage: &m.Usage}
		if err := json.Unmarshal(data, &e); err != nil {
			t.Fatal(err)
		}
		switch e.Type {
		case "content_block_start":
			m.Content = append(m.Content, e.Block)
		case "content_block_delta":
			b := &m.Content[e.Index]
			b.Text += e.Delta.Text
			b.Thinking += e.Delta.Thinking
			b.Signature += e.Delta.Signature
			b.Partial += e.Delta.Partial
			if b.Partial != "" {
				b.Input = []byte(b.Partial)
			}
		case "message_delta":
			m.StopReason = e.Delta.StopReason
		}
	}
	return m
}

type content struct {
	Text, Reasoning string
	States          []string
	Calls           [][3]any
}

func (m plainMessage) content(t *testing.T) (c content) {
	for _, b := range m.Content {
		c.Text += b.Text
		c.Reasoning += b.Thinking
		switch b.Type {
		case "thinking":
			c.States = append(c.States, b.Signature)
		case "redacted_thinking":
			c.States = append(c.States, redactedMark+b.Data)
		case "tool_use":
			c.Calls = append(c.Calls, [3]any{b.ID, b.Name, decodeJSON[any](t, b.Input)})
		}
	}
	return c
}

func contentOf(t *testing.T, parts []llm.Part) (c content) {
	for _, p := range parts {
		switch p.Kind {
		case llm.ReasoningPart:
			c.Reasoning += p.Text
			c.States = append(c.States, p.State.Data)
		case llm.CallPart:
			c.Calls = append(c.Calls, [3]any{p.Call.ID, p.Call.Name, decodeJSON[any](t, p.Call.Args)})
		default:
			c.Text += p.Text
		}
	}
	return c
}

func (u plainUsage) billed() (sum [4]int64) {
	if len(u.Iterations) == 0 {
		u.Iterations = []plainUsage{u}
	}
	for _, it := range u.Iterations {
		sum = [4]int64{sum[0] + it.Input, sum[1] + it.Read, sum[2] + it.Write, sum[3] + it.Output}
	}
	return sum
}

func TestCaptures(t *testing.T) {
	seen := 0
	for _, c := range testenv.Captures(t) {
		if c.Dialect != llm.Anthropic {
			continue
		}
		seen++
		t.Run(c.File, func(t *testing.T) {
			if c.Status != 200 {
				fault := wire.ParseFault(c.Body)
				same(t, fault.Ending(c.Status, nil, time.Now()).Reason, end.InvalidRequest)
				return
			}
			var want plainMessage
			if c.Stream {
				want = accumulate(t, c.Body)
			} else {
				want = decodeJSON[plainMessage](t, c.Body)
			}
			byByte := wiretest.ReadFrom(Dialect{}, wiretest.Target(c.Stream),
				iotest.OneByteReader(bytes.NewReader(c.Body)))
			for _, got := range []wiretest.Answer{read(c.Stream, c.Body), byByte} {
				u := got.Usage
				same(t, string(got.Ending.Reason), want.StopReason)
				same(t, [4]int64{u.Input, u.CacheRead, u.CacheWrite, u.Output}, want.Usage.billed())
				same(t, u.Source, llm.Reported)
				same(t, contentOf(t, got.Parts), want.content(t))
			}
		})
	}
	if seen == 0 {
		t.Fatal("no captures of this dialect")
	}
}
