package opencode

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
)

func event1(kind, members string) string {
	return fmt.Sprintf(`{"type":%q,"properties":{"sessionID":"s",%s}}`, kind, members)
}

func event2(kind, members string) string {
	return fmt.Sprintf(`{"type":"session.%s","data":{"sessionID":"s",%s}}`, kind, members)
}

func message1(id, members string) string {
	return event1("message.updated", fmt.Sprintf(`"info":{"id":%q,"role":"assistant","path":{"root":"/"}%s}`, id, members))
}

func part1(members string) string {
	return event1("message.part.updated", `"part":{"messageID":"a",`+members+`}`)
}

func tool1(state string) string {
	return part1(`"id":"p2","type":"tool","callID":"c","tool":"bash","state":{"input":{},` + state + `}`)
}

const tokens = `"cost":0.5,"tokens":{"input":3,"output":2,"reasoning":1,"cache":{"read":4,"write":5}}`

var (
	over1     = event1("session.updated", `"info":{"id":"s","path":"work","metadata":{"finis_turn":"t"}}`)
	enqueued2 = event2("inbox.enqueued", `"inboxID":"u","item":{"type":"user"}`)
	step2     = event2("step.started", `"assistantMessageID":"a"`)
	over2     = event2("execution.succeeded", `"id":""`)

	// turns hold the same turn in each version, among events that are not its own.
	turns = map[int][]string{
		1: {
			event1("message.updated", `"info":{"id":"old","role":"user","summary":{"diffs":[]}}`),
			event1("session.updated", `"info":{"id":"s","metadata":{"finis_turn":"earlier"}}`),
			event1("message.updated", `"info":{"id":"u","role":"user"}`),
			message1("a", ""),
			part1(`"id":"p1","type":"text"`),
			event1("message.part.delta", `"partID":"p1","delta":"Hi"`),
			tool1(`"status":"pending"`), tool1(`"status":"running"`), tool1(`"status":"running"`),
			tool1(`"status":"completed","output":"ok"`), tool1(`"status":"completed","output":"ok"`),
			part1(`"id":"p3","type":"step-finish","reason":"tool-calls",` + tokens),
			message1("a", `,"finish":"tool-calls"`),
			event1("session.idle", `"id":""`),
			message1("b", ""), message1("b", `,"finish":"stop"`), over1,
		},
		2: {
			over2, enqueued2,
			event2("inbox.delivered", `"inboxID":"u"`), step2,
			event2("text.delta", `"delta":"Hi"`),
			`{"type":"session.text.delta","data":{"sessionID":"child","delta":"Aside"}}`,
			event2("tool.input.started", `"id":"c","name":"bash"`),
			event2("tool.called", `"id":"c","input":{}`),
			event2("tool.success", `"id":"c","content":[{"type":"text","text":"ok"}]`),
			event2("step.ended", `"finish":"tool-calls",`+tokens),
			step2, event2("step.ended", `"finish":"stop"`), over2,
		},
	}
)

func play(version int, events ...string) (all []agent.Event) {
	c := &conversation{id: "s"}
	r := map[int]protocol{1: v1{c}, 2: v2{c}}[version].reader(run{id: "t"})
	for _, e := range events {
		all = append(all, r.read([]byte(e)).events...)
	}
	return all
}

func finishedIn(events []agent.Event) bool {
	return slices.ContainsFunc(events, func(e agent.Event) bool {
		ended, ok := e.(agent.Ended)
		return ok && ended.Ending.Reason.Group() == end.Finished
	})
}

