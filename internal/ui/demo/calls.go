package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
	"github.com/finis/finis/sim"
)

// supportTeam is near its budget.
const supportTeam = "sim-support"

// One key made all its calls some days ago, so that the longer periods have more to show.
const (
	backfillAge   = 3 * 24 * time.Hour
	backfillCalls = 200
)

// A caller is a key, and the team that it is under.
type caller struct {
	key  keys.Key
	team string
}

var callers = []caller{
	{keys.Key{Name: "sim-notebook"}, "sim-research"},
	{keys.Key{Name: "sim-ci", Budget: new(25 * money.Dollar), Period: keys.Day, RPM: 600}, "sim-platform"},
	{keys.Key{Name: "sim-support-bot", Budget: new(60 * money.Dollar), Period: keys.Month}, supportTeam},
}

// mishaps are the endings of the calls that do not finish, the common ones more than once.
var mishaps = []end.Reason{
	end.MaxTokens, end.MaxTokens, end.MaxTokens, end.MaxTokens, end.Refusal, end.User, end.User, end.RateLimit,
	end.Overloaded, end.ContextWindow, end.Disconnected, end.Timeout, end.InvalidRequest, end.Unknown,
}

func pick[T any](from ...T) T { return from[rand.IntN(len(from))] }

func someEnding() end.Reason {
	if rand.IntN(9) == 0 {
		return pick(mishaps...)
	}
	return pick(end.EndTurn, end.EndTurn, end.ToolUse)
}

func someProject() string { return pick("search", "search", "checkout") }

func someUsage() llm.Usage {
	return llm.Usage{
		Input:     100 * (4 + rand.Int64N(60)),
		CacheRead: 1000 * rand.Int64N(40),
		Output:    10 * (8 + rand.Int64N(120)),
		Source:    llm.Reported,
	}
}

// reply ends a call for the reason that its last message names.
func reply(ctx context.Context, c *sim.Call) sim.Reply {
	retry.Sleep(ctx, 100*time.Millisecond+rand.N(300*time.Millisecond))
	r := sim.Ending(end.Reason(c.Messages[len(c.Messages)-1].Text()), c)
	if r.Reason.Group() != end.Failed {
		r.Usage = someUsage()
	}
	return r
}

// call asks the gateway for an answer that ends for a reason. Having a tool makes it an agent's main call.
func call(ctx context.Context, url, key, model string, reason end.Reason) (end.Reason, error) {
	body := fmt.Sprintf(`{"model": %q, "max_tokens": 4000, "messages": [{"role": "user", "content": %q}],
		"tools": [{"type": "function", "function": {"name": "shell", "parameters": {"type": "object"}}}]}`, model, reason)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/chat/completions", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+key)
	req.Header.Set("Finis-Tags", "project="+someProject())
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return end.Reason(resp.Header.Get("Finis-Reason")), err
}

// trickle makes calls until the gateway is gone.
func (s *Stage) trickle(ctx context.Context, url string) {
	for retry.Sleep(ctx, 2*time.Second) {
		_, err := call(ctx, url, pick(s.secrets...), pick(large, small), someEnding())
		if err != nil && gone(ctx, url) {
			return
		}
	}
}

// gone tells a daemon that was shut down from a call that broke off.
func gone(ctx context.Context, url string) bool {
	_, err := call(ctx, url, "", small, end.EndTurn)
	return err != nil
}

