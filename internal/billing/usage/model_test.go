package usage

import (
	stdcmp "cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/money"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// A failer is a testing.TB or a rapid.T.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func store(t failer, db *sqldb.DB, calls ...*ledger.Call) {
	t.Helper()
	must(t, db.Write(context.Background(), func(tx *sqldb.Tx) error {
		ledger.Store(tx, calls)
		return nil
	}))
}

var (
	times = rapid.Custom(func(t *rapid.T) time.Time {
		units := []time.Duration{time.Millisecond, 20 * time.Second, time.Minute, 17 * time.Minute, 11 * time.Hour, 100 * time.Hour}
		unit := rapid.SampledFrom(units).Draw(t, "unit")
		return time.Date(2027, 3, 31, 23, 58, 0, 0, time.UTC).Add(unit * time.Duration(rapid.IntRange(-6, 6).Draw(t, "units")))
	})
	names      = rapid.SampledFrom([]string{"", "a", "b", `C","y":"a`})
	someNames  = names.Filter(func(name string) bool { return name != "" })
	reasons    = rapid.SampledFrom([]end.Reason{end.EndTurn, end.ToolUse, end.MaxTokens, end.Timeout, end.User, end.Unknown, "novel"})
	dimensions = rapid.SampledFrom(append(Dimensions(), ByTag("x"), ByTag("y")))
)

// A world is a ledger, and the model of it: its calls in a list, newest first.
type world struct {
	reader *Reader
	teams  []*keys.Account // the second is under the first
	calls  []*ledger.Call
}

func (w *world) drawCall(t *rapid.T) *ledger.Call {
	c := &ledger.Call{
		Key: names.Draw(t, "key"), Model: names.Draw(t, "model"), Agent: names.Draw(t, "agent"), Turn: names.Draw(t, "turn"),
		User: names.Draw(t, "user"), Session: names.Draw(t, "session"), StartedAt: times.Draw(t, "at"),
		Ending: end.New(reasons.Draw(t, "reason"), end.FromProvider), Cost: new(money.USD),
		Tags: rapid.MapOf(rapid.SampledFrom([]string{"x", "y"}), someNames).Draw(t, "tags"),
	}
	for range rapid.IntRange(0, 2).Draw(t, "attempts") {
		cost := money.USD(rapid.SampledFrom([]int{0, 0, 7, 1009, 1_000_003}).Draw(t, "cost"))
		c.Attempts = append(c.Attempts, ledger.Attempt{
			Provider: someNames.Draw(t, "provider"), Ending: c.Ending, Cost: &cost, CacheSaved: cost/2 - cost%2*cost,
		})
		*c.Cost += cost
	}
	return c
}

func (w *world) drawFilter(t *rapid.T) (f Filter) {
	setters := []func(){
		func() { f.Reason = reasons.Draw(t, "reason") }, func() { f.Group = reasons.Draw(t, "group").Group() },
		func() { f.Key = names.Draw(t, "key") }, func() { f.Model = names.Draw(t, "model") },
		func() { f.Agent = names.Draw(t, "agent") }, func() { f.Turn = names.Draw(t, "turn") },
		func() { f.User = names.Draw(t, "user") }, func() { f.Session = names.Draw(t, "session") },
		func() { f.Provider = names.Draw(t, "provider") },
		func() { f.Tags = rapid.MapOfN(rapid.SampledFrom([]string{"x", "y"}), someNames, 1, 2).Draw(t, "tags") },
		func() { f.Team = rapid.SampledFrom([]string{"company", "pay", "nobody"}).Draw(t, "team") },
		func() { f.Within = w.teams[rapid.IntRange(0, 2).Draw(t, "within")].ID },
	}
	for range rapid.IntRange(0, 2).Draw(t, "conditions") {
		setters[rapid.IntRange(0, len(setters)-1).Draw(t, "condition")]()
	}
	if rapid.Bool().Draw(t, "has since") {
		f.Since = times.Draw(t, "since")
	}
	if rapid.IntRange(0, 3).Draw(t, "has until") == 0 {
		f.Until = times.Draw(t, "until")
	}
	return f
}

