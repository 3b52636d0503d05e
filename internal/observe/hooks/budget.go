package hooks

import (
	"context"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/config"
)

// recheck keeps a caller that hammers a spent budget away from the database.
const recheck = 10 * time.Second

// Admit makes an Outbox an observer of the gateway. It refuses nothing.
func (*Outbox) Admit(*ledger.Call) *end.Ending { return nil }

// Ended announces the first call in a period that a spent budget refuses.
func (o *Outbox) Ended(c *ledger.Call) {
	if c.Ending.Code != end.BudgetSpent || c.Ending.Source != end.FromFinis {
		return
	}
	e, now := Event{Event: config.BudgetReached, Agent: c.Agent, Turn: c.Turn, Ending: new(c.Ending)}, time.Now()
	if until, ok := o.checked.Load(c.KeyID); ok && now.Before(until.(time.Time)) || len(o.listeners(e)) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := o.reached(ctx, c.Key, e, now); err != nil {
		o.cfg.Log.Error("cannot announce a budget yet", "key", c.Key, "error", err)
		return
	}
	o.checked.Store(c.KeyID, now.Add(recheck))
	o.wake()
}

// reached blames the budget with the least left among a key's and its
// ancestors', which is short if any is.
func (o *Outbox) reached(ctx context.Context, name string, e Event, now time.Time) error {
	caller, err := o.cfg.Keys.Get(ctx, name)
	if err != nil {
		return err
	}
	var chain []*keys.Key
	for k := caller; k != nil; k = k.Above() {
		if k.Budget != nil {
			chain = append(chain, k)
		}
	}
	budgets, err := usage.NewReader(o.cfg.DB).Budgets(ctx, chain...)
	if err != nil || len(chain) == 0 {
		return err
	}
	var key *keys.Key
	for i, b := range budgets {
		if key == nil || *b.Limit-b.Spent < *e.Budget.Limit-e.Budget.Spent {
			key, e.Key, e.Budget = chain[i], chain[i].Name, &b
		}
	}
	start, _ := key.Period.Span(now)
	return o.cfg.DB.Write(ctx, func(tx *sqldb.Tx) error {
		n, err := tx.Exec(`INSERT INTO budgets_reached (key_id, period) VALUES (?, ?) ON CONFLICT (key_id)
			DO UPDATE SET period = excluded.period WHERE budgets_reached.period < excluded.period`, key.ID, start.Unix())
		if err != nil || n == 0 {
			return err
		}
		return o.add(tx, e)
	})
}
