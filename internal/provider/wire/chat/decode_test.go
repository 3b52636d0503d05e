package chat_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/chat"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
)

var dialect chat.Dialect

const done = "[DONE]"

func stream(events ...string) []byte {
	return []byte("data: " + strings.Join(events, "\n\ndata: ") + "\n\n")
}

func delta(members string) string { return `{"choices":[{"delta":{` + members + `},"index":0}]}` }

func call(members string) string { return delta(`"tool_calls":[{` + members + `}]`) }

func finish(value string) string {
	return `{"choices":[{"index":0,"delta":{},"finish_reason":"` + value + `"}]}`
}

func read(events ...string) wiretest.Answer {
	return wiretest.Read(dialect, wiretest.Target(true), stream(events...))
}

// show renders parts on one line.
func show(parts []llm.Part) string {
	var all []string
	for _, p := range parts {
		s := p.Text
		switch p.Kind {
		case llm.CallPart:
			s = p.Call.ID + ":" + p.Call.Name + string(p.Call.Args)
		case llm.ReasoningPart:
			s = "(" + s + ")"
		}
		if p.State != nil && p.State.Data != "" {
			s += "#" + p.State.Data
		}
		all = append(all, s)
	}
	return strings.Join(all, " ")
}

func TestFinishValues(t *testing.T) {
	for value, want := range map[string]end.Reason{
		"tool_calls": end.Error, "function_call": end.Error, // they come without a call here
		"stop": end.EndTurn, "length": end.MaxTokens,
		"content_filter": end.Refusal, "model_length": end.ContextWindow, "eos": end.EndTurn, "eos_token": end.EndTurn,
		"stop_sequence": end.StopSequence, "sensitive": end.Refusal, "brand_new": end.Unknown, "": end.Unknown,
		"error": end.Error, "abort": end.Error, "repetition": end.Error, "insufficient_system_resource": end.Overloaded,
	} {
		body := `{"choices":[{"message":{"content":"a"},"finish_reason":"` + value + `"}]}`
		for _, a := range []wiretest.Answer{read(delta(`"content":"a"`), finish(value), done), wiretest.Read(dialect,
			wiretest.Target(false), []byte(body))} {
			aborted := want == end.Error || want == end.Overloaded
			if a.Ending.Reason != want || a.Ending.Native != value || a.Answered == aborted {
				t.Errorf("%q: got %+v, answered %v", value, a.Ending, a.Answered)
			}
		}
	}
}

