package responses_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/responses"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
)

var dialect responses.Dialect

func stream(events ...string) []byte {
	return []byte("data: " + strings.Join(events, "\n\ndata: ") + "\n\n")
}

func last(kind, members string) string {
	return `{"type":"response.` + kind + `","response":{"object":"response"` + members + `}}`
}

func read(streamed bool, body []byte) wiretest.Answer {
	return wiretest.Read(dialect, wiretest.Target(streamed), body)
}

func same(t interface {
	Helper()
	Fatalf(string, ...any)
}, want, got any,
) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func TestEveryFinishValue(t *testing.T) {
	const cut = `,"status":"incomplete","incomplete_details":{"reason":%q}`
	for _, c := range []struct {
		event, members string
		reason         end.Reason
		native         string
		answered       bool
	}{
		{"completed", `,"status":"completed","error":null,"incomplete_details":null,` +
			`"output":[{"type":"message","content":[{"text":"a"}]}]`, end.EndTurn, "completed", true},
		{"incomplete", fmt.Sprintf(cut, "max_output_tokens"), end.MaxTokens, "max_output_tokens", true},
		{"completed", fmt.Sprintf(cut, "max_output_tokens"), end.MaxTokens, "max_output_tokens", true},
		{"incomplete", fmt.Sprintf(cut, "max_messages"), end.MaxTurns, "max_messages", true},
		{"incomplete", fmt.Sprintf(cut, "steered"), end.Paused, "steered", true},
		{"incomplete", fmt.Sprintf(cut, "content_filter"), end.Refusal, "content_filter", true},
		{"incomplete", fmt.Sprintf(cut, "brand_new"), end.Unknown, "brand_new", true},
		{"incomplete", `,"status":"incomplete"`, end.Unknown, "incomplete", true},
		{"cancelled", `,"status":"cancelled"`, end.Provider, "cancelled", true},
		{"completed", `,"status":"queued"`, end.Unknown, "queued", true},
		{"completed", `,"status":"in_progress"`, end.Unknown, "in_progress", true},
		{"completed",
			`,"status":"completed","output":[{"type":"message","content":[{"type":"refusal","refusal":"no"}]}]`,
			end.Refusal, "completed", true},
		{"failed", `,"status":"failed"`, end.Error, "failed", false},
		{"failed", `,"metadata":{"code":"CANARY"},"status":"failed","error":{"code":"rate_limit_exceeded"}`,
			end.RateLimit, "rate_limit_exceeded", false},
	} {
		for _, a := range []wiretest.Answer{
			read(true, stream(last("created", `,"status":"in_progress"`), last(c.event, c.members))),
			read(false, []byte(`{"object":"response"`+c.members+`}`)),
		} {
			if a.Ending.Reason != c.reason || a.Ending.Native != c.native || a.Answered != c.answered {
				t.Errorf("%s: %+v", c.members, a.Outcome)
			}
		}
	}
}

func TestStreamsThatDoNotFinish(t *testing.T) {
	const delta = `{"type":"response.output_text.delta","delta":"a"}`
	for event, want := range map[string]end.Reason{
		delta:    end.Disconnected,
		"[DONE]": end.Unknown,
		`{"type":"error","code":"server_is_overloaded"}`:         end.Overloaded,
		`{"type":"error","error":{"type":"insufficient_quota"}}`: end.UsageLimit,
		`{"error":{"code":"context_length_exceeded"}}`:           end.ContextWindow,
		last("incomplete", `,"status":"completed"`):              end.Unknown,
		`{"type":"response.completed"`:                           end.Error,
	} {
		same(t, want, read(true, stream(delta, event)).Ending.Reason)
	}
	same(t, end.WrongDialect, read(true, stream(`{"choices":[]}`, "[DONE]")).Ending.Code)
	same(t, end.WrongDialect, read(false, []byte(`{"object":"chat.completion","choices":[]}`)).Ending.Code)
}

// gist is an answer's content, whatever its order.
type gist struct {
	Text, Reasoning string
	Calls, States   []string
}

func gistOf(parts []llm.Part) (g gist) {
	for _, p := range parts {
		switch p.Kind {
		case llm.TextPart:
			g.Text += p.Text
		case llm.CallPart:
			g.Calls = append(g.Calls, p.Call.ID+p.Call.Name+string(p.Call.Args))
		default:
			g.Reasoning += p.Text
			if p.State.Data != "" {
				g.States = append(g.States, p.State.Data)
			}
		}
	}
	return g
}

