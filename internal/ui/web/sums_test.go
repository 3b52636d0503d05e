package web

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
	"github.com/finis/finis/money"
)

// addHistory records calls over 40 days, with every kind of label, some of them failed over.
func (s *site) addHistory(now time.Time) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var ages []time.Duration
	for _, p := range periods { // just inside and just outside, where whole days or hours would misplace a call
		ages = append(ages, p.length+10*time.Minute, max(p.length-10*time.Minute, time.Second))
	}
	for range 300 {
		ages = append(ages, time.Duration(random.IntN(40*24))*time.Hour+30*time.Minute)
	}
	var writes errgroup.Group
	for _, age := range ages {
		key, err := s.Keys.Get(s.Context(), pick("alice", "outer-key"))
		must(s, err)
		c := s.call(key, now.Add(-age), 1)
		c.Ending = end.New(end.Reason(pick("end_turn", "end_turn", "max_tokens", "user", "disconnected")),
			end.FromProvider)
		c.Model = pick("fast", "smart")
		c.User = pick("", "ann", "ben", "cat", "dan", "eve", "fay", "gus", "hal")
		c.Session = pick("", "s1", "s2")
		c.Tags = ledger.Tags{"project": pick("atlas", "borealis")}
		c.Cost = new(money.USD)
		for range 1 + random.IntN(2) {
			paid := money.USD(1 + random.IntN(1e9))
			attempt := ledger.Attempt{Provider: pick("east", "west"), Ending: c.Ending, Cost: &paid,
				CacheSaved: paid / 3}
			c.Attempts = append(c.Attempts, attempt)
			*c.Cost += paid
		}
		hold := s.ledger.NewHold(key, c)
		writes.Go(hold.Settle)
	}
	must(s, writes.Wait())
}

// awaitViews returns once the views have every call. They follow the ledger's journal after a moment.
func (s *site) awaitViews() {
	want := asOwner(s, control.Usage, control.UsageQuery{})[0].Calls
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var calls int64
		must(s, s.db.Query(s.Context(), "SELECT COUNT(*) FROM finis_calls").Scan(&calls))
		if calls == want {
			return
		}
	}
	s.Fatal("the views lack calls")
}

var anyTag = regexp.MustCompile(`<[^>]*>`)

// figures returns the amounts of money in the part of a page that lies between two marks.
func figures(page, from, to string) []string {
	_, part, _ := strings.Cut(page, from)
	part, _, _ = strings.Cut(part, to)
	return all(`(\$[\d.]+)`, anyTag.ReplaceAllString(strings.ReplaceAll(part, "</d", " </d"), ""))
}

func displayed(amounts ...money.USD) (texts []string) {
	for _, a := range amounts {
		texts = append(texts, a.Display())
	}
	return texts
}

func TestThePagesSumsEqualUsageAndTheViews(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		now := time.Now()
		s.addCompany()
		s.addHistory(now)
		s.awaitViews()
		for _, c := range []struct {
			query  string
			filter control.Filter
			// view is the same choice in SQL, less its time.
			view string
		}{
			{"by=model", control.Filter{}, "finis_calls WHERE 1 = 1"},
			{"by=user&team=pay", control.Filter{Team: "pay"}, "finis_calls WHERE team = 'pay'"},
			{"by=team&user=ann", control.Filter{User: "ann"}, "finis_calls WHERE user_name = 'ann'"},
			{"by=provider&session=s1", control.Filter{Session: "s1"}, "finis_calls WHERE session = 's1'"},
			{"by=tag:project&key=alice", control.Filter{Key: "alice"}, "finis_calls WHERE key_name = 'alice'"},
			{"by=key&provider=east", control.Filter{Provider: "east"}, "finis_attempts WHERE provider = 'east'"},
			{"by=session&tag=project%3Datlas", control.Filter{Tags: []string{"project=atlas"}},
				"finis_calls WHERE tags ->> 'project' = 'atlas'"},
		} {
			for _, p := range periods {
				t.Run(p.Name+" "+c.query, func(t *testing.T) {
					if length, err := format.ParseDuration(p.Name); err == nil { // as --since reads it
						c.filter.Since = now.Add(-length)
					} else {
						c.filter.Since = time.Time{}
					}
					s.compareSums(t, "last="+p.Name+"&"+c.query, c.filter, c.view)
				})
			}
		}
	})
}