func (w *world) chosen(f Filter) []*ledger.Call {
	isUnder := func(c *ledger.Call, team string) bool { return c.Team == team || c.Team == "pay" && team == "company" }
	return slices.DeleteFunc(slices.Clone(w.calls), func(c *ledger.Call) bool {
		for _, pair := range [][2]string{
			{string(f.Reason), string(c.Ending.Reason)}, {string(f.Group), string(c.Ending.Group)}, {f.Key, c.Key},
			{f.Model, c.Model}, {f.Agent, c.Agent}, {f.Turn, c.Turn}, {f.User, c.User}, {f.Session, c.Session},
			{f.Tags["x"], c.Tags["x"]}, {f.Tags["y"], c.Tags["y"]},
		} {
			if pair[0] != "" && pair[0] != pair[1] {
				return true
			}
		}
		for _, team := range w.teams {
			if f.Within == team.ID && !isUnder(c, team.Name) {
				return true
			}
		}
		return f.Team != "" && !isUnder(c, f.Team) ||
			f.Provider != "" && !slices.ContainsFunc(c.Attempts, func(a ledger.Attempt) bool { return a.Provider == f.Provider }) ||
			c.StartedAt.Before(f.Since) || !f.Until.IsZero() && !c.StartedAt.Before(f.Until)
	})
}

