package ledger

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

const year = 365 * 24 * time.Hour

func TestLimitsRecoverWithTheClock(t *testing.T) {
	limits := keys.Key{Budget: new(money.Dollar), Period: keys.Day, RPM: 2}
	for name, jump := range map[string]time.Duration{"a year ahead": year, "a year behind": -year} {
		t.Run(name, func(t *testing.T) {
			each(t, limits, func(t *testing.T, l *Ledger, k *keys.Key, clock *clock) {
				clock.advance(-12 * time.Hour)
				finish(t, l, held(t, l, k, 50*cent), 50*cent)
				clock.advance(jump)
				finish(t, l, held(t, l, k, 20*cent), 20*cent)
				clock.advance(time.Minute - jump)

				if b := budget(t, l, k); b.Spent != 70*cent || b.ResetsAt.Sub(clock.now()) > 24*time.Hour {
					t.Errorf("with the clock right again: %+v", b)
				}
				refusal(t, attempt(l, k, newCall(l, k), 31*cent), end.BudgetSpent)
				finish(t, l, held(t, l, k, 30*cent), 30*cent)
				clock.advance(24 * time.Hour)
				finish(t, l, held(t, l, k, money.Dollar), cent)
				wantMoney(t, l, k, cent, 0)
			})
		})
	}
}

func TestReplicasFollowTheServersClock(t *testing.T) {
	db := dbtest.Open(t, dbtest.Postgres(t))
	k := newKey(t, db, keys.Key{Name: "ci", Budget: new(money.Dollar), Period: keys.Month})
	var replicas []*Ledger
	for _, wrongBy := range []time.Duration{0, year} {
		timing := calm(func() time.Time { return time.Now().Add(wrongBy) })
		timing.followServer = true
		replicas = append(replicas, start(t, db, timing))
	}
	for i := range 4 {
		l := replicas[i%2]
		finish(t, l, held(t, l, k, 25*cent), 25*cent)
	}
	for _, l := range replicas {
		refusal(t, attempt(l, k, newCall(l, k), cent), end.BudgetSpent)
	}
}

func TestIDsFollowTheClockBack(t *testing.T) {
	var ids idSource
	now := time.Now()
	first, ahead, second := ids.next(now), ids.next(now.Add(year)), ids.next(now)
	if second <= first || second >= ahead || second>>countBits != first>>countBits {
		t.Errorf("got %d, %d, %d", first, ahead, second)
	}
}

func TestAPeriodCanChangeWithNothingForgotten(t *testing.T) {
	each(t, keys.Key{}, func(t *testing.T, l *Ledger, k *keys.Key, clock *clock) {
		for _, daysLater := range []time.Duration{0, 3, 4, 1} { // 30 March, then 2, 6 and 7 April
			clock.advance(daysLater * 24 * time.Hour)
			finish(t, l, held(t, l, k, cent), cent)
		}
		for period, spent := range map[keys.Period]money.USD{keys.Day: 1, keys.Week: 2, keys.Month: 3, keys.Life: 4} {
			changed, err := keys.NewStore(l.writer.db).SetLimits(t.Context(), k.Name, func(k *keys.Key) {
				k.Budget, k.Period = new(money.Dollar), period
			})
			must(t, err)
			wantMoney(t, l, changed, spent*cent, 0)
		}
	})
}

func TestTokensAMinute(t *testing.T) {
	each(t, keys.Key{TPM: 1200}, func(t *testing.T, l *Ledger, k *keys.Key, clock *clock) {
		admit := func(tokens int64) (*Call, error) {
			c := newCall(l, k)
			return c, claim(l, k, c, Claim{Tokens: tokens})
		}
		c, err := admit(1000)
		must(t, err)
		_, err = admit(300)
		if r := refusal(t, err, end.TokensPerMinute); r.Ending.RetryAfter() != 5*time.Second {
			t.Errorf("got %+v", r)
		}
		finish(t, l, c, 0) // it really used 110
		c, err = admit(1090)
		must(t, err)

		answer(c, end.EndTurn, 0)
		c.Attempts[0].Usage.Output = 2280 // so 2400 are used in all
		must(t, settle(l, c))
		if r := l.Precheck(k, 0); r == nil || r.Ending.RetryAfter() != time.Minute {
			t.Errorf("in debt by a minute: %+v", r)
		}
		clock.advance(2 * time.Minute)
		_, err = admit(1201)
		if r := refusal(t, err, end.TokensPerMinute); r.Ending.Next != end.Fix || l.Precheck(k, 0) != nil {
			t.Errorf("no wait can make room for this, yet got %+v", r)
		}
	})
}

