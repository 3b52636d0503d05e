package dialects

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
)

// sameAsUnrepeated checks that taking an event for a repeat of the last changes
// nothing. A leading space on every other event keeps each from matching.
func sameAsUnrepeated(t *testing.T, d llm.Dialect, frames []sse.Frame) {
	t.Helper()
	var alike, unlike []byte
	for i, f := range frames {
		alike = f.Append(alike)
		if i%2 == 1 && bytes.HasPrefix(f.Data, []byte("{")) {
			f.Data = append([]byte(" "), f.Data...)
		}
		unlike = f.Append(unlike)
	}
	got, want := wiretest.Read(Named(d), wiretest.Target(true), alike), wiretest.Read(Named(d), wiretest.Target(true),
		unlike)
	got.Passed = nil
	want.Passed = nil // they differ by the spaces
	got.Tail = make([]sse.Frame, len(got.Tail))
	want.Tail = make([]sse.Frame, len(want.Tail))
	got.Ending.ResetsAt = want.Ending.ResetsAt
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s\n got %+v\nwant %+v", alike, got, want)
	}
}

func TestRecordedStreamsReadTheSameUnrepeated(t *testing.T) {
	for _, c := range testenv.Captures(t) {
		var frames []sse.Frame
		for f := range sse.Frames(bytes.NewReader(c.Body)) {
			frames = append(frames, f.Clone())
		}
		if c.Stream && c.Status == 200 {
			sameAsUnrepeated(t, c.Dialect, frames)
		}
	}
}

// FuzzRepeats reads a stream of one event with a, b, a and b in the place of each ~, between a first and a last.
func FuzzRepeats(f *testing.F) {
	const (
		chatEnd      = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
		anthropicEnd = `{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`
		responsesEnd = `{"type":"response.completed","response":{"status":"completed"}}`
		geminiEnd    = `{"candidates":[{"finishReason":"STOP"}]}`
	)
	for _, seed := range [][3]string{
		{"", `{"choices":[{"index":0,"delta":{"content":"~"}}],"obfuscation":"~"}`, chatEnd},
		{"", `{"choices":[{"delta":{"content":"~","content":"~"}},{"index":0,"delta":{"refusal":"~"}}]}`, chatEnd},
		{"",
			`{"choices":[{"delta":{"reasoning":"~","reasoning_details":[{"text":"~"}]}}],` +
				`"usage":{"completion_tokens":~}}`, chatEnd},
		{
			`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"1","function":{"name":"f"}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"~"}}]}}]}`, chatEnd,
		},
		{"", `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"~"}  }`, anthropicEnd},
		{"", `{"type":"content_block_delta","delta":{"thinking":"~","citation":{}}~}`, anthropicEnd},
		{
			`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"1","name":"f"}}`,
			`{"type":"content_block_delta","index":1,"delta":{"partial_json":"~"}}`, anthropicEnd,
		},
		{"", `{"type":"response.output_text.delta","item_id":"m","delta":"~","sequence_number":~}`, responsesEnd},
		{"", `{"type":"response.reasoning_summary_text.delta","summary_index":~,"delta":"~"}`, responsesEnd},
		{"",
			`{"candidates":[{"content":{"parts":[{"text":"~","thought":true}]}}],` +
				`"usageMetadata":{"candidatesTokenCount":~}}`, geminiEnd},
		{"", `{"candidates":[{"content":{"parts":[{"text":"~","functionCall":{"name":"f"}}]}}]}`, geminiEnd},
	} {
		for _, b := range []string{"12", "", "01", " ", `\n\u00e9`, `"`, "1e2", "9999999999999999999"} {
			f.Add(seed[0], seed[1], seed[2], "1", b)
		}
	}
	f.Fuzz(func(t *testing.T, first, event, last, a, b string) {
		frames := []sse.Frame{{Data: []byte(first)}}
		for _, filling := range []string{a, b, a, b} {
			frames = append(frames, sse.Frame{Data: []byte(strings.ReplaceAll(event, "~", filling))})
		}
		frames = append(frames, sse.Frame{Data: []byte(last)})
		if strings.ContainsAny(fmt.Sprint(first, event, last, a, b), "\r\n") {
			return // it would be other frames
		}
		for _, d := range llm.Dialects() {
			sameAsUnrepeated(t, d, frames)
		}
	})
}
