package ledger

import (
	"context"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

// Hold is [Hold.Reserve] for a caller that keeps no hold.
func (l *Ledger) Hold(key *keys.Key, c *Call, amount money.USD) error {
	if c.hold.call != c {
		c.hold = l.NewHold(key, c)
	}
	return c.hold.Reserve(Claim{Amount: amount})
}

// Settle is [Hold.Settle] for a caller that keeps no hold.
func (l *Ledger) Settle(c *Call) error {
	if c.hold.call != c {
		key := &keys.Key{ID: c.KeyID}
		if c.Charge() > 0 {
			if stored, err := keys.NewStore(l.writer.db).ByID(context.Background(), c.KeyID); err == nil {
				key = stored
			}
		}
		c.hold = l.NewHold(key, c)
	}
	return c.hold.Settle()
}

// Retell is [Hold.OverrideEnding] for a caller that keeps no hold.
func (l *Ledger) Retell(c *Call, e end.Ending) { c.hold.OverrideEnding(e) }