func TestContentComesOnce(t *testing.T) {
	const (
		thought = `{"type":"reasoning","id":"r","summary":[{"text":"a"},{"text":"b"}],"encrypted_content":"E"}`
		message = `{"type":"message","id":"m","content":[{"type":"output_text","text":"hi"}]}`
		first   = `{"type":"function_call","id":"fc","call_id":"1","name":"f","arguments":"{}"}`
		second  = `{"type":"function_call","call_id":"2","name":"f","arguments":"{\"x\":1}"}`
	)
	items := []string{thought, message, first, second}
	var done, zeroed []string
	for _, item := range items {
		done = append(done, `{"item":`+item+`,"type":"response.output_item.done"}`)
		zeroed = append(zeroed, `{"output_index":0,"item":`+item+`,"type":"response.output_item.done"}`)
	}
	deltas := []string{
		`{"type":"response.reasoning_summary_text.delta","item_id":"r","delta":"a"}`,
		`{"type":"response.reasoning_summary_text.delta","item_id":"r","summary_index":1,"delta":"b"}`,
		`{"type":"response.output_text.delta","delta":"hi"}`,
		`{"type":"response.output_item.added","item":{"type":"function_call","call_id":"1","name":"f"}}`,
		`{"type":"response.function_call_arguments.delta","item_id":"1","delta":"{}"}`,
	}
	whole := last("completed", `,"output":[`+strings.Join(items, ",")+`]`)
	renamed := strings.NewReplacer(`"id":"m"`, `"id":"m2"`, `"id":"r"`, `"id":"r2"`).Replace(whole)
	for name, body := range map[string][]byte{
		"only the last event": stream(whole),
		"only done items":     append(stream(done...), stream(last("completed", ""))...),
		"one index for all":   append(stream(zeroed...), stream(whole)...),
		"ids that change":     append(stream(done...), stream(renamed)...),
		"no done items":       append(stream(deltas...), stream(whole)...),
		"everything":          append(append(stream(deltas...), stream(done...)...), stream(whole)...),
	} {
		t.Run(name, func(t *testing.T) {
			a := read(true, body)
			same(t, end.ToolUse, a.Ending.Reason)
			same(t, gist{"hi", "a\n\nb", []string{"1f{}", `2f{"x":1}`}, []string{"r E"}}, gistOf(a.Parts))
		})
	}
}

func TestToolsOfEitherSide(t *testing.T) {
	const search = `{"type":"web_search_call","action":{"type":"search"}},`
	a := read(true,
		stream(last("completed", `,"service_tier":"flex","usage":{"input_tokens":5},"output":[`+search+search+
			`{"type":"web_search_call","action":{"type":"open_page"}},{"type":"custom_tool_call","call_id":"1",`+
			`"name":"exec","input":"ls {"}]`)))
	same(t, end.ToolUse, a.Ending.Reason)
	same(t, llm.Usage{Input: 5, Searches: 2, Tier: "flex", Source: llm.Reported}, a.Usage)
}

func TestCount(t *testing.T) {
	to := wiretest.Target(false)
	to.Op = wire.Count
	a := wiretest.Read(dialect, to, dialect.AppendCount(nil, 7))
	same(t, end.EndTurn, a.Ending.Reason)
	same(t, int64(0), a.Usage.Total())
}

// llama.cpp says "completed" of an answer that it cut off.
func TestAnAnswerAtItsCeilingIsAmended(t *testing.T) {
	const members = `,"status":"completed","usage":{"input_tokens":3,"output_tokens":8}`
	for _, streamed := range []bool{true, false} {
		to, body := wiretest.Target(streamed), []byte(`{"object":"response"`+members+`}`)
		to.Ceiling = 8
		if streamed {
			body = stream(last("completed", members), "[DONE]")
		}
		a := wiretest.Read(dialect, to, body)
		c := &wire.Closing{Ending: a.Ending, Amend: a.Amend}
		amended := dialect.AppendTail(nil, a.Tail, c)
		if !streamed {
			amended = dialect.AppendAmended(nil, body, c)
		}
		if bytes.Contains(amended, []byte(`"status":"completed"`)) ||
			bytes.Contains(amended, []byte("response.completed")) {
			t.Errorf("still whole: %s", amended)
		}
		same(t, end.MaxTokens, a.Ending.Reason)
		same(t, a.Ending, read(streamed, amended).Ending)
	}
}

func TestTail(t *testing.T) {
	a := read(true, stream(last("completed", ""), "[DONE]"))
	same(t, stream(last("completed", "")), dialect.AppendTail(nil, a.Tail, &wire.Closing{Ending: a.Ending}))

	a = read(true, stream(last("created", ""), "[DONE]"))
	tail := dialect.AppendTail(nil, a.Tail, &wire.Closing{Ending: a.Ending})
	same(t, true, bytes.HasPrefix(tail, []byte("event: response.incomplete\n")))
	same(t, end.Unknown, read(true, tail).Ending.Reason)
}