func (s *site) compareSums(t *testing.T, query string, f control.Filter, view string) {
	expect := func(what string, got, want []string) {
		if !slices.Equal(got, want) {
			t.Errorf("%s: the page has %q, and usage %q", what, got, want)
		}
	}
	page := s.page("/calls?" + query)
	total := asOwner(s, control.Usage, control.UsageQuery{Filter: f})[0]
	if total.Cost == 0 {
		expect("no calls", all(`(No calls match)`, page), []string{"No calls match"})
		return
	}
	expect("calls", all(`<dt>Calls</dt><dd>(\d+)`, page), []string{fmt.Sprint(total.Calls)})
	expect("spend", figures(page, `id="summary"`, "</dl>"), displayed(total.Cost))
	waste := displayed(total.Waste.CutOff, total.Waste.Broken, total.Waste.Abandoned, total.CacheSaved)
	expect("waste", figures(page, `id="waste"`, "</dl>"), waste)

	values, _ := url.ParseQuery(query)
	var parts []money.USD
	for _, row := range asOwner(s, control.Usage, control.UsageQuery{Filter: f, By: values["by"], Top: breakdownSize}) {
		parts = append(parts, row.Cost)
	}
	expect("slices", figures(strings.ReplaceAll(page, "</td>", " "), `id="slices"`, "</table>"), displayed(parts...))

	var bars money.USD
	for _, text := range figures(page, `id="bars"`, "</dl>") {
		bar, err := money.Parse(text)
		must(t, err)
		bars += bar
	}
	expect("the chart", displayed(bars), displayed(total.Cost))

	var inView int64
	since := f.Since.UTC().Format("2006-01-02T15:04:05.000Z")
	sum := "SELECT CAST(SUM(cost_nano_usd) AS BIGINT) FROM " + view + " AND started_at >= '" + since + "'"
	must(t, s.db.Query(t.Context(), sum).Scan(&inView))
	if money.USD(inView) != total.Cost {
		t.Errorf("usage has %v, and the view %v", total.Cost, money.USD(inView))
	}
}

func TestAKeysPageHasTheSumOfUsage(t *testing.T) {
	s := newSite(t)
	s.addCompany()
	s.addHistory(time.Now())
	for path, filter := range map[string]control.Filter{
		"/keys/show?name=alice":       {Key: "alice"},
		"/teams/show?name=pay":        {Team: "pay"},
		"/teams/show?name=outer-corp": {Team: "outer-corp"},
	} {
		want := displayed(asOwner(s, control.Usage, control.UsageQuery{Filter: filter})[0].Cost)
		if got := figures(s.page(path), "<dt>Spent", "</dd>"); !slices.Equal(got, want) {
			t.Errorf("%s has %q, and usage %q", path, got, want)
		}
	}
}

func TestALinkFindsOldCalls(t *testing.T) {
	s := newSite(t)
	s.addCompany()
	key, err := s.Keys.Get(t.Context(), "alice")
	must(t, err)
	call := s.call(key, time.Now().Add(-90*day), 1)
	call.Model = "large-20260101"
	hold := s.ledger.NewHold(key, call)
	must(t, hold.Settle())
	for query, found := range map[string]bool{
		"key=alice": true, "model=acme/large": true, "model=large-*": true,
		"key=alice&last=7d": false, "model=acme/small": false,
	} {
		if strings.Contains(s.page("/calls?"+query), call.ID.String()) != found {
			t.Errorf("%s finds the call: %v", query, !found)
		}
	}
}
