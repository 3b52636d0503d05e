package wire

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/llm"
)

// Preflight checks the request against what t's model is declared to take, and
// sets the ceiling to send. If the caller gave none, none is sent, unless demand is set.
func (f *Facts) Preflight(t *Target, demand bool) *Failure {
	if !t.Op.HasCeiling() {
		return nil
	}
	t.OffersTools = f.Tools
	t.TextTokens = Tokens(f.Size - f.mediaBytes)
	t.Reasons = f.Settings.Reasons()
	if limit := t.Model.MaxStopSequences; limit != nil && f.Stops > *limit {
		return TooManyStops(f.StopParam, f.Stops, *limit)
	}
	most := t.Model.MaxOutputTokens
	t.Ceiling = f.Ceiling
	t.ZeroCeiling = f.ZeroCeiling
	switch {
	case most > 0 && f.Ceiling > most:
		t.Ceiling = most
		t.Notes.Add(llm.MaxTokensClamped, f.CeilingParam)
	case f.Ceiling > 0 || !demand:
	case most > 0:
		t.Ceiling = min(cmp.Or(t.Model.DefaultOutputTokens, most), most)
		t.Notes.Add(llm.MaxTokensDefaulted, f.CeilingParam)
	default:
		return NoCeiling(f.CeilingParam, "the provider demands an output ceiling")
	}
	return nil
}

// TooManyStops refuses a list of stop sequences.
func TooManyStops(param string, have, limit int64) *Failure {
	f := Refuse(end.TooManyStopSequences, param, fmt.Sprintf("the request has %d", have))
	f.Ending.Limit = limit
	f.Ending = f.Ending.Fill()
	return f
}

// NoCeiling refuses a request whose output must be bounded, and is not.
func NoCeiling(param, why string) *Failure {
	return Refuse(end.MissingParameter, param,
		why+", and the model's own is unknown: set "+param+", or the route's max_output_tokens")
}

// Answered reports whether a caller of d can be given o as an answer. If not,
// it gets an error.
func Answered(d Caller, o *Outcome) bool {
	switch group := o.Ending.Reason.Group(); {
	case !o.Answered:
		return false
	case group == end.Failed, group == end.Stopped:
		return d.Says(o.Ending.Reason)
	}
	return true
}

// ClampThinking lowers a thinking budget that the ceiling to send would leave no room after.
// Budget is its value in the body, or nil.
func (t *Target) ClampThinking(p *jsonx.Patch, budget []byte, param string) {
	if budget != nil && jsonx.Read(budget).Int() >= t.Ceiling {
		p.Replace(budget, strconv.AppendInt(nil, t.Ceiling-t.Ceiling/4, 10))
		t.Notes.Add(llm.Clamped, param)
	}
}
