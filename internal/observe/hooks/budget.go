package hooks

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/llm"
)

const (
	// reachedRecheck keeps a caller that hammers a spent budget away from the database.
	reachedRecheck = 10 * time.Second
	// lowCheckDelay gathers the calls that one look at all budgets serves.
	lowCheckDelay = 500 * time.Millisecond
	budgetTimeout = 5 * time.Second
)

// announced has, for each budget event, the table of the last period in which each account had it.
var announced = map[config.Event]string{config.BudgetLow: "budgets_low", config.BudgetReached: "budgets_reached"}

// budgetWatch is an [Outbox]'s memory of budgets.
type budgetWatch struct {
	quietUntil sync.Map // by key's id, the time until which its refusals are no news

	mu       sync.Mutex
	lowCheck *time.Timer // nil unless one is due
}

// Admit makes an Outbox an observer of the gateway. It refuses nothing.
func (*Outbox) Admit(*ledger.Call) *end.Ending { return nil }

// Ended announces budgets that the call has made low, or found spent.
func (o *Outbox) Ended(c *ledger.Call) {
	isWanted := func(h Hook) bool { return slices.Contains(h.On, config.BudgetLow) }
	if c.Charge() > 0 && slices.ContainsFunc(*o.hooks.Load(), isWanted) {
		o.checkLowSoon()
	}
	// An answer that was cut off at a lowered ceiling has the same ending as a refusal.
	wasLowered := slices.ContainsFunc(c.Notes, func(n llm.Note) bool { return n.Code == llm.CeilingLowered })
	if c.Ending.Code == end.BudgetSpent && c.Ending.Source == end.FromFinis && !wasLowered {
		o.refused(c)
	}
}

// NewBudget lets a key or a team whose budget has changed be announced again in the same period.
func (o *Outbox) NewBudget(ctx context.Context, account int64) error {
	o.budgets.quietUntil.Clear() // a team's refusals are remembered under its keys
	return o.cfg.DB.Write(ctx, func(tx *sqldb.Tx) error {
		for _, event := range []config.Event{config.BudgetLow, config.BudgetReached} {
			tx.Queue("DELETE FROM "+announced[event]+" WHERE key_id = ?", account)
		}
		return nil
	})
}

func (o *Outbox) refused(c *ledger.Call) {
	e := Event{Event: config.BudgetReached, Agent: c.Agent, Turn: c.Turn, Ending: new(c.Ending)}
	until, ok := o.budgets.quietUntil.Load(c.KeyID)
	if ok && time.Now().Before(until.(time.Time)) || len(o.listeners(e)) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), budgetTimeout)
	defer cancel()
	isReached, err := o.announceReached(ctx, c.KeyID, e)
	if err != nil {
		o.cfg.Log.Error("cannot announce a budget yet", "key", c.Key, "error", err)
	} else if isReached {
		o.budgets.quietUntil.Store(c.KeyID, time.Now().Add(reachedRecheck))
	}
}

// announceReached blames the budget with the least left among a key's and its ancestors',
// which is short if any is. One that is not even half spent has not run out: the call was just too large for it.
func (o *Outbox) announceReached(ctx context.Context, keyID int64, e Event) (isReached bool, err error) {
	key, err := o.cfg.Keys.ByID(ctx, keyID)
	if err != nil {
		return false, err
	}
	var chain []*keys.Account
	for a := key; a != nil; a = a.Above() {
		if a.Budget != nil {
			chain = append(chain, a)
		}
	}
	budgets, err := usage.NewReader(o.cfg.DB).Budgets(ctx, chain...)
	if err != nil || len(chain) == 0 {
		return false, err
	}
	least := 0
	for i, b := range budgets {
		if *b.Limit-b.Spent < *budgets[least].Limit-budgets[least].Spent {
			least = i
		}
	}
	b := budgets[least]
	if b.Spent < b.Limit.Scale(1, 2) {
		return false, nil
	}
	return true, o.announce(ctx, e, chain[least], b)
}

func (o *Outbox) checkLowSoon() {
	o.budgets.mu.Lock()
	defer o.budgets.mu.Unlock()
	if o.budgets.lowCheck == nil {
		o.budgets.lowCheck = time.AfterFunc(lowCheckDelay, o.checkLowIfDue)
	}
}

// checkLowIfDue is also for a daemon that stops, whose last calls would otherwise wait for the next one.
func (o *Outbox) checkLowIfDue() {
	o.budgets.mu.Lock()
	due := o.budgets.lowCheck
	o.budgets.lowCheck = nil
	o.budgets.mu.Unlock()
	if due == nil {
		return
	}
	due.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), budgetTimeout)
	defer cancel()
	if err := o.announceLow(ctx); err != nil {
		o.cfg.Log.Error("cannot look for low budgets; the next call will", "error", err)
	}
}

// announceLow announces each budget that is four fifths spent. It looks at how they stand,
// not at which call crossed the line, so one that a crash kept it from seeing is found later.
func (o *Outbox) announceLow(ctx context.Context) error {
	accounts, err := o.cfg.Keys.WithBudgets(ctx)
	if err != nil {
		return err
	}
	budgets, err := usage.NewReader(o.cfg.DB).Budgets(ctx, accounts...)
	if err != nil {
		return err
	}
	known := map[int64]int64{}
	err = o.cfg.DB.Query(ctx, "SELECT key_id, period FROM budgets_low").Each(func(row sqldb.Row) error {
		var account, period int64
		err := row.Scan(&account, &period)
		known[account] = period
		return err
	})
	if err != nil {
		return err
	}
	for i, a := range accounts {
		b := budgets[i]
		period, wasAnnounced := known[a.ID]
		if b.Spent == 0 || b.Spent < b.Limit.Scale(4, 5) || wasAnnounced && period == periodOf(a, b) {
			continue
		}
		if err := o.announce(ctx, Event{Event: config.BudgetLow, Agent: a.Agent}, a, b); err != nil {
			return err
		}
	}
	return nil
}

// periodOf names b's period by its start, in Unix seconds.
func periodOf(a *keys.Account, b ledger.Budget) int64 {
	start, _ := a.Period.Span(b.ResetsAt.Add(-time.Second))
	return start.Unix()
}

// announce stores e about a's budget, unless any replica has in this period.
func (o *Outbox) announce(ctx context.Context, e Event, a *keys.Account, b ledger.Budget) error {
	e.Budget = &b
	if a.IsTeam {
		e.Team = a.Name
	} else {
		e.Key = a.Name
	}
	table := announced[e.Event]
	defer o.wake()
	return o.cfg.DB.Write(ctx, func(tx *sqldb.Tx) error {
		// Any other period counts as new, since the one that is stored may have come from a wrong clock.
		n, err := tx.Exec("INSERT INTO "+table+" (key_id, period) VALUES (?, ?) ON CONFLICT (key_id) "+
			"DO UPDATE SET period = excluded.period WHERE "+table+".period <> excluded.period", a.ID, periodOf(a, b))
		if err != nil || n == 0 {
			return err
		}
		return o.add(tx, e)
	})
}
