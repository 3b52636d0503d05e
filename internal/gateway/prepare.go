package gateway

import (
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/operation"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// prepare returns an attempt that is ready to send, or says why the route cannot serve the request.
// Owners is nil unless another provider of the model speaks the route's dialect.
// Limits is nil unless a budget allows less than the request asks for.
func prepare(
	in *request, out *output, r *route.Route, owners *route.Owners, limits *grant,
) (*attempt, *wire.Failure) {
	op := in.endpoint.Op
	a := &attempt{route: r}
	a.target = wire.Target{
		Provider: r.Provider,
		Model:    &r.Model,
		Op:       op,
		Stream:   in.facts.Stream,
		Choices:  in.facts.Choices,
	}
	passes := passesThrough(op, in.dialect.Name(), r.Upstream.Dialect)
	if in.facts.ZeroCeiling && !passes {
		return nil, wire.Unsupported(in.facts.CeilingParam, "this route cannot be asked for no output")
	}
	inbound, facts, failure := in.withParams(r.Params, passes)
	if failure != nil {
		return nil, failure
	}
	// A budget rests on the route's ceiling, so the provider must hear of one that is not its own.
	budgeted := in.key.Budgeted() && !op.Free
	a.target.Budgeted = budgeted
	needsCeiling := r.Upstream.Wire.Limits().NeedsCeiling || budgeted && r.OwnCeiling
	if failure := facts.Preflight(&a.target, needsCeiling && !in.facts.ZeroCeiling); failure != nil {
		return nil, failure
	}
	if limits != nil {
		a.limitTo(limits, facts.Demand(&a.target).Asked, facts.CeilingParam)
	}

	var err error
	switch {
	case passes:
		a.answerer, err = newPassThrough(in, inbound, facts, out, r.Upstream, &a.target, owners)
	case op == wire.Generate:
		a.answerer, err = newTranslation(in, out, r, &a.target)
	case op == wire.Count:
		a.answerer = newLocalCount(in, &a.target)
	case op == operation.Embeddings && r.Upstream.Dialect == llm.Gemini:
		a.answerer, err = newGeminiEmbedding(in, out, r, &a.target)
	default:
		err = wire.Unsupported("model",
			"this endpoint is not translated, and the route speaks "+string(r.Upstream.Dialect))
	}
	if err != nil {
		return nil, asFailure(err)
	}

	a.facts = a.answerer.sentFacts()
	if sent := a.answerer.relayed(); sent != nil && sent.written != nil {
		a.facts.AddedBytes = max(int64(len(sent.written.B))-a.facts.Size, 0)
	}
	a.demand = a.facts.Demand(&a.target)
	if budgeted {
		if failure := checkBounded(a, in); failure != nil {
			a.answerer.release()
			return nil, failure
		}
	}
	return a, nil
}

// limitTo makes the attempt's target keep to a grant.
func (a *attempt) limitTo(g *grant, asked wire.Allowed, ceilingParam string) {
	if g.capsTools {
		a.target.ToolUses = g.allowed.ToolUses
	}
	if g.allowed.Ceiling >= asked.Ceiling {
		return
	}
	a.target.Ceiling = g.allowed.Ceiling
	a.target.Notes.Add(llm.CeilingLowered, ceilingParam)
	a.ifCut = end.Ending{
		Reason: end.Budget, Source: end.FromFinis, Code: end.BudgetSpent, Param: ceilingParam, Limit: g.allowed.Ceiling,
	}
	if g.forOthers {
		a.ifCut.Code = end.BudgetHeld
	}
}

// passesThrough reports whether the provider takes the caller's own form of an operation.
func passesThrough(op wire.Operation, caller, provider llm.Dialect) bool {
	if op.Codec != nil && caller == llm.Chat {
		return isOpenAI(provider)
	}
	return caller == provider
}

func isOpenAI(d llm.Dialect) bool { return d == llm.Chat || d == llm.Responses }

// checkBounded refuses what a budget could not bound.
func checkBounded(a *attempt, in *request) *wire.Failure {
	price, facts := a.price(), &in.facts
	switch {
	case price == nil:
		return wire.Refuse(end.UnpricedModel, "model", "give the route "+a.route.String()+" a price")
	case price.Output == 0:
		return nil
	case facts.ZeroCeiling && in.dialect.Name() == llm.Chat:
		return wire.Unsupported(facts.CeilingParam,
			"some servers take 0 for no limit, so a key with a budget needs a ceiling above it")
	case a.target.Op.HasCeiling() && a.demand.Asked.Ceiling == 0 && !facts.ZeroCeiling:
		return wire.NoCeiling(facts.CeilingParam, "a key with a budget needs an output ceiling")
	}
	return nil
}