// brief writes events in a form to compare.
func brief(events []agent.Event) string {
	var words []string
	for _, e := range events {
		word := strings.TrimPrefix(fmt.Sprintf("%T%v", e, e), "agent.")
		switch e := e.(type) {
		case agent.Usage:
			word = fmt.Sprintf("Usage{%d %d %s}", e.Tokens.Prompt(), e.Tokens.Output, e.Cost)
		case agent.Retry:
			word = "Retry:" + string(e.Cause.Reason)
		case agent.Ended:
			word = string(e.Ending.Reason)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestBothVersionsTellATurnAlike(t *testing.T) {
	const want = "Mark{u} Step{} Text{Hi} ToolCall{c bash {} false} ToolResult{c ok false} " +
		"Usage{12 3 0.5} Step{} end_turn"
	for version, events := range turns {
		if got := brief(play(version, events...)); got != want {
			t.Errorf("version %d: %s", version, got)
		}
	}
}

func TestTroubledTurns(t *testing.T) {
	a, overflow := message1("a", ""), event1("session.error", `"error":{"name":"ContextOverflowError"}`)
	for want, events := range map[string][]string{
		"unknown":           {over1},
		"Step{} unknown":    {a, message1("a", `,"finish":"novel"`), over1},
		"Step{} max_tokens": {a, message1("a", `,"finish":"length"`), over1},
		"Step{} refusal":    {a, message1("a", `,"finish":"stop","error":{"name":"ContentFilterError"}`), over1},
		"Step{} Retry:overloaded provider": {
			a, event1("session.status", `"status":{"type":"retry","message":"Provider is overloaded"}`), over1,
		},
		"Step{} Retry:disconnected end_turn": {
			a, part1(`"type":"step-finish","reason":"unknown"`), message1("b", `,"finish":"stop"`), over1,
		},
		"Step{} Retry:context_window end_turn": {
			a, overflow, message1("b", `,"summary":true,"finish":"stop"`), message1("c", `,"finish":"stop"`), over1,
		},
		"Step{} Retry:context_window unknown": {a, overflow, message1("b", `,"summary":true,"finish":"stop"`), over1},
	} {
		if got := brief(play(1, events...)); got != want {
			t.Errorf("version 1: %s, want %s", got, want)
		}
	}
	for want, events := range map[string][]string{
		"Step{} unknown":    {over2},
		"Step{} paused":     {event2("step.ended", `"finish":"stop","rawFinish":"pause_turn"`), over2},
		"Step{} provider":   {event2("execution.interrupted", `"reason":"inactivity"`)},
		"Step{} max_tokens": {event2("execution.failed", `"error":{"type":"output-limit"}`)},
		"Step{} auth":       {event2("step.failed", `"error":{"type":"provider.auth"}`), over2},
		"Step{} Retry:rate_limit end_turn": {
			event2("retry.scheduled", `"error":{"type":"provider.rate-limit"}`), step2, event2("step.ended", `"finish":"stop"`), over2,
		},
	} {
		if got := brief(play(2, append([]string{enqueued2, step2}, events...)...)); got != want {
			t.Errorf("version 2: %s, want %s", got, want)
		}
	}
}

func TestFailures(t *testing.T) {
	now := time.Unix(2e9, 0)
	for _, c := range []struct {
		failure
		want   end.Reason
		vague  bool
		resets time.Duration
	}{
		{failure{kind: "APIError", status: 401}, end.Auth, false, 0},
		{failure{kind: "provider.rate-limit", status: 429}, end.RateLimit, true, 0},
		{failure{kind: "provider.go-limit", status: 429, header: delayed(7200000)}, end.UsageLimit, false, 2 * time.Hour},
		{failure{kind: "provider.invalid-request", status: 400, body: `{"error":{"message":"prompt is too long"}}`}, end.ContextWindow, false, 0},
		{failure{kind: "provider.invalid-request", status: 400, message: "Your credit balance is too low"}, end.UsageLimit, false, 0},
		{failure{kind: "provider.content-filter", status: 400}, end.Refusal, false, 0},
		{failure{kind: "provider.quota", status: 402, body: `{"error":{"finis":{"reason":"budget"}}}`}, end.Budget, false, 0},
		{failure{kind: "APIError", status: 500, body: `{"error":{"finis":{"reason":"end_turn"}}}`}, end.Error, false, 0},
		{failure{kind: "provider.transport", message: "Unable to connect"}, end.Unreachable, false, 0},
		{failure{kind: "UnknownError", message: `{"type":"overloaded_error"}`}, end.Overloaded, true, 0},
		{failure{kind: "novel"}, end.Error, true, 0},
	} {
		got := c.ended(now)
		if got.Ending.Reason != c.want || got.Vague != c.vague || max(0, got.Ending.ResetsAt.Sub(now)) != c.resets {
			t.Errorf("%+v: %#v", c.failure, got)
		}
	}
}

func TestOnlyAStopIsSuccess(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		version := rapid.IntRange(1, 2).Draw(t, "version")
		others := slices.DeleteFunc(slices.Clone(turns[version]), func(e string) bool { return strings.Contains(e, `"stop"`) })
		if got := play(version, rapid.SliceOf(rapid.SampledFrom(others)).Draw(t, "events")...); finishedIn(got) {
			t.Fatal(brief(got))
		}
	})
}

func FuzzReaders(f *testing.F) {
	for _, events := range turns {
		f.Add(strings.Join(events, "\n"))
	}
	f.Add(enqueued2 + "\n" + event2("execution.failed", `"error":{"status":429,"response":{"body":"{\"finis\":{\"reason\":\"end_turn\"}}"}}`))
	f.Fuzz(func(t *testing.T, stream string) {
		for version := range turns {
			if finishedIn(play(version, strings.Split(stream, "\n")...)) && !strings.Contains(stream, "stop") && !strings.Contains(stream, `\u`) {
				t.Errorf("version %d finished without a stop", version)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, size := range []int{10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			r, event := newV2Reader("s", run{}), []byte(event2("text.delta", `"delta":"`+strings.Repeat("x", size)+`"`))
			r.read([]byte(enqueued2))
			b.SetBytes(int64(len(event)))
			for b.Loop() {
				r.read(event)
			}
		})
	}
}
