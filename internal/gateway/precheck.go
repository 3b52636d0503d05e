package gateway

import (
	"fmt"
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/operation"
	"github.com/finis/finis/internal/provider/wire"
)

// precheck returns the refusal that the key's limits have for a call whatever its body says, or nil.
func (c *call) precheck() *wire.Failure {
	// The ledger counts a call as in flight only from its hold, so it does not know of those that are still uploading.
	for a := c.in.key; a != nil; a = a.Above() {
		if a.Concurrent > 0 && c.gateway.callsBefore(c, a.ID) >= a.Concurrent {
			f := ownFailure(end.RateLimit, end.TooManyCalls,
				fmt.Sprintf("%s may have %d calls at once", a.Label(), a.Concurrent))
			f.Ending.Limit = int64(a.Concurrent)
			return f
		}
	}
	refusal := c.opts.Ledger.Precheck(c.in.key, 0)
	if refusal == nil && !c.in.endpoint.Op.Free {
		// A budget with exactly nothing left still allows what costs nothing.
		refusal = c.opts.Ledger.Precheck(c.in.key, 1)
		if refusal != nil && c.mayCallForFree() {
			return nil
		}
	}
	if refusal == nil {
		return nil
	}
	return refusalFailure(refusal)
}

// mayCallForFree reports whether the key may use any real model whose tokens are free.
func (c *call) mayCallForFree() bool {
	isFree := func(r route.Status) bool {
		serves := r.Model.Name != operation.ModerationModel || c.in.endpoint.Op == operation.Moderations
		return serves && r.Provider != simName && r.Model.Price != nil && r.Model.Price.Free()
	}
	return slices.ContainsFunc(c.table.Models(), func(l route.Listing) bool {
		return c.in.key.Allows(l.Name) && slices.ContainsFunc(l.Routes, isFree)
	})
}
