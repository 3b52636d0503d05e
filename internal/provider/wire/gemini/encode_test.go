package gemini

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

var (
	head     = wire.Head{ID: "a1", Model: "m"}
	someText = rapid.OneOf(rapid.StringN(1, 12, -1), rapid.SampledFrom([]string{"a\u2028b\u2029", "\r\n\r\n", "—"}))
	// wholeStream is what the JavaScript SDK can read: its "." stops at four kinds of line end.
	wholeStream = regexp.MustCompile(`^(\s*data: [^\r\n\x{2028}\x{2029}]*\r\n\r\n)*$`)
)

func encode(parts []llm.Part, c *wire.Closing) []byte {
	e := replier{thoughts: true}.NewEncoder(head)
	out := e.Start(nil, c.Usage)
	for _, p := range parts {
		out = (Dialect{}).AppendKeepAlive(out, true)
		switch p.Kind {
		case llm.CallPart:
			out = e.Call(out, p.Call, signatureOf(&p))
		case llm.ReasoningPart:
			out = e.State(e.Reasoning(out, []byte(p.Text)), signatureOf(&p))
		default:
			out = e.Text(out, []byte(p.Text))
		}
	}
	return e.Close(out, c)
}

func TestAnswersRoundTrip(t *testing.T) {
	part := rapid.Custom(func(t *rapid.T) llm.Part {
		state := &llm.State{Data: rapid.StringMatching(`([a-z]{4})?`).Draw(t, "state")}
		return rapid.SampledFrom([]llm.Part{
			llm.Text(someText.Draw(t, "text")),
			{Kind: llm.ReasoningPart, Text: someText.Draw(t, "thought"), State: state},
			{Kind: llm.CallPart, Call: &llm.ToolCall{ID: "c", Name: "f", Args: []byte(`{"a":1}`)}, State: state},
		}).Draw(t, "part")
	})
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(part, 0, 6).Draw(t, "parts")
		for i := range parts {
			if call := parts[i].Call; call != nil {
				call.ID += strconv.Itoa(i) // a call that repeats another's id is the same call
			}
		}
		n := func(label string) int64 { return rapid.Int64Range(0, 1000).Draw(t, label) }
		u := llm.Usage{Input: n("input"), CacheRead: n("cached"), Reasoning: n("reasoning"), Source: llm.Reported}
		u.Output = u.Reasoning + 1 + n("output") // text that took no tokens would be estimated
		c := &wire.Closing{Ending: end.Ending{Reason: end.EndTurn, Native: "STOP"}, Usage: u}
		want := digestOf(wiretest.Answer{Outcome: wire.Outcome{Ending: c.Ending, Usage: u}, Parts: parts})
		stream := encode(parts, c)
		equal(t, wholeStream.Match(stream), true)
		for _, a := range []wiretest.Answer{
			read(true, stream), read(false, replier{true}.AppendAnswer(nil, head, parts, c)),
		} {
			equal(t, digestOf(a), want)
			equal(t, a.Usage, u)
		}
	})
}

func TestOnlyAFinishedEndingSaysStop(t *testing.T) {
	for _, reason := range end.Reasons() {
		if !(Dialect{}).Says(reason) {
			continue
		}
		c := &wire.Closing{Ending: end.Ending{Reason: reason, Native: "STOP"}.Fill()}
		stream := encode([]llm.Part{llm.Text("hi")}, c)
		equal(t, bytes.Contains(stream, []byte(`"finishReason":"STOP"`)), c.Ending.Finished())
		if !c.Ending.Finished() {
			equal(t, read(true, stream).Ending.Reason, reason)
		}
	}
	silent := encode(nil, &wire.Closing{Ending: end.New(end.Unknown, end.FromProvider)})
	equal(t, bytes.Contains(silent, []byte("finishReason")), false)
}

func TestEncoderEdges(t *testing.T) {
	e := replier{}.NewEncoder(head)
	equal(t, len(e.Reasoning(nil, []byte("unasked"))), 0)
	equal(t, wholeStream.Match(e.Call(nil, &llm.ToolCall{Name: "f", Args: []byte("{\r\n\r\n\"a\":\"\u2028\"}")}, "")),
		true)
}

func TestTail(t *testing.T) {
	last := `{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":1,"candidatesTokenCount":8}}`
	target := wiretest.Target(true)
	target.Ceiling = 8
	a := wiretest.Read(Dialect{}, target, events(response(`{"text":"a"}`, ""), last, "[DONE]"))
	equal(t, string(Dialect{}.AppendTail(nil, a.Tail, &wire.Closing{})), string(events(last)))

	amended := Dialect{}.AppendTail(nil, a.Tail, &wire.Closing{Ending: a.Ending, Amend: a.Amend})
	equal(t, bytes.Contains(amended, []byte(`"finishReason":"MAX_TOKENS"`)), true)
	equal(t, read(true, amended).Ending, a.Ending)
}

func TestErrors(t *testing.T) {
	for _, reason := range end.Failed.Reasons() {
		f := &wire.Failure{Ending: end.New(reason, end.FromProvider)}
		event := Dialect{}.AppendErrorEvent(nil, f)
		var body struct{ Error struct{ Code int } }
		equal(t, json.Unmarshal(event, &body), nil)
		equal(t, body.Error.Code, Dialect{}.Status(f))
		equal(t, bytes.HasSuffix(event, []byte("}\n")), true)
		equal(t, read(true, append(events(response(`{"text":"a"}`, "")), event...)).Ending, f.Ending)
	}
}

func TestQuotaIsToldFromRateLimit(t *testing.T) {
	for reason, want := range map[end.Reason][]bool{end.UsageLimit: {true, false}, end.RateLimit: {false, true}} {
		body := string(Dialect{}.AppendError(nil,
			&wire.Failure{Status: 429, Ending: end.Ending{Reason: reason, RetryAfterMS: 1500}.Fill()}))
		equal(t, []bool{strings.Contains(body, "PerDay"), strings.Contains(body, `"retryDelay":"1.5s"`)}, want)
	}
}

func TestModels(t *testing.T) {
	equal(t, string(Dialect{}.AppendModels(nil, []llm.Model{{Name: "a/b", ContextWindow: 9}})),
		`{"models":[{"name":"models/a/b","displayName":"a/b","inputTokenLimit":9,`+
			`"supportedGenerationMethods":["generateContent","countTokens"]}]}`)
}
