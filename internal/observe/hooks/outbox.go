// Package hooks delivers events to hooks, at least once.
//
// An event becomes one row for each hook that wants it, in the transaction that
// makes the event true. A row is deleted when its hook has taken it, and kept
// to be shown when it has been given up.
package hooks

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/money"
)

// An Event is what a hook gets. It holds no prompt or answer.
type Event struct {
	// ID is the same in every attempt, and for every hook.
	ID    string       `json:"id"`
	Event config.Event `json:"event"`
	Time  time.Time    `json:"time"`

	Agent string `json:"agent,omitzero"`
	// Name is the agent's only if the user gave it. URL is its page in the dashboard.
	Name    string      `json:"name,omitzero"`
	URL     string      `json:"url,omitzero"`
	Parent  string      `json:"parent,omitzero"`
	Dir     string      `json:"cwd,omitzero"`
	Turn    string      `json:"turn,omitzero"`
	Request string      `json:"request,omitzero"`
	Ending  *end.Ending `json:"ending,omitzero"`
	Cost    *money.USD  `json:"cost_usd,omitzero"`
	// These are as in [supervisor.Turn].
	Kind      string            `json:"kind,omitzero"`
	Check     *turn.Check       `json:"check,omitzero"`
	Changes   *worktree.Changes `json:"changes,omitzero"`
	Compact   bool              `json:"compact,omitzero"`
	ResumedAs string            `json:"resumed_as,omitzero"`
	// Since is when a slow tool call began.
	Since time.Time `json:"since,omitzero"`

	// Key or Team is the one whose Budget is low or was reached.
	Key    string         `json:"key,omitzero"`
	Team   string         `json:"team,omitzero"`
	Budget *ledger.Budget `json:"budget,omitzero"`
}

// Config is what an Outbox needs. The first group is required.
type Config struct {
	DB   *sqldb.DB
	Keys *keys.Store
	// Host names this daemon among those that share a database, across restarts.
	Host  string
	Hooks []Hook

	// Dashboard is the address at which people reach this daemon. Without it, events have no link.
	Dashboard string
	Log       *slog.Logger
	// Retries are the pauses between attempts. By default they span 7 hours.
	Retries []time.Duration
}

var defaultRetries = []time.Duration{
	time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour,
}

// An Outbox is safe for concurrent use.
type Outbox struct {
	cfg     Config
	hooks   atomic.Pointer[[]Hook]
	changed atomic.Bool // something may be owed to a hook that is gone
	woken   chan struct{}
	budgets budgetWatch
}

// New returns an outbox that stores events. [Outbox.Start] delivers them.
func New(cfg Config) *Outbox {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	if cfg.Retries == nil {
		cfg.Retries = defaultRetries
	}
	o := &Outbox{cfg: cfg, woken: make(chan struct{}, 1)}
	o.SetHooks(cfg.Hooks)
	return o
}

// SetHooks replaces the hooks. What waits for one that is gone is given up.
func (o *Outbox) SetHooks(hooks []Hook) {
	o.hooks.Store(&hooks)
	o.changed.Store(true)
	o.wake()
}

// about begins an event in one of an agent's turns.
func about(event config.Event, a supervisor.Agent, turn string) Event {
	return Event{Event: event, Agent: a.ID, Name: a.Name, Parent: a.Parent, Dir: a.Dir, Turn: turn}
}

// TurnEnded is [supervisor.Config.Outbox].
func (o *Outbox) TurnEnded(tx *sqldb.Tx, a supervisor.Agent, t supervisor.Turn) error {
	e := about(config.TurnEnded, a, t.ID)
	e.Ending = t.Ending
	e.Cost = t.Cost
	e.Kind = t.Kind
	e.Check = t.Check
	e.Changes = t.Changes
	e.Compact = t.Compact
	e.ResumedAs = t.ResumedAs
	return o.add(tx, e)
}

// Asked is [supervisor.Config.Asked].
func (o *Outbox) Asked(tx *sqldb.Tx, a supervisor.Agent, turn, request string) error {
	e := about(config.NeedsInput, a, turn)
	e.Request = request
	return o.add(tx, e)
}

// ToolSlow is [supervisor.Config.ToolSlow].
func (o *Outbox) ToolSlow(tx *sqldb.Tx, a supervisor.Agent, turn string, since time.Time) error {
	e := about(config.ToolSlow, a, turn)
	e.Since = since
	return o.add(tx, e)
}

// Committed is [supervisor.Config.Committed].
func (o *Outbox) Committed() {
	if len(*o.hooks.Load()) > 0 {
		o.wake()
	}
}

func (o *Outbox) wake() {
	select {
	case o.woken <- struct{}{}:
	default:
	}
}

func (o *Outbox) add(tx *sqldb.Tx, e Event) error {
	hooks := o.listeners(e)
	if len(hooks) == 0 {
		return nil
	}
	e.ID = "event_" + strings.ToLower(rand.Text())
	e.Time = time.Now().UTC().Truncate(time.Millisecond)
	if e.Agent != "" && o.cfg.Dashboard != "" {
		e.URL = strings.TrimRight(o.cfg.Dashboard, "/") + "/agents/" + e.Agent
	}
	body, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	for _, h := range hooks {
		tx.Queue(`INSERT INTO deliveries (host, hook, label, event, attempts, due_at, failure, process)
			VALUES (?, ?, ?, ?, 0, ?, '', '')`,
			o.cfg.Host, h.id, sqldb.Text(h.label), body, e.Time.UnixMilli())
	}
	return err
}

// A Delivery is an event that a hook has not taken yet.
type Delivery struct {
	// Hook is the program's name or the URL's host.
	Hook     string `json:"hook"`
	Event    Event  `json:"event"`
	Attempts int    `json:"attempts"`
	// Failure says what went wrong last.
	Failure string `json:"failure,omitzero"`
	// NextAt is zero once the delivery has been given up.
	NextAt time.Time `json:"next_at,omitzero"`
}

// MaxListed is the most deliveries that [Outbox.List] returns.
const MaxListed = 1000

// List returns the deliveries of all hosts that have failed or are still to be
// made: those given up first, and then the newest.
func (o *Outbox) List(ctx context.Context) ([]Delivery, error) {
	all := []Delivery{}
	const query = `SELECT label, event, attempts, failure, due_at FROM deliveries ORDER BY due_at > 0, seq DESC LIMIT ?`
	err := o.cfg.DB.Query(ctx, query, MaxListed).
		Each(func(r sqldb.Row) error {
			var d Delivery
			var body []byte
			var due int64
			if err := r.Scan(&d.Hook, &body, &d.Attempts, &d.Failure, &due); err != nil {
				return err
			}
			if due > 0 {
				d.NextAt = time.UnixMilli(due).UTC()
			}
			err := json.Unmarshal(body, &d.Event)
			all = append(all, d)
			return err
		})
	return all, err
}

// Retry makes each delivery that has failed due now, and returns how many there are.
func (o *Outbox) Retry(ctx context.Context) (int64, error) {
	defer o.wake()
	defer o.changed.Store(true)
	return o.cfg.DB.Exec(ctx, `UPDATE deliveries SET host = CASE due_at WHEN 0 THEN ? ELSE host END, due_at = ?
		WHERE failure <> ''`, o.cfg.Host, time.Now().UnixMilli())
}

// Clear deletes the deliveries that were given up, and returns how many there were.
func (o *Outbox) Clear(ctx context.Context) (int64, error) {
	return o.cfg.DB.Exec(ctx, `DELETE FROM deliveries WHERE due_at = 0`)
}
