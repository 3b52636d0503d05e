package wire

import (
	"cmp"
	"errors"
	"math/bits"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/llm"
)

// weighFinish checks the provider's finish value against the rest of the evidence. Many servers say "stop" whatever
// happened, so a claim of success stands only if nothing below contradicts it.
func (r *Reading) weighFinish(c *Circumstances) Outcome {
	t := c.Target
	window := cmp.Or(t.Model.ContextWindow, c.Window)
	claimsSuccess := r.finish == end.EndTurn || r.finish == end.ToolUse
	switch {
	case t.Op != Generate, !claimsSuccess && r.finish != end.MaxTokens:
		return r.believe(r.finish)
	case r.inputWasTruncated(t, window):
		// The model answered another question than the one that was asked.
		return r.overrule(end.ContextWindow, "").asError()
	case claimsSuccess && r.refused:
		return r.believe(end.Refusal)
	case r.filledWindow(t, window):
		return r.overrule(end.ContextWindow, "")
	case !claimsSuccess:
		return r.believe(end.MaxTokens)
	case r.reachedCeiling(t):
		return r.overrule(end.MaxTokens, "")
	case len(r.calls) > 0:
		return r.weighCalls()
	}
	return r.weighText(t)
}

// weighCalls judges a claim of success that comes with tool calls.
func (r *Reading) weighCalls() Outcome {
	switch err := r.checkCalls(); {
	case errors.Is(err, jsonx.ErrTruncated):
		return r.overrule(end.MaxTokens, "")
	case err != nil:
		return r.overrule(end.Error, end.MalformedToolCall)
	}
	return r.believe(end.ToolUse)
}

// weighText judges a claim of success that comes with no tool call.
func (r *Reading) weighText(t *Target) Outcome {
	strayCall, closed := r.text.strayCall()
	strayCall = strayCall && t.OffersTools
	switch {
	case r.choices.finished > 1 && r.hasOther:
		// Only the first choice is read in full, and the calls or the text are in another.
		return r.believe(r.finish)
	case r.finish == end.ToolUse, strayCall && !closed:
		return r.overrule(end.Error, end.MalformedToolCall).asError()
	case strayCall:
		// Some callers parse such markup themselves, so it may pass through.
		return r.overrule(end.Error, end.MalformedToolCall)
	case !r.text.blank(), r.hasOther, r.choseSilence():
		return r.believe(end.EndTurn)
	case r.signed, r.Usage.Output > 0 && !r.HasContent():
		// The model's own maker sends such answers, and its agents know what to do with one, so it may pass through.
		return r.overrule(end.Error, end.EmptyAnswer)
	}
	return r.overrule(end.Error, end.EmptyAnswer).asError()
}

func (r *Reading) believe(reason end.Reason) Outcome {
	e := end.Ending{Reason: reason, Source: end.FromProvider, Native: r.native}
	return Outcome{Ending: e.Fill(), Answered: true}
}

func (r *Reading) overrule(reason end.Reason, code end.Code) Outcome {
	e := end.Ending{Reason: reason, Code: code, Source: end.FromFinis, Native: r.native, Inferred: true}
	outOfTokens := reason == end.MaxTokens || reason == end.ContextWindow
	return Outcome{Ending: e.Fill(), Answered: true, Amend: outOfTokens && r.finish.Group() == end.Finished}
}

// asError keeps from the caller an answer that would pass for a good one.
func (o Outcome) asError() Outcome {
	o.Answered = false
	o.Amend = false
	return o
}

// countsOneRun reports whether the usage can be compared with the limits of one run of the model.
func (r *Reading) countsOneRun() bool { return r.Usage.Source == llm.Reported && !r.Summed }

// reachedCeiling wants an exact match: a count above the ceiling shows that the ceiling did not apply. Some servers
// hold only the visible output to it.
func (r *Reading) reachedCeiling(t *Target) bool {
	visible := r.Usage.Output - r.Usage.Reasoning
	return r.countsOneRun() && t.Ceiling > 0 && (r.Usage.Output == t.Ceiling || visible == t.Ceiling)
}

// filledWindow allows for servers that do or do not count the last token.
func (r *Reading) filledWindow(t *Target, window int64) bool {
	return r.countsOneRun() && window > 0 && near(r.Usage.Total(), window, 1) && !r.reachedCeiling(t)
}

// inputWasTruncated recognises a server that cut the prompt to fit its window without a word, as Ollama does. The
// request's size is only an estimate, so the count must also look like a cut: the window or half of it, or far too
// few tokens for any tokenizer.
func (r *Reading) inputWasTruncated(t *Target, window int64) bool {
	const (
		keptTokens     = 8       // a server keeps the first few tokens beside the half
		farTooFew      = 5       // times fewer than the estimate: twenty bytes a token
		smallestWindow = 2048    // of those that servers have by default
		largestWindow  = 1 << 17 // makers' larger models drop old context only when asked to
	)
	read := r.Usage.Prompt()
	if !r.countsOneRun() || read >= t.TextTokens || window > largestWindow {
		return false
	}
	if window == 0 {
		powerOfTwo := int64(1) << bits.Len64(uint64(read)) / 2
		return read >= smallestWindow && near(read, powerOfTwo, keptTokens) && read*farTooFew < t.TextTokens
	}
	if t.TextTokens <= window || read > window || read < window/8 {
		return false
	}
	return near(read, window, 1) || near(read, window/2, keptTokens) || read*farTooFew < t.TextTokens
}

// choseSilence tells a model that had nothing to add from an answer that was lost. The former is counted, did not
// reason, and took only the few tokens that end a turn.
func (r *Reading) choseSilence() bool {
	const fewTokens = 16
	reasoned := r.reasoningBytes > 0 || r.Usage.Reasoning > 0 || r.Thinks || r.signed
	if reasoned || r.Usage.Source == llm.Absent {
		return false
	}
	return r.MayBeEmpty || r.Usage.Output > 0 && r.Usage.Output <= fewTokens
}

func near(a, b, tolerance int64) bool { return a >= b-tolerance && a <= b+tolerance }