func TestATeamsLimitsBindItsKeysOnEveryReplica(t *testing.T) {
	db := dbtest.Open(t, dbtest.Postgres(t))
	clock := newClock()
	here, there := start(t, db, calm(clock.now)), start(t, db, calm(clock.now))
	for code, limits := range map[end.Code]keys.Account{
		end.BudgetHeld:        {Budget: new(25 * cent)},
		end.TooManyCalls:      {Concurrent: 2},
		end.RequestsPerMinute: {RPM: 2},
		end.TokensPerMinute:   {TPM: 250},
	} {
		t.Run(string(code), func(t *testing.T) {
			limits.Name = string(code)
			company := newTeam(t, db, limits)
			team := newTeam(t, db, keys.Account{Name: "under " + company.Name, Parent: company.ID})
			a := newKey(t, db, keys.Key{Name: "a " + company.Name, Parent: team.ID, Budget: new(money.Dollar)})
			b := newKey(t, db, keys.Key{Name: "b " + company.Name, Parent: company.ID})
			ask := Claim{Amount: 10 * cent, Tokens: 100}
			must(t, claim(here, a, newCall(here, a), ask))
			must(t, claim(there, b, newCall(there, b), ask))
			// By what this replica last saw, there is room.
			r := refusal(t, claim(here, a, newCall(here, a), ask), code)
			if !strings.HasPrefix(r.Error(), company.Label()) {
				t.Errorf("the refusal says: %v", &r)
			}
			wantMoney(t, here, company, 0, 20*cent)
			wantMoney(t, here, team, 0, 10*cent)
		})
	}
}

func TestARefusalSaysWhatIsOnlyHeld(t *testing.T) {
	each(t, dollar, func(t *testing.T, l *Ledger, k *keys.Key, _ *clock) {
		finish(t, l, held(t, l, k, 20*cent), 20*cent)
		held(t, l, k, 50*cent)
		r := refusal(t, claim(l, k, newCall(l, k), Claim{Amount: 20 * cent, Headroom: 20 * cent}), end.BudgetHeld)
		if r.Left != 30*cent || r.Unspent != 80*cent || r.Account != k || r.Budget.Held != 50*cent {
			t.Errorf("got %+v", r)
		}
		must(t, claim(l, k, newCall(l, k), Claim{Amount: 15 * cent, Headroom: 15 * cent}))
		wantMoney(t, l, k, 20*cent, 65*cent)
	})
}

func TestAwait(t *testing.T) {
	db := dbtest.Open(t, dbtest.Postgres(t))
	here, there := start(t, db, calm(time.Now)), start(t, db, calm(time.Now))
	for name, other := range map[string]*Ledger{"a hold on this replica": here, "a hold on another": there} {
		t.Run(name, func(t *testing.T) {
			k := newKey(t, db, keys.Key{Name: name, Budget: new(money.Dollar)})
			inTheWay, h := held(t, other, k, 90*cent), here.NewHold(k, new(Call))
			ended, cancel := context.WithCancel(t.Context())
			cancel()
			refusal(t, h.Await(ended, Claim{Amount: 50 * cent}), end.BudgetHeld)
			refusal(t, h.Await(t.Context(), Claim{Amount: 101 * cent}), end.BudgetSpent)

			admitted := make(chan error)
			go func() { admitted <- h.Await(t.Context(), Claim{Amount: 50 * cent}) }()
			must(t, here.Ping(t.Context()))
			finish(t, other, inTheWay, cent)
			must(t, <-admitted)
			wantMoney(t, here, k, cent, 50*cent)
		})
	}
}