// shares returns a row for each attempt that f chooses, and for each call that had none.
func (w *world) shares(f Filter) (rows []Row) {
	for _, c := range w.chosen(f) {
		attempts := c.Attempts
		if len(attempts) == 0 {
			attempts = []ledger.Attempt{{Cost: c.Cost}}
		}
		for i, a := range attempts {
			row := Row{
				Start: c.StartedAt, Team: c.Team, Key: c.Key, Agent: c.Agent, User: c.User, Session: c.Session, Tags: c.Tags,
				Provider: a.Provider, Model: c.Model, Reason: c.Ending.Reason, Group: c.Ending.Group,
				Totals: ledger.Totals{Cost: *a.Cost, CacheSaved: a.CacheSaved},
			}
			isLast := i == len(attempts)-1
			if isLast {
				row.Calls = 1
			}
			switch {
			case !isLast || c.Ending.Reason == end.Timeout:
				row.Waste.Broken = row.Cost
			case c.Ending.Reason == end.MaxTokens:
				row.Waste.CutOff = row.Cost
			case c.Ending.Reason == end.User:
				row.Waste.Abandoned = row.Cost
			}
			if (f.Provider == "" || f.Provider == a.Provider) && row.Totals != (ledger.Totals{}) {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

func TestReadsAgainstModel(t *testing.T) {
	if flag.Lookup("rapid.checks").Value.String() == "100" {
		must(t, flag.Set("rapid.checks", "15"))
	}
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		ctx, accounts := t.Context(), keys.NewStore(db)
		callers := []*keys.Key{{}}
		var teams []*keys.Account
		for _, name := range []string{"company", "pay", "other"} {
			team := keys.Account{Name: name}
			if name == "pay" {
				team.Parent = teams[0].ID
			}
			made, err := accounts.CreateTeam(ctx, team)
			must(t, err)
			k, _, err := accounts.Create(ctx, keys.Key{Name: name, Parent: made.ID})
			must(t, err)
			teams, callers = append(teams, made), append(callers, k)
		}
		rapid.Check(t, func(t *rapid.T) {
			for _, table := range []string{"calls", "attempts", "call_tags", "minute_totals", "day_totals", "totals"} {
				_, err := db.Exec(ctx, "DELETE FROM "+table)
				must(t, err)
			}
			w := world{reader: NewReader(db), teams: teams}
			for round := range 3 { // the last round's calls stay in the journal, for up to a second
				l, err := ledger.Open(ctx, db)
				must(t, err)
				defer func() { must(t, l.Close(ctx)) }()
				for range rapid.IntRange(5, 25).Draw(t, "calls") {
					c := w.drawCall(t)
					hold := l.NewHold(callers[rapid.IntRange(0, 3).Draw(t, "caller")], c)
					must(t, hold.Settle())
					w.calls = append(w.calls, c)
				}
				if round < 2 {
					must(t, l.Close(ctx))
				}
			}
			slices.SortFunc(w.calls, func(a, b *ledger.Call) int { return stdcmp.Compare(b.ID, a.ID) })
			for range 20 {
				f := w.drawFilter(t)
				w.checkPages(t, f)
				w.checkUsage(t, f)
				w.checkRanking(t, f)
			}
			if _, err := w.reader.Call(ctx, w.calls[0].ID.String()[:7]); !errors.Is(err, ErrAmbiguous) {
				t.Fatalf("a shared prefix: %v", err)
			}
		})
	})
}

func (w *world) checkPages(t *rapid.T, f Filter) {
	var got, want []ledger.ID
	for _, c := range w.chosen(f) {
		want = append(want, c.ID)
	}
	size := rapid.IntRange(8, 40).Draw(t, "page")
	for before := ledger.ID(0); ; before = got[len(got)-1] {
		page, err := w.reader.Calls(t.Context(), f, before, size)
		must(t, err)
		for _, c := range page {
			got = append(got, c.ID)
		}
		if len(page) < size {
			break
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("listed %v, want %v", got, want)
	}
}

func (w *world) checkUsage(t *rapid.T, f Filter) {
	by := rapid.SliceOfN(dimensions, 1, 3).Draw(t, "by")
	layouts := map[Dimension]string{ByHour: "2006-01-02 15", ByDay: time.DateOnly, ByMonth: "2006-01"}
	label := func(row Row) (s string) {
		for _, d := range by {
			s += fmt.Sprint(row.Start.Format(layouts[d]), row.Name(d), "|")
		}
		return s
	}
	got, want := map[string]ledger.Totals{}, map[string]ledger.Totals{}
	for _, row := range w.shares(f) {
		want[label(row)] = want[label(row)].Plus(row.Totals)
	}
	rows, err := w.reader.Usage(t.Context(), f, by...)
	must(t, err)
	for _, row := range rows {
		got[label(row)] = row.Totals
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("usage (-want +got):\n%s", diff)
	}
}

func (w *world) checkRanking(t *rapid.T, f Filter) {
	type place struct {
		name string
		ledger.Totals
	}
	d, n := dimensions.Filter(Dimension.CanRank).Draw(t, "of"), rapid.IntRange(1, 3).Draw(t, "top")
	places := map[string]place{}
	var rest ledger.Totals
	for _, row := range w.shares(f) {
		places[row.Name(d)] = place{row.Name(d), places[row.Name(d)].Plus(row.Totals)}
		rest = rest.Plus(row.Totals)
	}
	delete(places, "")
	want := slices.SortedFunc(maps.Values(places), func(a, b place) int {
		return stdcmp.Or(stdcmp.Compare(b.Cost, a.Cost), stdcmp.Compare(b.Calls, a.Calls), stdcmp.Compare(a.name, b.name))
	})[:min(n, len(places))]
	by := rapid.SampledFrom([][]Dimension{nil, {ByHour, ByGroup}}).Draw(t, "by")
	ranking, err := w.reader.Rank(t.Context(), f, d, n, by...)
	must(t, err)
	var got []place
	for _, rank := range ranking.Top {
		p := place{name: rank.Name}
		for _, row := range rank.Rows {
			p.Totals = p.Plus(row.Totals)
		}
		got, rest = append(got, p), rest.Minus(p.Totals)
	}
	if !slices.Equal(got, want) || ranking.More != (len(places) > n) || ranking.Rest() != rest {
		t.Fatalf("ranked %v, more %t, leaving %+v; want %v, leaving %v", got, ranking.More, ranking.Rest(), want, rest)
	}
}
