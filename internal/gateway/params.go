package gateway

import (
	"cmp"

	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/wire"
)

// A route's params can ask for what costs more, such as a tier or searches. So a
// body that has gained them is scanned again, and the hold rests on those facts.

// withParams returns the request as it would be if the caller had sent the route's defaults too.
// Only a request that passes through is in their dialect, so any other gains just the ceiling.
func (r *request) withParams(params route.Params, passes bool) (wire.Inbound, wire.Facts, *wire.Failure) {
	inbound := r.inbound
	facts := r.facts
	if r.endpoint.Op.Free || facts.ContentType != "" {
		return inbound, facts, nil
	}
	if passes && params.JSON != nil {
		if failure := r.memory.add(attemptPart, facts.Size); failure != nil {
			return nil, facts, failure
		}
		patch := params.Patch(r.json())
		filled := *r
		if failure := filled.scanJSON(patch.Append(nil)); failure != nil {
			return nil, facts, failure
		}
		inbound = filled.inbound
		facts = filled.facts
	}
	if !facts.ZeroCeiling {
		facts.Ceiling = cmp.Or(facts.Ceiling, params.Ceiling)
	}
	return inbound, facts, nil
}

// addParams adds the route's defaults to the translated request.
func (t *translation) addParams(params route.Params) error {
	if params.JSON == nil {
		return nil
	}
	if failure := t.in.memory.add(attemptPart, int64(len(t.written.B))); failure != nil {
		return failure
	}
	patch := params.Patch(t.written.B)
	body := patch.Append(nil)
	t.request.Body = [][]byte{body}
	t.facts.Size += int64(len(params.JSON))

	scanner, ok := t.upstream.Wire.(wire.Caller)
	if !ok { // a dialect that only providers speak
		return nil
	}
	target := t.request.Target
	scanned, err := scanner.Scan(wire.Endpoint{Op: target.Op, Model: target.Model.Name}, body)
	if err != nil {
		return err
	}
	sent := scanned.Facts()
	t.facts.Tier = sent.Tier
	t.facts.Searches = sent.Searches
	t.facts.Container = sent.Container
	t.facts.Tools = t.facts.Tools || sent.Tools
	t.facts.Region = sent.Region
	t.facts.ToolLoop = sent.ToolLoop
	t.facts.ToolLoop.Uncapped = sent.ToolLoop.Runs() // only a body that passes through has its tools capped
	t.facts.BuiltInTools += sent.BuiltInTools
	t.facts.HasHiddenInput = t.facts.HasHiddenInput || sent.HasHiddenInput
	t.facts.AudioOutput = t.facts.AudioOutput || sent.AudioOutput
	t.facts.LongCache = t.facts.LongCache || sent.LongCache
	return nil
}
