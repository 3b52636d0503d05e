package gateway

import (
	"errors"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// settle commits the record and tells the observers, once. If the ledger changes
// the ending, it returns the failure that the caller must get in place of e.
func (c *call) settle(e end.Ending) (instead *wire.Failure) {
	if c.settled.Swap(true) {
		return nil
	}
	r := &c.record
	r.Ending = c.finalEnding(e, nil)
	r.DurationMS = time.Since(r.StartedAt).Milliseconds()
	r.Usage, r.Cost = total(r.Attempts)
	if err := c.held.Settle(); err != nil {
		instead = c.settleFailed(err)
	}
	c.storing.Wait() // that write has run beside the settlement
	for _, o := range c.opts.Observers {
		o.Ended(r)
	}
	if !r.Ending.Finished() {
		c.logUnfinished()
	}
	return instead
}

// settleFailed makes the record say what the caller will get, after the ledger's error.
func (c *call) settleFailed(err error) (instead *wire.Failure) {
	r := &c.record
	final := c.finalEnding(r.Ending, err)
	if final != r.Ending {
		instead = &wire.Failure{Ending: final}
	}
	if errors.Is(err, ledger.ErrTakenOver) {
		r.Ending = final
		return instead
	}
	c.opts.Log.Error("cannot settle a call yet", "call", r.ID, "error", err)
	c.held.OverrideEnding(final)
	return instead
}

// finalEnding is the one place where the ending of a call's last attempt, or
// of its refusal, becomes the call's own. LedgerErr is the error of settling it.
func (c *call) finalEnding(e end.Ending, ledgerErr error) end.Ending {
	isCut := e.Reason == end.Budget && c.ifCut.Reason != ""
	isAnswer := isCut || e.Group != end.Failed && e.Group != end.Stopped
	switch {
	case errors.Is(ledgerErr, ledger.ErrTakenOver):
		// Another replica took this one for dead, and has recorded the call so.
		return shuttingDown.Ending
	case ledgerErr != nil && isAnswer:
		// No answer goes out before its record is safe. A failure may, since it gives nothing away.
		return ownFailure(end.Error, end.InternalAccounting, "").Ending
	case e.Reason == end.User && e.Source == end.FromCaller:
		e.By = c.in.key.Name
	case e.Reason == end.MaxTokens && c.ifCut.Reason != "":
		// The ceiling that was reached is not the caller's, so asking for more would not help.
		cut := c.ifCut
		cut.Native = e.Native
		return cut.Fill()
	}
	return e
}

// total sums a call's attempts. One that ended on a route without a price, and cost nothing before, has no cost.
func total(attempts []ledger.Attempt) (llm.Usage, *money.USD) {
	if len(attempts) == 1 {
		return attempts[0].Usage, attempts[0].Cost
	}
	var sum wire.Total
	for _, a := range attempts {
		sum.Add(a.Usage, a.Cost)
	}
	if n := len(attempts); n > 0 && attempts[n-1].Cost == nil && sum.Known == 0 {
		return sum.Usage, nil
	}
	return sum.Usage, sum.Cost()
}

func (c *call) logUnfinished() {
	r, e := &c.record, &c.record.Ending
	c.opts.Log.Warn("call did not finish",
		"call", r.ID, "reason", e.Reason, "next", e.Next, "source", e.Source, "code", e.Code, "native", e.Native,
		"key", r.Key, "model", r.Model, "attempts", len(r.Attempts), "duration_ms", r.DurationMS)
}
