package client

import (
	"cmp"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A gatewayReport is what a finis gateway says of a call, beside its answer.
// It is zero if no gateway answered.
type gatewayReport struct {
	callID  string
	account *wire.Account
	cost    *money.USD
	notes   llm.Notes
}

func readGatewayReport(got *exchange.Result) gatewayReport {
	late := func(name string) string { return cmp.Or(got.Trailer.Get(name), got.Header.Get(name)) }
	r := gatewayReport{callID: wire.SafeToken([]byte(got.Header.Get(wire.HeaderCallID)))}
	if account, ok := wire.ReadAccount(cmp.Or(late(wire.HeaderAccount), got.Account)); ok {
		r.account = &account
		r.cost = account.Cost
	}
	if r.callID == "" {
		return r
	}
	if cost, err := money.Parse(late(wire.HeaderCost)); err == nil {
		r.cost = &cost
	}
	for note := range strings.SplitSeq(got.Header.Get(wire.HeaderNotes), ", ") {
		if code, param, _ := strings.Cut(note, "="); code != "" {
			r.notes.Add(llm.NoteCode(wire.SafeToken([]byte(code))), wire.SafeToken([]byte(param)))
		}
	}
	return r
}

// correct prefers the gateway's ending and usage to those read from its answer,
// unless that would make a success of what did not arrive as one.
func (r *gatewayReport) correct(o *wire.Outcome) {
	if r.account == nil {
		return
	}
	o.Usage = r.account.Usage
	if o.Ending.Finished() || !r.account.Ending.Finished() {
		o.Ending = r.account.Ending
	}
}

// gaveUp reports whether the gateway has retried this failure already. It
// retries what its providers do, until content has gone out, but not a key's own limits.
func (r *gatewayReport) gaveUp(o *wire.Outcome, hadContent bool) bool {
	switch o.Ending.Code {
	case end.RequestsPerMinute, end.TokensPerMinute, end.TooManyCalls:
		return false
	default:
		return r.callID != "" && o.Fault != nil && !hadContent
	}
}
