package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
)

func TestAPeriodHasTheSumsOfUsageSince(t *testing.T) {
	s := newSite(t)
	key, _, err := s.Keys.Create(t.Context(), keys.Key{Name: "caller"})
	must(t, err)
	// A call lies just inside and just outside each period, where whole days or hours would misplace it.
	for _, p := range periods {
		length, err := format.ParseDuration(p.Name)
		must(t, err)
		for _, margin := range []time.Duration{-2 * time.Minute, 2 * time.Minute} {
			hold := s.ledger.NewHold(key, s.call(key, time.Now().Add(-length+margin), 1))
			must(t, hold.Settle())
		}
	}
	for i, p := range periods {
		t.Run(p.Name, func(t *testing.T) {
			length, _ := format.ParseDuration(p.Name)
			query := control.UsageQuery{Filter: control.Filter{Since: time.Now().Add(-length)}}
			rows, err := control.Usage.Do(t.Context(), s.Service, control.Owner(), query)
			must(t, err)
			if want := int64(2*i + 1); rows[0].Calls != want {
				t.Fatalf("usage has %d calls, want %d", rows[0].Calls, want)
			}
			page := s.page("/calls?last=" + p.Name)
			calls := fmt.Sprintf("<dt>Calls</dt><dd>%d<", rows[0].Calls)
			if !strings.Contains(page, calls) || !strings.Contains(page, ">"+string(amount(rows[0].Cost))+"<") {
				t.Errorf("usage has %+v, and the page %q", rows[0].Totals, all(`<dd[^>]*>(.*?)</dd>`, page))
			}
		})
	}
}
