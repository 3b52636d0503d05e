//go:build unix

package usage

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

const month = 30 * 24 * time.Hour

// benchNow puts the start of the last 30 days just after the start of a longest
// span, so that they take the most rows of totals.
var benchNow = time.UnixMilli(ledger.Floor(time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC).UnixMilli(), ledger.Spans[0])).
	Add(month + 10*time.Second)

// BenchmarkRead reads a million calls over 30 days, and reports median processor times,
// PostgreSQL's included. The history is slow to make: FINIS_TEST_HOMES names a folder that keeps it.
func BenchmarkRead(b *testing.B) {
	dir := os.Getenv("FINIS_TEST_HOMES")
	if dir == "" {
		dir = b.TempDir()
	}
	file := dbtest.Open(b, filepath.Join(dir, "company.db"))
	if rows, err := NewReader(file).Usage(b.Context(), Filter{}); err != nil || rows[0].Calls == 0 {
		fillCompany(b, file, 1_000_000)
	}
	b.Run("sqlite", func(b *testing.B) { benchReads(b, file) })
	b.Run("postgres", func(b *testing.B) {
		server := dbtest.Open(b, dbtest.Postgres(b))
		_, err := sqldb.Copy(b.Context(), file, server, func(_, _ int64) {})
		must(b, err)
		_, err = server.Exec(b.Context(), "ANALYZE") // as autovacuum would have
		must(b, err)
		benchReads(b, server)
	})
}

func benchReads(b *testing.B, db *sqldb.DB) {
	r, ctx := NewReader(db), b.Context()
	measure := func(name string, read func() (any, error)) {
		b.Run(name, func(b *testing.B) {
			var took []time.Duration
			spent := dbtest.ProcessorTime(b, db)
			for b.Loop() {
				before := spent()
				_, err := read()
				must(b, err)
				took = append(took, spent()-before)
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2].Seconds()*1e3, "cpu-ms")
		})
	}
	since := benchNow.Add(-month)
	for _, d := range append(Dimensions(), ByTag("project")) {
		measure("by-"+string(d), func() (any, error) { return r.Usage(ctx, Filter{Since: since}, d) })
	}
	measure("by-key-and-tag", func() (any, error) { return r.Usage(ctx, Filter{Since: since}, ByKey, ByTag("project")) })
	for name, f := range map[string]Filter{
		"all": {}, "cut-off": {Group: end.CutOff}, "model": {Model: "model1"}, "key": {Key: "key7"}, "team": {Team: "team3"},
		"provider": {Provider: "provider1"}, "tag": {Tags: ledger.Tags{"project": "project3"}}, "nothing": {Model: "none"},
		"user": {User: "user7"},
	} {
		f.Since = since
		measure("list/"+name, func() (any, error) { return r.Calls(ctx, f, 0, 50) })
		for _, d := range []Dimension{ByModel, ByKey, ByUser, ByTag("project")} {
			measure("rank-"+string(d)+"/"+name, func() (any, error) { return r.Rank(ctx, f, d, 6, ByDay, ByGroup) })
		}
	}
}

// fillCompany stores calls from a thousand keys in twenty teams. All keys call all day, and each uses
// four models and one of fifty projects. Each key has a user, and a session each week. One call in eleven does not finish.
func fillCompany(b *testing.B, db *sqldb.DB, calls int) {
	var teams []*keys.Account
	for i := range 20 {
		team, err := keys.NewStore(db).CreateTeam(b.Context(), keys.Account{Name: fmt.Sprint("team", i)})
		must(b, err)
		teams = append(teams, team)
	}
	random := rand.New(rand.NewPCG(1, 2))
	var some []*ledger.Call
	for i := range calls {
		key, model, reason := random.IntN(1000), random.IntN(4), end.EndTurn
		if random.IntN(11) == 0 {
			reason = []end.Reason{end.MaxTokens, end.RateLimit, end.User}[random.IntN(3)]
		}
		team := teams[key%len(teams)]
		c := &ledger.Call{
			StartedAt: benchNow.Add(month/time.Duration(calls)*time.Duration(i) - month),
			Key:       fmt.Sprint("key", key), Team: team.Name, TeamPath: team.TeamPath(), Model: fmt.Sprint("model", model),
			User: fmt.Sprint("user", key), Session: fmt.Sprint("session", key, "-", i*4/calls),
			Tags:   ledger.Tags{"project": fmt.Sprint("project", key/20)},
			Ending: end.New(reason, end.FromProvider), Cost: new(money.USD(random.IntN(1e7))), DurationMS: 1500,
			Usage: llm.Usage{Input: random.Int64N(9000), Output: random.Int64N(900), Source: llm.Reported},
		}
		c.ID = ledger.FirstIDAt(c.StartedAt)
		c.Attempts = []ledger.Attempt{{Provider: fmt.Sprint("provider", model/2), Ending: c.Ending, Usage: c.Usage, Cost: c.Cost}}
		some = append(some, c)
		if len(some) == 20_000 {
			store(b, db, some...)
			some = nil
		}
	}
}
