package usage

import (
	"database/sql"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

func TestTheViewsAgreeWithUsage(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		company, err := keys.NewStore(db).CreateTeam(t.Context(), keys.Account{Name: "company"})
		must(t, err)
		pay, err := keys.NewStore(db).CreateTeam(t.Context(), keys.Account{Name: "pay", Parent: company.ID})
		must(t, err)
		var calls []*ledger.Call
		for i := range 200 {
			c := rapid.Custom(new(world).drawCall).Example(i)
			c.ID = ledger.ID(i + 1)
			if team := []*keys.Account{nil, company, pay}[i%3]; team != nil {
				c.Team, c.TeamPath = team.Name, team.TeamPath()
			}
			calls = append(calls, c)
		}
		store(t, db, calls...)
		since := time.Date(2027, 3, 31, 23, 57, 30, 0, time.UTC)
		const recent = " WHERE started_at >= '2027-03-31T23:57:30.000Z' "
		tag := "tags ->> 'x'"
		for d, query := range map[Dimension]string{
			ByKey:      "SELECT key_name, SUM(cost_usd) FROM finis_calls" + recent,
			ByTeam:     "SELECT team, SUM(cost_usd) FROM finis_calls" + recent,
			ByUser:     "SELECT user_name, SUM(cost_usd) FROM finis_calls" + recent,
			ByReason:   "SELECT reason, SUM(cost_usd) FROM finis_calls" + recent,
			ByTag("x"): "SELECT " + tag + ", SUM(cost_usd) FROM finis_calls" + recent,
			ByProvider: "SELECT provider, SUM(cost_usd) FROM finis_attempts" + recent,
		} {
			t.Run(string(d), func(t *testing.T) {
				rows, err := NewReader(db).Usage(t.Context(), Filter{Since: since}, d)
				must(t, err)
				want := map[string]money.USD{}
				for _, row := range rows {
					if row.Cost > 0 {
						want[row.Name(d)] = row.Cost
					}
				}
				if diff := cmp.Diff(want, costs(t, db, query+"GROUP BY 1")); diff != "" || len(want) < 2 {
					t.Errorf("of %d groups (-usage +view):\n%s", len(want), diff)
				}
			})
		}
		t.Run("teams with those under them", func(t *testing.T) {
			got := costs(t, db, "SELECT t.name, SUM(cost_usd) FROM finis_teams t JOIN finis_calls ON team_path LIKE pattern GROUP BY 1")
			for _, team := range []string{"company", "pay"} {
				rows, err := NewReader(db).Usage(t.Context(), Filter{Team: team})
				must(t, err)
				if got[team] != rows[0].Cost || got[team] == 0 {
					t.Errorf("%s has %v in the view and %v in usage", team, got[team], rows[0].Cost)
				}
			}
		})
	})
}

// costs runs a query for names and dollars.
func costs(t *testing.T, db *sqldb.DB, query string) map[string]money.USD {
	found := map[string]money.USD{}
	must(t, db.Query(t.Context(), query).Each(func(row sqldb.Row) error {
		var name sql.NullString
		var dollars float64
		err := row.Scan(&name, &dollars)
		if dollars > 0 {
			found[name.String] = money.USD(math.Round(dollars * float64(money.Dollar)))
		}
		return err
	}))
	return found
}

func TestTheViewsColumns(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		done, usage := end.New(end.EndTurn, end.FromProvider), llm.Usage{Input: 10, Output: 100}
		store(t, db, &ledger.Call{
			ID: 0xabc, StartedAt: time.Date(2027, 1, 2, 3, 4, 5, 6e6, time.UTC), Key: "ci", Model: "fast", Ending: done, Usage: usage,
			Attempts: []ledger.Attempt{{Provider: "acme", Model: "small", RequestID: "req_1", Ending: done, Usage: usage}},
		})
		const query = `SELECT id, c.started_at, c.key_name, c.team IS NULL, c.model, c.reason, c.input_tokens, c.output_tokens,
			c.cost_usd IS NULL, number, a.provider, a.model, request_id FROM finis_calls c JOIN finis_attempts a ON call_id = id`
		var at time.Time
		var hasNoTeam, hasNoCost bool
		var text [10]string
		must(t, db.Query(t.Context(), query).Scan(&text[0], &at, &text[1], &hasNoTeam, &text[2], &text[3], &text[4], &text[5],
			&hasNoCost, &text[6], &text[7], &text[8], &text[9]))
		got := fmt.Sprint(at.UTC().Format(time.RFC3339Nano), " ", hasNoTeam, hasNoCost, text)
		if want := "2027-01-02T03:04:05.006Z true true [call_0000000000000abc ci fast end_turn 10 100 1 acme small req_1]"; got != want {
			t.Errorf("got %s", got)
		}
	})
}
