package supervisor

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/money"
)

// doomedDaemon finishes one turn, runs one with a call in flight, queues a
// third, prints the agent and its child process, and waits to be killed.
func doomedDaemon(source, dir string) {
	ctx := context.Background()
	db := must(sqldb.Open(ctx, source))
	r := rig{must(Open(ctx, config(db, dir))), &testing.T{}, ctx}
	first := r.start(Spec{Gateway: true}, "hi")
	child := r.hears(r.send(first, "child\nhang"), transcript.Text).Text
	r.send(first, "session")
	book := must(ledger.Open(ctx, db))
	key := must(r.cfg.Keys.Get(ctx, first.Agent))
	call := &ledger.Call{ID: book.NewID(), KeyID: key.ID, Key: key.Name, Agent: first.Agent, StartedAt: time.Now(), Attempts: make([]ledger.Attempt, 1)}
	r.Admit(call)
	hold := book.NewHold(key, call)
	try(hold.Reserve(ledger.Claim{Amount: money.Cent}))
	fmt.Println(first.Agent, child)
	time.Sleep(time.Minute)
	os.Exit(1)
}

// outbox writes a row for each ending, and fails if there is one already.
func outbox(db *sqldb.DB) func(*sqldb.Tx, Agent, Turn) error {
	must(db.Exec(context.Background(), `CREATE TABLE told (turn TEXT PRIMARY KEY, reason TEXT)`))
	return func(tx *sqldb.Tx, _ Agent, t Turn) error {
		_, err := tx.Exec(`INSERT INTO told VALUES (?, ?)`, t.ID, string(t.Ending.Reason))
		return err
	}
}

func (r rig) told(t Turn) (reason end.Reason) {
	try(r.cfg.DB.Query(r.ctx, `SELECT reason FROM told WHERE turn = ?`, t.ID).Scan(&reason))
	return reason
}

func TestAKilledDaemon(t *testing.T) {
	t.Parallel()
	source, dir := dbtest.SQLite(t), t.TempDir()
	daemon := exec.CommandContext(t.Context(), must(os.Executable()), "doomed-daemon", source, dir)
	daemon.Env, daemon.Stderr = []string{}, os.Stderr
	out := must(daemon.StdoutPipe())
	try(daemon.Start())
	var id, child string
	must(fmt.Fscan(out, &id, &child))
	cfg := config(dbtest.Open(t, source), dir)
	if _, err := Open(t.Context(), cfg); err == nil {
		t.Error("two supervisors share a folder")
	}
	try(daemon.Process.Kill())
	if daemon.Wait() == nil || !alive(child) {
		t.Fatal("nothing was left to clear up")
	}

	defer must(ledger.Open(t.Context(), cfg.DB)).Close(t.Context())
	cfg.Outbox, cfg.Host = outbox(cfg.DB), "renamed"
	r := open(t, cfg)
	turns := r.inspect(Turn{Agent: id}).Turns
	r.ends(turns[0], end.EndTurn)
	if got := r.ends(turns[1], end.Shutdown); alive(child) || r.told(turns[1]) != end.Shutdown || *got.Cost != money.Cent || got.Text != child {
		t.Errorf("got %+v", got)
	}
	if got := r.ends(turns[2], end.EndTurn).Text; !strings.HasPrefix(got, "loaded") {
		t.Errorf("the queued turn says %q", got)
	}
}

func TestACleanRestart(t *testing.T) {
	r := newRig(t)
	turn := r.start(Spec{}, "child\nhang")
	child, queued := r.hears(turn, transcript.Text).Text, r.send(turn, "say queued")
	r.Close()
	if _, err := r.Wait(r.ctx, turn.Agent, queued.ID); alive(child) || !errors.Is(err, ErrClosed) {
		t.Errorf("child alive: %t, wait: %v", alive(child), err)
	}
	r = open(t, r.cfg)
	if got := r.ends(turn, end.Shutdown); got.Ending.Code == end.DaemonCrashed || r.ends(queued, end.EndTurn).Text != "queued" {
		t.Errorf("got %+v", got)
	}
}

func TestAnEndingWaitsForItsOutbox(t *testing.T) {
	var tries atomic.Int32
	r := newRig(t, func(c *Config) {
		tell := outbox(c.DB)
		c.Outbox = func(tx *sqldb.Tx, a Agent, t Turn) error {
			if err := tell(tx, a, t); err != nil || tries.Add(1) > 1 {
				return err
			}
			return errors.New("the disk is full")
		}
	})
	turn := r.start(Spec{}, "hi")
	if r.ends(turn, end.EndTurn); r.told(turn) != end.EndTurn || tries.Load() != 2 {
		t.Errorf("%d tries", tries.Load())
	}
}

func TestHostsShareADatabase(t *testing.T) {
	db := dbtest.Open(t, dbtest.Postgres(t))
	here, cfg := open(t, config(db, t.TempDir())), config(db, t.TempDir())
	turn := here.busy(Spec{})
	cfg.Host = "there"
	there := open(t, cfg)
	err := there.Stop(there.ctx, turn.Agent, end.Owner)
	if in := there.inspect(turn); in.Host != "here" || in.State != Running || !errors.Is(err, ErrElsewhere) {
		t.Errorf("%+v, %v", in, err)
	}
}

func TestRacingCommandsEndEachTurnOnce(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Outbox, c.Idle = outbox(c.DB), 5*time.Millisecond })
	id := r.start(Spec{Kind: "rewinder"}, "hi").Agent
	scripts := []string{"hi", "hang", "exit 1", "ask", "sleep 5ms\ntool", "late stale"}
	for range 3 {
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				for range 25 {
					time.Sleep(rand.N(20 * time.Millisecond))
					// Refusals are expected; what counts is the record afterwards.
					switch n := rand.N(9); n {
					case 0:
						_ = r.Stop(r.ctx, id, "a")
					case 1:
						_ = r.Reload(r.ctx, id, "b")
					case 2:
						_ = r.Rewind(r.ctx, id, "", "c")
					case 3:
						_, _ = r.Resume(r.ctx, id, Resumption{By: "d"})
					case 4:
						_ = r.Permit(r.ctx, id, "", agent.Allow, "e")
					default:
						_, _ = r.Send(r.ctx, id, Prompt{Text: scripts[rand.N(len(scripts))], Replace: n > 6})
					}
				}
			})
		}
		time.Sleep(rand.N(time.Second))
		r.Close()
		wg.Wait()
		r = open(t, r.cfg)
	}
	try(r.Stop(r.ctx, id, "last"))
	endings := map[string]int{}
	for e, err := range must(r.Logs(r.ctx, id, Span{})) {
		endings[must(e, err).Turn] += int(flag(e.Kind == transcript.Ended))
	}
	for _, turn := range r.inspect(Turn{Agent: id}).Turns {
		if turn.Ending == nil || r.told(turn) != turn.Ending.Reason || endings[turn.ID] != 1 || turn.Ending.Reason == end.Error {
			t.Errorf("%d endings of %+v", endings[turn.ID], turn)
		}
	}
}