// A recorded is a response as encoding/json reads it.
type recorded struct {
	Status string
	Output []struct {
		Type, Name, Arguments string
		CallID                string `json:"call_id"`
		Encrypted             string `json:"encrypted_content"`
		Content, Summary      []struct{ Text string }
	}
	Usage struct {
		Input   int64 `json:"input_tokens"`
		Output  int64 `json:"output_tokens"`
		Details struct {
			Read  int64 `json:"cached_tokens"`
			Write int64 `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	}
}

func (r recorded) gist() (g gist, states int) {
	for _, item := range r.Output {
		var texts []string
		for _, part := range append(item.Summary, item.Content...) {
			texts = append(texts, part.Text)
		}
		switch item.Type {
		case "message":
			g.Text += strings.Join(texts, "")
		case "function_call":
			g.Calls = append(g.Calls, item.CallID+item.Name+item.Arguments)
		case "reasoning":
			g.Reasoning += strings.Join(texts, "\n\n")
			if item.Encrypted != "" {
				states++
			}
		}
	}
	return g, states
}

func TestCaptures(t *testing.T) {
	for _, c := range testenv.Captures(t) {
		if c.Dialect == llm.Responses && c.Status == 200 {
			t.Run(c.File, func(t *testing.T) { checkCapture(t, c) })
		}
	}
}

func checkCapture(t *testing.T, c testenv.Capture) {
	var event struct{ Response recorded }
	raw := fmt.Appendf(nil, `{"response":%s}`, c.Body)
	for line := range bytes.Lines(c.Body) {
		if data, ok := bytes.CutPrefix(line, []byte("data: {")); ok {
			raw = line[len(line)-len(data)-1:]
		}
	}
	same(t, nil, json.Unmarshal(raw, &event))
	want, states := event.Response.gist()
	reason, u := end.EndTurn, event.Response.Usage
	if event.Response.Status != "completed" {
		reason = end.Unknown
	} else if len(want.Calls) > 0 {
		reason = end.ToolUse
	}
	byByte := wiretest.ReadFrom(dialect, wiretest.Target(c.Stream), iotest.OneByteReader(bytes.NewReader(c.Body)))
	for _, a := range []wiretest.Answer{read(c.Stream, c.Body), byByte} {
		got := gistOf(a.Parts)
		same(t, states, len(got.States))
		got.States = nil
		same(t, want, got)
		same(t, reason, a.Ending.Reason)
		if reason != end.Unknown {
			same(t, []int64{u.Input, u.Details.Read, u.Details.Write, u.Output},
				[]int64{a.Usage.Prompt(), a.Usage.CacheRead, a.Usage.CacheWrite, a.Usage.Output})
		}
	}
}

func TestACutStreamNeverFinishes(t *testing.T) {
	body := bytes.TrimSpace(encode(t, `{"model":"m"}`, sample,
		&wire.Closing{Ending: end.New(end.ToolUse, end.FromProvider)}))
	for n := range body {
		if a := read(true, body[:n]); a.Answered || a.Ending.Finished() {
			t.Fatalf("cut at %d: %+v", n, a.Ending)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(encode(f, `{"model":"m"}`, sample, &wire.Closing{}), true)
	f.Add([]byte(`{"object":"response","status":"completed","usage":{"output_tokens":8},"output":[]}`), false)
	f.Fuzz(func(t *testing.T, body []byte, streamed bool) {
		to := wiretest.Target(streamed)
		to.Ceiling = 8
		a := wiretest.Read(dialect, to, body)
		c := &wire.Closing{Ending: a.Ending, Amend: a.Amend}
		switch {
		case a.Answered && streamed:
			dialect.AppendTail(nil, a.Tail, c)
		case a.Amend:
			same(t, a.Ending.Reason, read(false, dialect.AppendAmended(nil, body, c)).Ending.Reason)
		}
	})
}

func decodeDelta() func() {
	var r wire.Reading
	d := dialect.NewDecoder(wire.Generate, &r)
	f := sse.Frame{Event: []byte("response.output_text.delta"),
		Data: []byte(`{"type":"response.output_text.delta","sequence_number":4,` +
			`"item_id":"msg_0123456789abcdef0123456789abcdef","output_index":0,"content_index":0,"delta":" a\nword",` +
			`"logprobs":[]}`)}
	return func() { r.Frame(d, f) }
}
