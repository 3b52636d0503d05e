package gateway

import (
	"context"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A localCount answers a request for a count of tokens with finis's own
// estimate, where the route speaks another dialect than the caller.
type localCount struct{ in *request }

func newLocalCount(in *request, target *wire.Target) localCount {
	target.Notes.Add(llm.Emulated, "count_tokens")
	return localCount{in}
}

func (l localCount) sentFacts() wire.Facts { return l.in.facts }

func (localCount) relayed() *relay { return nil }

func (localCount) fetch(context.Context) *exchange.Result {
	return &exchange.Result{Outcome: wire.Outcome{Ending: end.New(end.EndTurn, end.FromFinis), Answered: true}}
}

func (localCount) abandon(why end.Ending) wire.Outcome { return wire.Outcome{Ending: why} }

func (localCount) canSay(*wire.Outcome) bool { return true }

func (l localCount) finish(*exchange.Result, *wire.Closing) []byte {
	return l.in.dialect.AppendCount(nil, l.in.facts.InputTokens())
}

func (localCount) release() {}
