package supervisor

import (
	"context"
	"math"
	"path"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// An OwnTurn is what an agent says that it used in a turn on its own login. finis
// billed none of it. Like a call in the ledger, it outlasts its agent.
type OwnTurn struct {
	Agent, Model string
	Reason       end.Reason
	EndedAt      time.Time
	Usage        llm.Usage
	// ListPrice is what the tokens would have cost with an API key, or nil if that is not known.
	ListPrice *money.USD
}

// listPrice believes the agent, which has seen each call. One that knows of its
// subscription says zero, or nothing, and then the catalog's base rates apply.
func (s *Supervisor) listPrice(t *turnRecord) *money.USD {
	if t.Cost != nil && *t.Cost > 0 {
		return t.Cost
	}
	models := catalog.Builtin
	if s.cfg.Catalog != nil {
		models = s.cfg.Catalog
	}
	model, _ := models().Lookup(catalog.Preset{}, path.Base(t.Model))
	if model.Price == nil {
		return t.Cost
	}
	base := llm.Price{Rates: model.Price.Rates} // the rates for long prompts go by one call's size, not a turn's
	return new(base.Cost(t.Usage))
}

// putOwnTurn records a turn that has ended, if it used anything on the agent's own login.
func (s *Supervisor) putOwnTurn(tx *sqldb.Tx, rec *agentRecord, t *turnRecord) {
	if rec.Gateway || t.Usage.Total() == 0 {
		return
	}
	var price money.USD
	known := s.listPrice(t)
	if known != nil {
		price = *known
	}
	tx.Queue(`INSERT INTO own_turns (turn, ended_at, agent, model, reason, input_tokens, cache_read_tokens,
		cache_write_tokens, output_tokens, reasoning_tokens, priced, list_price) VALUES (`+sqldb.Marks(12)+`)`,
		t.ID, t.EndedAt.UnixMilli(), t.Agent, sqldb.Text(t.Model), string(t.ending().Reason),
		t.Usage.Input, t.Usage.CacheRead, t.Usage.CacheWrite, t.Usage.Output, t.Usage.Reasoning,
		flag(known != nil), int64(price))
}

// OwnTurns gives f each turn on an own login, of all hosts, that ended from since and
// before until, oldest first. A zero until is no limit.
func (s *Supervisor) OwnTurns(ctx context.Context, since, until time.Time, f func(OwnTurn)) error {
	before := int64(math.MaxInt64)
	if !until.IsZero() {
		before = until.UnixMilli()
	}
	rows := s.store.db.Query(ctx, `SELECT ended_at, agent, model, reason, input_tokens, cache_read_tokens,
		cache_write_tokens, output_tokens, reasoning_tokens, priced, list_price
		FROM own_turns WHERE ended_at >= ? AND ended_at < ? ORDER BY ended_at`, since.UnixMilli(), before)
	return rows.Each(func(r sqldb.Row) error {
		var t OwnTurn
		var endedAt, priced, price int64
		u := &t.Usage
		err := r.Scan(&endedAt, &t.Agent, &t.Model, &t.Reason,
			&u.Input, &u.CacheRead, &u.CacheWrite, &u.Output, &u.Reasoning, &priced, &price)
		if err != nil {
			return err
		}
		t.EndedAt = time.UnixMilli(endedAt).UTC()
		if priced != 0 {
			t.ListPrice = new(money.USD(price))
		}
		f(t)
		return nil
	})
}
