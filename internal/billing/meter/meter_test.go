package meter

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

var noon = time.Date(2027, 3, 17, 12, 0, 0, 0, time.UTC)

// Whatever the clock does meanwhile, once it is right again a period has all that was spent in it.
func TestAWrongClockForgetsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m Meter
		var spent money.USD
		spendAt := func(now time.Time) {
			m.Advance(now)
			m.Move(Movement{Charge: money.Cent})
			spent += money.Cent
		}
		spendAt(noon)
		for range rapid.IntRange(1, 4).Draw(t, "jumps") {
			days := rapid.SampledFrom([]int{-20_000, -365, -70, 1, 9, 70, 365}).Draw(t, "days")
			spendAt(noon.AddDate(0, 0, days))
			spendAt(noon)
		}
		for _, period := range []keys.Period{keys.Day, keys.Week, keys.Month, keys.Life} {
			_, resetsAt := period.Span(noon)
			if b := m.Budget(&keys.Account{Period: period}); b.Spent != spent || !b.ResetsAt.Equal(resetsAt) {
				t.Fatalf("%v was spent, and the %s has %+v", spent, period, b)
			}
		}
		m.Advance(noon.AddDate(0, 0, 1))
		if m.Day.Spent != 0 {
			t.Fatalf("the next day begins with %v", m.Day.Spent)
		}
	})
}

func TestAdmissionKeepsEveryLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := &keys.Key{ID: 1, Name: "ci", Budget: new(money.USD(1000)), RPM: 6, TPM: 600, Concurrent: 4}
		m, now := new(Meter), noon
		meters := Set{key.ID: m}
		var open []Request
		var calls, tokens int64
		t.Repeat(map[string]func(*rapid.T){
			"wait": func(t *rapid.T) { now = now.Add(time.Duration(rapid.IntRange(0, 30).Draw(t, "s")) * time.Second) },
			"ask": func(t *rapid.T) {
				r := Request{
					Amount:   money.USD(rapid.IntRange(0, 500).Draw(t, "amount")),
					Headroom: money.USD(rapid.IntRange(0, 100).Draw(t, "headroom")),
					Tokens:   rapid.Int64Range(0, 600).Draw(t, "tokens"), IsNewCall: true,
				}
				m.Advance(now)
				before := *m
				refusal := meters.Admit(key, r, now)
				if refusal == nil {
					open = append(open, r)
					calls++
					tokens += r.Tokens
					if m.Life+m.Held+r.Headroom > *key.Budget {
						t.Fatalf("admitted %+v on %+v", r, before)
					}
					return
				}
				if *m != before {
					t.Fatalf("a refusal changed the meter to %+v", m)
				}
				// What a refusal promises must hold.
				later := now.Add(refusal.Ending.RetryAfter())
				if refusal.Ending.Reason == end.Budget {
					r.Amount, r.Headroom = refusal.Left, 0
				}
				again := meters.Check(key, r, later)
				if again != nil && again.Ending.Code == refusal.Ending.Code && again.Ending.Code != end.TooManyCalls {
					t.Fatalf("refused again after %+v", refusal)
				}
			},
			"settle": func(t *rapid.T) {
				if len(open) == 0 {
					return
				}
				i := rapid.IntRange(0, len(open)-1).Draw(t, "call")
				cost := money.USD(rapid.IntRange(0, int(open[i].Amount)).Draw(t, "cost"))
				meters.Settle(key, Movement{Charge: cost, Held: -open[i].Amount, InFlight: -1}, 0, now)
				open = slices.Delete(open, i, i+1)
			},
			"": func(t *rapid.T) {
				seconds := int64(now.Sub(noon).Seconds()) + 60 // the buckets began full
				if calls > seconds/10 || tokens > seconds*10 || len(open) > 4 || m.Life+m.Held > *key.Budget {
					t.Fatalf("%d calls and %d tokens by %v, with %+v", calls, tokens, now, m)
				}
			},
		})
	})
}
