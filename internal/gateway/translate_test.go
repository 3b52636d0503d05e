package gateway

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// replay writes the request with which a caller answers the tool call in first.
func replay(a ask, first reply) ask {
	req := &llm.Request{Messages: []llm.Message{llm.Say(llm.User, "go"), {Role: llm.Assistant, Parts: first.seen.Parts}, {Role: llm.User}}}
	for _, p := range first.seen.Parts {
		if p.Call != nil {
			req.Messages[2].Parts = append(req.Messages[2].Parts, llm.Result(p.Call.ID, "done"))
		}
	}
	target := wiretest.Target(a.stream)
	target.Model.Name, target.Ceiling = a.model, 2000
	a.body = string(must(dialects.Named(a.dialect).AppendRequest(nil, req, target)))
	return a
}

// signer signs its tool call, as its dialect does, and keeps the last request.
func signer(d llm.Dialect, signature string, last *sim.Call) *sim.Provider {
	return &sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
		*last = *c
		state := &llm.State{Data: signature}
		thought := llm.Part{Kind: llm.ReasoningPart, Text: "let me think", State: state}
		call := llm.Part{Kind: llm.CallPart, Call: &llm.ToolCall{ID: "call_1", Name: "ping", Args: []byte("{}")}}
		if d == llm.Gemini {
			thought.State, call.State = nil, state
		}
		return sim.Reply{Reason: end.ToolUse, Parts: []llm.Part{thought, llm.Text("Pinging."), call}}
	}}
}

func TestSignaturesGoBackToTheirMakerAndToNoOther(t *testing.T) {
	r := newRig(t)
	var got sim.Call
	for _, provider := range []llm.Dialect{llm.Responses, llm.Anthropic, llm.Gemini} {
		for _, signature := range []string{"c2lnbmVk", strings.Repeat("c2lnbmVk", 200)} {
			maker := fmt.Sprint(provider, len(signature))
			r.route(maker, provider, signer(provider, signature, &got))
			for _, other := range llm.Dialects() {
				r.route(maker+string(other), other, signer(other, "b3RoZXIx", &got))
			}
			for _, a := range everyAsk(maker) {
				first := r.ask(a)
				r.ask(replay(a, first))
				if expectIn(t, string(got.Body), `"`+signature+`"`, "!finisS01"); provider == llm.Anthropic {
					expect(t, a.String()+": first part", got.Messages[1].Parts[0].Text, "let me think")
				}
				for _, other := range llm.Dialects() {
					if a.model = maker + string(other); other == provider && a.dialect == provider {
						continue // unmarked, and under another name: see the next test
					}
					r.ask(replay(a, first))
					expectIn(t, string(got.Body), "!c2lnbmVk", "!finisS01", "Pinging.", "done")
				}
			}
		}
	}
}

func TestSignaturesDoNotCrossProvidersOfOneDialect(t *testing.T) {
	r := newRig(t)
	for _, d := range []llm.Dialect{llm.Responses, llm.Anthropic, llm.Gemini} {
		var first, second sim.Call
		healthy := signer(d, "Zmlyc3Qx", &first).Script
		r.route(string(d), d, &sim.Provider{Script: func(ctx context.Context, c *sim.Call) sim.Reply {
			if len(c.Messages) > 1 {
				return sim.Reply{Reason: end.UsageLimit}
			}
			return healthy(ctx, c)
		}})
		r.route(string(d), d, signer(d, "c2Vjb25k", &second))
		a := ask{dialect: d, model: string(d), stream: true}
		moved := r.ask(replay(a, r.ask(a)))
		expectIn(t, string(second.Body), "!Zmlyc3Qx", "done")
		expectIn(t, fmt.Sprint(moved.record.Notes), string(llm.StateDropped))
		r.ask(replay(a, moved))
		expectIn(t, string(second.Body), "c2Vjb25k")
	}
}

func TestStopSequencesAreEmulatedOnResponses(t *testing.T) {
	r := newRig(t)
	r.route("m", llm.Responses, &sim.Provider{Script: func(context.Context, *sim.Call) sim.Reply {
		return sim.Reply{Reason: end.EndTurn, Parts: []llm.Part{llm.Text("one two three four")}, Usage: llm.Usage{Input: 5, Output: 9}}
	}})
	for _, stream := range []bool{false, true} {
		p := r.ask(ask{dialect: llm.Anthropic, model: "m", stream: stream, extra: `,"stop_sequences":["o th","nothing"]`})
		expect(t, "reason", p.reason, end.StopSequence)
		expect(t, "text", p.text(), "one tw")
		expect(t, "output, as the provider bills it", p.record.Usage.Output, 9)
		expectIn(t, p.body+p.header.Get(wire.HeaderNotes), `"stop_sequence":"o th"`, "emulated=stop")
	}
}

func TestThereIsNoHiddenCap(t *testing.T) {
	r := newRig(t)
	var got sim.Call
	for _, d := range llm.Dialects() {
		r.route(string(d), d, signer(d, "c2ln", &got))
		p := r.ask(ask{dialect: llm.Chat, model: string(d)})
		expect(t, string(d)+": ceiling", got.MaxTokens, map[llm.Dialect]int64{llm.Anthropic: 4000}[d])
		expect(t, string(d)+": note", strings.Contains(fmt.Sprint(p.record.Notes), string(llm.MaxTokensDefaulted)), d == llm.Anthropic)
	}
	r.route("unknown", llm.Anthropic, nil, func(_ *exchange.Provider, e *route.Entry) { e.Model.MaxOutputTokens = 0 })
	expect(t, "param", r.ask(ask{dialect: llm.Responses, model: "unknown"}).record.Ending.Param, "max_output_tokens")
}

func TestALongToolResultCrossesEveryPair(t *testing.T) {
	r := newRig(t)
	var got sim.Call
	text := strings.Repeat("\tif s := \"é\\\"; s != nil {\n", 100)
	for _, provider := range llm.Dialects() {
		r.route(string(provider), provider, signer(provider, "c2ln", &got))
		for _, caller := range llm.Dialects() {
			for _, failed := range []bool{false, true} {
				call, result := llm.Part{Kind: llm.CallPart, Call: &llm.ToolCall{ID: "call.1", Name: "ping", Args: []byte("{}")}}, llm.Result("call.1", text)
				result.Result.IsError = failed
				req := &llm.Request{Messages: []llm.Message{llm.Say(llm.User, "go"), {Role: llm.Assistant, Parts: []llm.Part{call}}, {Role: llm.User, Parts: []llm.Part{result}}}}
				target := wiretest.Target(false)
				target.Model.Name, target.Ceiling = string(provider), 2000
				r.ask(ask{dialect: caller, model: string(provider), body: string(must(dialects.Named(caller).AppendRequest(nil, req, target)))})
				arrived := llm.Message{Parts: got.Messages[2].Parts[0].Result.Parts}.Text()
				expect(t, fmt.Sprint(caller, " to ", provider), strings.TrimPrefix(arrived, "Error: ") == text, true)
			}
		}
	}
}

func TestToolNamesAreFittedAndRestored(t *testing.T) {
	r := newRig(t)
	name := "mcp__" + strings.Repeat("long", 20)
	r.route("m", llm.Chat, &sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
		expect(t, "length sent", len(c.Tools[0].Name), 64)
		return sim.Ending(end.ToolUse, c)
	}})
	p := r.ask(ask{dialect: llm.Anthropic, model: "m", extra: `,"tools":[{"name":"` + name + `","input_schema":{"type":"object"}}]`})
	expect(t, "call", fmt.Sprint(callsOf(p.seen.Parts)), "["+name+"{}]")
}
