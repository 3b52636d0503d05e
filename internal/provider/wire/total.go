package wire

import (
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A Total sums the attempts of one call.
type Total struct {
	Usage llm.Usage
	// Known is the cost of the attempts that have a price.
	Known money.USD

	incomplete bool
}

// Add takes in an attempt. Its cost is nil if its model has no price.
func (t *Total) Add(usage llm.Usage, cost *money.USD) {
	t.Usage = t.Usage.Add(usage)
	if cost != nil {
		t.Known = t.Known.Add(*cost)
	} else if usage.Source != llm.Absent {
		t.incomplete = true
	}
}

// Cost returns nil if tokens were used at an unknown price: a part must not pass for the whole.
func (t *Total) Cost() *money.USD {
	if t.incomplete {
		return nil
	}
	return new(t.Known)
}