func TestACrashIsChargedForItsTime(t *testing.T) {
	terms := CrashTerms{Usage: llm.Usage{Input: 1000}, Cost: 5 * cent, TokensPerSecond: 100, CostPerSecond: cent}
	capped := terms
	capped.MaxOutput = 1000
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		k, clock := newKey(t, db, keys.Key{Name: "ci"}), newClock()
		dead := start(t, db, calm(clock.now))
		cases := map[string]struct {
			call   *Call
			claim  Claim
			cost   money.USD
			output int64
		}{
			"until 30 s after the last sign": {newCall(dead, k), Claim{Amount: 2800 * cent, Crash: terms}, 47 * cent, 4200},
			"at most its ceiling":            {newCall(dead, k), Claim{Amount: 2800 * cent, Crash: capped}, 15 * cent, 1000},
			"at most its hold":               {newCall(dead, k), Claim{Amount: 9 * cent, Crash: terms}, 9 * cent, 4200},
		}
		for _, c := range cases {
			must(t, claim(dead, k, c.call, c.claim))
		}
		crash(dead)
		clock.advance(12 * time.Second)
		dead.writer.ctx = t.Context()
		dead.writer.upkeep() // its last sign of life
		clock.advance(time.Hour)

		timing := brisk(3)
		timing.now = clock.now
		l := start(t, db, timing)
		eventually(t, "recovery", func() bool { return budget(t, l, k).Held == 0 })
		wantMoney(t, l, k, 71*cent, 0)
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				got := record(t, l, c.call.ID)
				want := llm.Usage{Input: 1000, Output: c.output, Source: llm.Estimated}
				if *got.Cost != c.cost || got.Usage != want || got.DurationMS != 12_000 || got.Ending.Reason != end.Shutdown {
					t.Errorf("got %v for %+v", got.Cost, got)
				}
			})
		}
	})
}

func TestTheKnownPartOfAnUnknownCostIsSpent(t *testing.T) {
	each(t, keys.Key{}, func(t *testing.T, l *Ledger, k *keys.Key, _ *clock) {
		c := held(t, l, k, 30*cent)
		answer(c, end.Timeout, 7*cent)
		must(t, attempt(l, k, c, 0))
		answer(c, end.EndTurn, 0)
		c.Ending, c.Attempts[1].Cost = c.Attempts[1].Ending, nil
		must(t, holdOf(l, k, c).Settle())
		wantMoney(t, l, k, 7*cent, 0)
		if sum := total(t, l); sum.Cost != 7*cent || sum.Unpriced != 1 || record(t, l, c.ID).Cost != nil {
			t.Errorf("got %+v", sum)
		}
	})
}

func TestACallTakesTwoRoundTrips(t *testing.T) {
	const calls = 20
	source := dbtest.Postgres(t)
	proxy, db := dbtest.NewProxy(t, source), dbtest.Open(t, source)
	team := newTeam(t, db, keys.Account{Name: "pay", Budget: new(1000 * money.Dollar), RPM: 1000, TPM: 1e6, Concurrent: 9})
	k := newKey(t, db, keys.Key{Name: "ci", Parent: team.ID, Budget: new(100 * money.Dollar), Period: keys.Month})
	clock := newClock()
	far, other := start(t, dbtest.Open(t, proxy.URL), calm(clock.now)), start(t, db, calm(clock.now))
	finish(t, far, held(t, far, k, cent), cent) // the first reads the meters
	before := proxy.Sends()
	for range calls {
		finish(t, other, held(t, other, k, cent), cent)
		finish(t, far, held(t, far, k, cent), cent)
	}
	// The spare is for a ping of a connection that a busy machine left idle.
	if got := proxy.Sends() - before; got < 2*calls || got > 2*calls+2 {
		t.Errorf("%d calls took %d round trips", calls, got)
	}
	wantMoney(t, far, team, (2*calls+1)*cent, 0)
}

// A commit can land although it failed, and its second try can then be refused.
func TestAHoldThatItsCallerNeverLearnedOfIsReleased(t *testing.T) {
	each(t, dollar, func(t *testing.T, l *Ledger, k *keys.Key, _ *clock) {
		c := held(t, l, k, 30*cent)
		c.Attempts = nil
		holdOf(l, k, c).mayBeOpen = false
		must(t, settle(l, c))
		wantMoney(t, l, k, 0, 0)
	})
}