// writeHistory stores the callers' keys, a day of their calls with one bad hour, and the backfill's.
func (s *Stage) writeHistory(ctx context.Context) (err error) {
	db, err := sqldb.Open(ctx, s.home.Database())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	store := keys.NewStore(db)
	made, err := s.createCallers(ctx, store)
	if err != nil {
		return err
	}
	backfill, _, err := store.Create(ctx, keys.Key{Name: "sim-backfill"})
	if err != nil {
		return err
	}
	l, err := ledger.Open(ctx, db)
	if err != nil {
		return err
	}
	var writes errgroup.Group // the ledger commits many at once
	writes.SetLimit(512)
	now := time.Now()
	for age := 24 * time.Hour; age > 0; {
		reason := someEnding()
		if age.Round(90*time.Minute) == 6*time.Hour && rand.IntN(2) == 0 {
			reason = end.Overloaded
		}
		key := pick(made...)
		c := pastCall(l.NewID(), key, now.Add(-age), reason)
		hold := l.NewHold(key, c)
		writes.Go(hold.Settle)
		age -= time.Duration(
			rand.ExpFloat64() * float64(time.Minute) / (1.2 + 0.7*math.Cos((age.Hours()-4)*math.Pi/12)),
		)
	}
	for n := range backfillCalls {
		at := now.Add(-backfillAge + time.Duration(n)*time.Second)
		hold := l.NewHold(backfill, pastCall(l.NewID(), backfill, at, someEnding()))
		writes.Go(hold.Settle)
	}
	if err := errors.Join(writes.Wait(), l.Close(context.WithoutCancel(ctx))); err != nil {
		return err
	}
	return tightenBudget(ctx, store, usage.NewReader(db))
}

func (s *Stage) createCallers(ctx context.Context, store *keys.Store) (made []*keys.Key, _ error) {
	for _, c := range callers {
		team, err := store.CreateTeam(ctx, keys.Account{Name: c.team, Budget: new(500 * money.Dollar),
			Period: keys.Month})
		if err != nil {
			return nil, err
		}
		c.key.Parent = team.ID
		key, secret, err := store.Create(ctx, c.key)
		if err != nil {
			return nil, err
		}
		made = append(made, key)
		if c.team != supportTeam { // new calls would soon take it over its budget
			s.secrets = append(s.secrets, secret)
		}
	}
	return made, nil
}

// tightenBudget leaves the support team about a tenth of its budget.
func tightenBudget(ctx context.Context, store *keys.Store, records *usage.Reader) error {
	team, err := store.Team(ctx, supportTeam)
	if err != nil {
		return err
	}
	budgets, err := records.Budgets(ctx, team)
	if err != nil {
		return err
	}
	dimes := budgets[0].Spent/(9*money.Cent) + 1
	_, err = store.SetTeam(ctx, supportTeam, func(team *keys.Account) { team.Budget = new(dimes * 10 * money.Cent) })
	return err
}

func pastCall(id ledger.ID, key *keys.Key, at time.Time, reason end.Reason) *ledger.Call {
	a := ledger.Attempt{
		Provider:   "sim-east",
		Model:      "large",
		Ending:     end.New(reason, end.FromProvider),
		DurationMS: 200 + rand.Int64N(600),
	}
	price := llm.Price{Rates: llm.Rates{Input: 3 * money.Dollar, Output: 15 * money.Dollar, CacheRead: 30 * money.Cent}}
	if rand.IntN(3) == 0 {
		a.Provider, a.Model = "sim-west", "small"
		price.Rates = llm.Rates{Input: 50 * money.Cent, Output: 2 * money.Dollar, CacheRead: 5 * money.Cent}
	}
	c := &ledger.Call{
		ID:        id,
		KeyID:     key.ID,
		Key:       key.Name,
		Model:     "sim-" + a.Model,
		Dialect:   llm.Chat,
		StartedAt: at,
		Stream:    true,
	}
	if reason == end.User {
		a.Ending = end.New(reason, end.FromCaller)
	}
	if reason.Group() != end.Failed || reason == end.Disconnected {
		a.Status = http.StatusOK
		a.Usage = someUsage()
		c.FirstTokenMS = a.DurationMS
		a.DurationMS += 6 * a.Usage.Output
	}
	a.Cost = new(price.Cost(a.Usage))
	a.CacheSaved = price.Cost(llm.Usage{Input: a.Usage.Prompt(), Output: a.Usage.Output}) - *a.Cost
	a.RequestID = fmt.Sprintf("req_sim%08x", rand.Uint32())
	c.User = pick("sim-user-1", "sim-user-2", "sim-user-3")
	c.Tags = ledger.Tags{"project": someProject()}
	c.Ending = a.Ending
	c.Usage = a.Usage
	c.Cost = a.Cost
	c.DurationMS = a.DurationMS
	c.Attempts = []ledger.Attempt{a}
	return c
}