func TestStreams(t *testing.T) {
	const f, g = `"function":{"name":"f","arguments":"{}"}`, `"function":{"name":"g","arguments":"{}"}`
	text, stop := delta(`"content":"a"`), finish("stop")
	second := `{"choices":[{"delta":{"content":"b"},"index":1}]}`
	for name, c := range map[string]struct {
		events []string
		want   end.Reason
		parts  string
	}{
		"no end":          {[]string{text}, end.Disconnected, "a"},
		"no terminator":   {[]string{text, stop}, end.EndTurn, "a"},
		"no finish":       {[]string{text, done}, end.Unknown, "a"},
		"lone terminator": {[]string{done}, end.Error, ""},
		"another dialect": {[]string{`{"type":"response.created"}`}, end.Error, ""},
		"invalid JSON":    {[]string{text, `{"choices":[`, stop}, end.Error, "a"},
		"error":           {[]string{text, `{"error":{"code":"insufficient_quota"}}`}, end.UsageLimit, "a"},
		"flat error":      {[]string{`{"object":"error","code":429}`}, end.RateLimit, ""},
		"error in a choice": {
			[]string{`{"choices":[{"error":{"code":503},"finish_reason":"error"}]}`}, end.Overloaded, "",
		},
		"null error": {[]string{`{"error":null}`, text, stop}, end.EndTurn, "a"},
		"refusal":    {[]string{delta(`"refusal":"no"`), stop}, end.Refusal, "no"},
		"stated":     {[]string{`{"finis":{"reason":"paused"},` + finish("length")[1:]}, end.Paused, ""},
		"whole message": {
			[]string{`{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}]}`}, end.EndTurn, "a",
		},
		"repeated message": {
			[]string{text, `{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}]}`}, end.EndTurn, "a",
		},

		"second choice open": {[]string{text, second, stop}, end.Disconnected, "a"},
		"second choice cut": {
			[]string{text, second, `{"choices":[{"index":1,"finish_reason":"length"}]}`, stop}, end.MaxTokens, "a",
		},

		"half a call": {
			[]string{call(`"id":"1","function":{"name":"f","arguments":"{\"path\":\"/tm"}`), finish("tool_calls")},
			end.MaxTokens, "",
		},
		"call and cap": {[]string{call(`"id":"1",` + f), finish("length")}, end.MaxTokens, ""},
		"no index":     {[]string{call(`"id":"1",` + f), call(`"id":"2",` + f), stop}, end.ToolUse, "1:f{} 2:f{}"},
		"reused index": {[]string{
			call(`"index":0,"id":"1",` + f), call(`"index":0,"id":"2",` + g), stop,
		}, end.ToolUse, "1:f{} 2:g{}"},
		"no ids": {
			[]string{call(`"index":0,` + f), call(`"index":0,` + f), call(g), stop}, end.ToolUse, ":f{} :f{} :g{}",
		},
		"reused id": {[]string{
			call(`"index":0,"id":"1",` + f), call(`"index":1,"id":"1",` + f), stop,
		}, end.ToolUse, "1:f{} 1:f{}"},
		"object args": {
			[]string{call(`"id":"1","function":{"arguments":{"a":1},"name":"f"}`), stop}, end.ToolUse, `1:f{"a":1}`,
		},
		"legacy call": {
			[]string{delta(`"function_call":{"name":"f"}`), delta(`"function_call":{"arguments":"{}"}`), stop},
			end.ToolUse, ":f{}",
		},
		"freeform call": {
			[]string{call(`"id":"1","custom":{"name":"sh","input":" ls"}`), stop}, end.ToolUse, "1:sh ls",
		},
		"interleaved": {[]string{
			call(`"index":0,"id":"1","function":{"name":"f","arguments":"{"}`), call(`"index":1,"id":"2",` + g),
			call(`"index":0,"id":"1","function":{"name":"f","arguments":"}"}`), stop,
		}, end.ToolUse, "1:f{} 2:g{}"},
		"an id for each fragment": {[]string{
			call(`"index":0,"id":"1","function":{"name":"f","arguments":"{"}`),
			call(`"index":0,"id":"2","function":{"arguments":"}"}`), stop,
		}, end.ToolUse, "1:f{}"},

		"reasoning twice": {
			[]string{delta(`"content":"a","reasoning":"r","reasoning_content":"r"`), stop}, end.EndTurn, "(r) a",
		},
		"thinking parts": {[]string{
			delta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"r"}]},{"type":"text","text":"a"}]`),
			stop,
		}, end.EndTurn, "(r)#as:part a"},
		"signed call": {
			[]string{call(`"id":"1","extra_content":{"google":{"thought_signature":"c2ln"}},` + f), stop}, end.ToolUse,
			"1:f{}#c2ln",
		},
	} {
		if a := read(c.events...); a.Ending.Reason != c.want || show(a.Parts) != c.parts {
			t.Errorf("%s: got %s with %q, want %s with %q", name, a.Ending.Reason, show(a.Parts), c.want, c.parts)
		}
	}
}

func TestUsage(t *testing.T) {
	const thought = `"completion_tokens_details":{"reasoning_tokens":60},"prompt_tokens":100,"total_tokens":165`
	for members, want := range map[string]llm.Usage{
		`"usage":{"completion_tokens":5,` + thought + `}`: {
			Input: 100, Output: 65, Reasoning: 60,
		},
		`"x_groq":{"usage":{"completion_tokens":65,` + thought + `}}`: {
			Input: 100, Output: 65, Reasoning: 60,
		},
		`"service_tier":"flex","usage":{"prompt_tokens":9,"prompt_cache_hit_tokens":4}`: {
			Input: 5, CacheRead: 4, Tier: "flex",
		},
		`"usage":{"prompt_tokens":9,"prompt_tokens_details":{"cached_tokens":4,"cache_write_tokens":2}}`: {
			Input: 3, CacheRead: 4, CacheWrite: 2,
		},
		`"usage":{"server_tool_use":{"web_search_requests":2},"prompt_tokens":9}`: {Input: 9, Searches: 2},
	} {
		want.Source = llm.Reported
		if got := read(finish("stop"), "{"+members+"}", `{"usage":null}`, done).Usage; got != want {
			t.Errorf("%s: got %+v", members, got)
		}
	}
}

func TestUsageOfEachChoiceAddsUp(t *testing.T) {
	const usage = `{"choices":[],"usage":{"completion_tokens":8,"prompt_tokens":9,"total_tokens":17},"timings":{}}`
	got := read(finish("length"), usage, `{"choices":[{"index":1,"finish_reason":"length"}]}`, usage, done).Usage
	if got.Input != 9 || got.Output != 16 {
		t.Errorf("got %+v", got)
	}
}

// plain is an answer or a chunk as encoding/json reads it.
type plain struct {
	Error   any
	Choices []struct {
		Delta, Message plainMessage
		Finish         string `json:"finish_reason"`
	}
	Usage *struct {
		Prompt   int64 `json:"prompt_tokens"`
		Total    int64 `json:"total_tokens"`
		Mistral  int64 `json:"num_cached_tokens"`
		Prompted struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
}

type plainMessage struct {
	Content, Reasoning string
	Thought            string `json:"reasoning_content"`
	Calls              []struct {
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

type summary struct {
	reason                end.Reason
	text, thought, calls  string
	prompt, cached, total int64
}

func plainSummary(t *testing.T, c testenv.Capture) summary {
	docs := []string{string(c.Body)}
	if c.Stream {
		docs = nil
		for line := range strings.Lines(string(c.Body)) {
			if data, ok := strings.CutPrefix(line, "data: {"); ok {
				docs = append(docs, "{"+data)
			}
		}
	}
	reasons := map[string]end.Reason{"stop": end.EndTurn, "length": end.MaxTokens, "tool_calls": end.ToolUse}
	s := summary{reason: end.Unknown}
	for _, doc := range docs {
		var p plain
		if err := json.Unmarshal([]byte(doc), &p); err != nil {
			t.Fatal(err)
		}
		for _, choice := range p.Choices {
			s.reason = cmp.Or(reasons[choice.Finish], s.reason)
			for _, m := range []plainMessage{choice.Delta, choice.Message} {
				s.text += m.Content
				s.thought += cmp.Or(m.Thought, m.Reasoning)
				for _, call := range m.Calls {
					s.calls += call.Function.Name + call.Function.Arguments
				}
			}
		}
		if u := p.Usage; u != nil {
			s.prompt = u.Prompt
			s.cached = u.Prompted.Cached + u.Mistral
			s.total = u.Total
		}
		if p.Error != nil {
			s.reason = end.InvalidRequest
			if strings.Contains(c.File, "tool-use-failed") {
				s.reason = end.Error
			}
		}
	}
	return s
}

func summarize(a wiretest.Answer) summary {
	s := summary{reason: a.Ending.Reason}
	if a.Usage.Source == llm.Reported {
		s.prompt = a.Usage.Prompt()
		s.cached = a.Usage.CacheRead
		s.total = a.Usage.Total()
	}
	for _, p := range a.Parts {
		switch p.Kind {
		case llm.TextPart:
			s.text += p.Text
		case llm.ReasoningPart:
			s.thought += p.Text
		case llm.CallPart:
			s.calls += p.Call.Name + string(p.Call.Args)
		}
	}
	return s
}

func TestCaptures(t *testing.T) {
	captures := slices.DeleteFunc(testenv.Captures(t), func(c testenv.Capture) bool {
		return c.Dialect != llm.Chat || c.Status != 200
	})
	if len(captures) == 0 {
		t.Fatal("no captures")
	}
	for _, c := range captures {
		want := plainSummary(t, c)
		if tagged, found := strings.CutPrefix(want.text, "<think>"); found {
			want.thought, want.text, _ = strings.Cut(tagged, "</think>")
		}
		whole := summarize(wiretest.Read(dialect, wiretest.Target(c.Stream), c.Body))
		slow := summarize(wiretest.ReadFrom(dialect, wiretest.Target(c.Stream),
			iotest.OneByteReader(bytes.NewReader(c.Body))))
		if whole != want || slow != want {
			t.Errorf("%s:\nwhole %+v\n slow %+v\n want %+v", c.File, whole, slow, want)
		}
	}
}

func TestCutStreamIsNeverFinished(t *testing.T) {
	body := stream(delta(`"content":"a"`), call(`"id":"1","function":{"name":"f","arguments":"{}"}`),
		finish("tool_calls"))
	for n := range len(bytes.TrimSpace(body)) {
		a := wiretest.Read(dialect, wiretest.Target(true), body[:n])
		if a.Answered || a.Ending.Finished() || strings.Contains(show(a.Parts), "1:f") {
			t.Fatalf("cut at %d: %+v with %q", n, a.Ending, show(a.Parts))
		}
	}
}

func TestTail(t *testing.T) {
	const usage = `{"choices":[],"usage":{"prompt_tokens":1,"completion_tokens":20}}`
	target := wiretest.Target(true)
	target.Ceiling = 20
	a := wiretest.Read(dialect, target, stream(delta(`"content":"a"`), finish("stop"), usage))
	amended := fmt.Sprintf(`{"finis":%s,%s`, wire.EndingJSON(a.Ending), finish("length")[1:])
	if a.Ending.Reason != end.MaxTokens || !a.Amend {
		t.Fatalf("got %+v", a.Outcome)
	}
	for _, c := range []struct {
		closing wire.Closing
		want    []byte
	}{
		{wire.Closing{}, stream(finish("stop"), done)},
		{wire.Closing{WantsUsage: true}, stream(finish("stop"), usage, done)},
		{wire.Closing{WantsUsage: true, Amend: true, Ending: a.Ending}, stream(amended, usage, done)},
	} {
		for _, tail := range [][]sse.Frame{a.Tail, append(slices.Clip(a.Tail), sse.Frame{Data: []byte(done)})} {
			if got := dialect.AppendTail(nil, tail, &c.closing); !bytes.Equal(got, c.want) {
				t.Errorf("got %s\nwant %s", got, c.want)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(call(`"index":0,"id":"1","function":{"name":"f","arguments":"{"}`), finish("stop"))
	f.Add(delta(`"content":[{"thinking":[{"text":"r"}]}],"reasoning_details":[{"data":"x"}]`),
		`{"usage":{"prompt_tokens":1},"error":{}}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		wiretest.Read(dialect, wiretest.Target(false), []byte(first))
		a := read(first, second)
		if a.Ending.Reason == "" || a.Usage.Total() < 0 {
			t.Fatalf("got %+v", a.Outcome)
		}
		if !a.Answered {
			return
		}
		tail := dialect.AppendTail(nil, a.Tail,
			&wire.Closing{Amend: true, Ending: end.New(end.MaxTokens, end.FromFinis)})
		for frame, err := range sse.Frames(bytes.NewReader(tail)) {
			if err != nil || string(frame.Data) != done && len(frame.Data) > 0 && jsonx.Check(frame.Data) != nil {
				t.Fatalf("the tail is not JSON: %q", tail)
			}
		}
	})
}
