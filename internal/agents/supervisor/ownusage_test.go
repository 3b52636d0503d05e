package supervisor

import (
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

func TestTurnsOnAnOwnLoginHaveAListPrice(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		p, cfg := newPuppet(), config(db, t.TempDir())
		cfg.Kinds["fake"] = p.kind()
		cfg.Catalog = func() catalog.Catalog {
			return catalog.Catalog{"openai": {"gpt-x": {Price: &llm.Price{Rates: llm.Rates{Input: 2 * money.Dollar}}}}}
		}
		r := open(t, cfg)
		million := llm.Usage{Input: 1_000_000}
		for name, c := range map[string]struct {
			used agent.Usage
			want string
		}{
			"the agent's own figure": {agent.Usage{Model: "gpt-x", Tokens: million, Cost: new(money.Cent)}, "0.01"},
			"free on its plan":       {agent.Usage{Model: "openai/gpt-x", Tokens: million, Cost: new(money.USD)}, "2"},
			"only tokens":            {agent.Usage{Model: "gpt-x", Tokens: million}, "2"},
			"an unknown model":       {agent.Usage{Model: "other", Tokens: million}, "unknown"},
		} {
			since := time.Now()
			first := r.start(Spec{}, name)
			playing := p.next(r)
			playing.Emit(c.used)
			playing.end(end.EndTurn)
			r.ends(first, end.EndTurn)
			try(r.Archive(r.ctx, first.Agent, end.Owner, true))
			var last OwnTurn
			try(r.OwnTurns(r.ctx, since, time.Time{}, func(turn OwnTurn) { last = turn }))
			price := "unknown"
			if last.ListPrice != nil {
				price = last.ListPrice.String()
			}
			if last.Agent != first.Agent || last.Model != c.used.Model || last.Usage != million || price != c.want {
				t.Errorf("%s: %+v at %s", name, last, price)
			}
		}
	})
}
