//go:build unix

package web

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/money"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// A history is thirty days of calls. Half are from three keys, and half from
// agents, which have a key each, and work in turn, or all of them every day.
type history struct {
	calls, agents int
	shape         string
}

// BenchmarkPages reads each page from a small and a large history by turns, so
// that other programs disturb both alike. Histories are slow to make:
// FINIS_TEST_HOMES names a folder that keeps them for the day.
func BenchmarkPages(b *testing.B) {
	dir := cmp.Or(os.Getenv("FINIS_TEST_HOMES"), b.TempDir())
	for _, shape := range []string{"in-turn", "daily"} {
		for _, engine := range []string{"sqlite", "postgres"} {
			b.Run(shape+"/"+engine, func(b *testing.B) {
				small, large := history{10_000, 10, shape}.open(b, dir, engine), history{1_000_000, 1000, shape}.open(b, dir, engine)
				for _, page := range []string{
					"agents /", "agent /agents/" + agentID(1), "agent-10000-entries /agents/" + agentID(0),
					"calls /calls", "calls-30d /calls?last=30d", "calls-filtered /calls?reason=cut_off&model=model1&last=30d",
					"calls-of-a-key /calls?key=caller&last=30d",
					"calls-by-key /calls?by=key", "calls-by-agent /calls?by=agent", "calls-by-agent-7d /calls?by=agent&last=7d",
					"calls-by-key-30d /calls?by=key&last=30d", "calls-by-agent-30d /calls?by=agent&last=30d",
					"calls-by-agent-30d-filtered /calls?by=agent&last=30d&reason=cut_off",
					"calls-by-tag-30d /calls?by=tag:project&last=30d",
					"calls-by-provider-all /calls?by=provider&last=all",
					"call /calls/$call", "routes /routes", "keys /keys", "teams /teams", "schedules /schedules",
				} {
					name, path, _ := strings.Cut(page, " ")
					b.Run(name, func(b *testing.B) { compare(b, path, small, large) })
				}
			})
		}
	}
}

func (s *site) reading(path string) func() {
	calls, err := s.Records.Calls(s.Context(), usage.Filter{}, 0, 1)
	must(s, err)
	caller := s.caller()
	path = strings.NewReplacer("$call", calls[0].ID.String(), "=caller", "="+caller).Replace(path)
	return func() { s.page(path) }
}

// caller names a key that is no agent's.
func (s *site) caller() string {
	newest := control.KeyQuery{Part: control.Part{Limit: 1}}
	page, err := control.CallerKeys.Do(s.Context(), s.Service, control.Owner(), newest)
	must(s, err)
	return page.Items[0].Name
}

// compare reports median processor times, which other programs disturb least.
func compare(b *testing.B, path string, sites ...*site) {
	var reads []func()
	for _, s := range sites {
		reads = append(reads, s.reading(path))
	}
	spent, took := dbtest.ProcessorTime(b, sites[0].db), make([][]time.Duration, len(sites))
	for b.Loop() {
		for i, read := range reads {
			before := spent()
			read()
			took[i] = append(took[i], spent()-before)
		}
	}
	ms := func(i int) float64 { return slices.Sorted(slices.Values(took[i]))[len(took[i])/2].Seconds() * 1e3 }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ms(0), "ms-small")
	b.ReportMetric(ms(1), "ms-large")
	b.ReportMetric(ms(1)/ms(0), "times")
}

func (y history) open(b *testing.B, dir, engine string) *site {
	h := home.Home(filepath.Join(dir, fmt.Sprint(y.shape, "-", y.calls)))
	s := openSite(b, h, h.Database())
	if s.stored() == 0 {
		s.fill(y)
	}
	if n := s.stored(); n != y.calls {
		b.Fatalf("%s has %d calls", h, n)
	}
	s.close() // which flushes the journal
	if engine == "sqlite" {
		return openSite(b, h, h.Database())
	}
	url := dbtest.Postgres(b)
	to := dbtest.Open(b, url)
	_, err := sqldb.Copy(b.Context(), dbtest.Open(b, h.Database()), to, func(_, _ int64) {})
	must(b, err)
	_, err = to.Exec(b.Context(), "ANALYZE") // as autovacuum would have
	must(b, err)
	return openSite(b, h, url)
}

func (s *site) stored() int {
	rows, err := s.Records.Usage(s.Context(), usage.Filter{})
	must(s, err)
	return int(rows[0].Calls)
}

func (s *site) call(key *keys.Key, at time.Time, i int) *ledger.Call {
	reason := end.EndTurn
	if i%11 == 0 {
		reason = []end.Reason{end.MaxTokens, end.RateLimit, end.User}[i/33%3]
	}
	c := &ledger.Call{ID: s.ledger.NewID(), KeyID: key.ID, Key: key.Name, Agent: key.Agent, StartedAt: at, Cost: new(money.Cent)}
	c.Tags = ledger.Tags{"project": fmt.Sprint("project", key.ID%50)}
	c.Model, c.Ending = fmt.Sprint("model", key.ID%4), end.New(reason, end.FromProvider)
	return c
}

func (s *site) fill(y history) {
	calls, agents := y.calls, y.agents
	var all []*keys.Key
	for n := range agents + 3 {
		k := keys.Key{Name: fmt.Sprint("caller", n), Budget: new(money.Max / 2)}
		if n < agents {
			k.Name, k.Agent = agentID(n), agentID(n)
			s.addAgent(n, max(100-99*n, 1))
		}
		key, _, err := s.Keys.Create(s.Context(), k)
		must(s, err)
		all = append(all, key)
	}
	const month = 30 * 24 * time.Hour
	var writes errgroup.Group
	writes.SetLimit(1024)
	start := time.Now().Add(-month)
	for i := range calls {
		key := all[agents+i%3]
		if i%2 == 0 && y.shape == "daily" {
			key = all[i/32%agents]
		} else if i%2 == 0 {
			key = all[i*agents/calls]
		}
		c := s.call(key, start.Add(month/time.Duration(calls)*time.Duration(i)), i)
		hold := s.ledger.NewHold(key, c)
		writes.Go(hold.Settle)
	}
	if err := writes.Wait(); err != nil { // on a busy machine; the ledger goes on trying
		s.Log(err)
		must(s, s.ledger.Ping(s.Context()))
	}
}
