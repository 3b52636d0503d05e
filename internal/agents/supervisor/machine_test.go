package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/check"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
)

// A world drives one actor by hand, on a real database and a real transcript. It
// plays the agent, the check, a child, the clock, commits that fail and crashes,
// in any order, and remembers what each was promised.
type world struct {
	t   *rapid.T
	ctx context.Context
	s   *Supervisor
	a   *actor
	now time.Time

	failures []commitFailure // for the next commits
	owed     []message       // the answers to effects, not yet delivered
	running  *sendPrompt     // the turn that the agent is in
	commands []request       // that have no outcome yet

	accepted map[string]string // the text of each prompt that was taken, by turn
	refused  []string          // the texts of those that were not
	sent     []sendPrompt
	passed   map[string]bool // the turns whose check passed
	notices  []string
	endings  map[string]end.Ending // as first seen in the database
	crashed  bool
	calm     bool // nothing goes wrong any more
}

type commitFailure int

const (
	rolledBack commitFailure = iota
	replyLost                // it is committed, and the actor is told otherwise
)

var errDiskFull = errors.New("the disk is full")

func newWorld(t *rapid.T, cfg Config) *world {
	w := &world{
		t: t, ctx: context.Background(), s: must(build(cfg)), now: time.Now(),
		accepted: map[string]string{}, passed: map[string]bool{}, endings: map[string]end.Ending{},
	}
	w.s.store.write = w.write
	id := newID(AgentPrefix)
	rec := &agentRecord{ID: id, State: Idle, Host: cfg.Host, Lineage: "/" + id + "/"}
	rec.Spec = Spec{Kind: "rewinder", Dir: cfg.Dir, Auto: rapid.Bool().Draw(t, "auto")}
	rec.Check = rapid.SampledFrom([]string{"", "./test.sh"}).Draw(t, "check")
	try(cfg.DB.Write(w.ctx, func(tx *sqldb.Tx) error { return putAgent(tx, rec) }))
	w.load(id)
	return w
}

func (w *world) load(id string) {
	w.a = newActor(w.s, id)
	try(w.a.load(w.now))
	w.deliver(tick{})
}

func (w *world) write(ctx context.Context, f func(*sqldb.Tx) error) error {
	if len(w.failures) == 0 {
		return w.s.cfg.DB.Write(ctx, f)
	}
	failure := w.failures[0]
	w.failures = w.failures[1:]
	if failure == replyLost {
		try(w.s.cfg.DB.Write(ctx, f))
	}
	return errDiskFull
}

func (w *world) deliver(m message) {
	for _, e := range w.a.handle(w.now, m) {
		switch e := e.(type) {
		case reply:
			e.carryOut(w.s, w.a.id)
		case spawn:
			w.owed = append(w.owed, agentEvent{p: e.p, event: agent.Conversation{ID: "session"}}, processStarted{p: e.p})
		case closeProcess:
			w.owed = append(w.owed, agentEvent{p: e.p, event: agent.Exited{}})
		case takeBaseline:
			w.owed = append(w.owed, baselineTaken{})
		case examine:
			w.examine(e)
		case sendPrompt:
			w.prompted(e)
		}
	}
}

func (w *world) examine(e examine) {
	found := findings{changed: rapid.Bool().Draw(w.t, "changed")}
	if e.check != nil {
		found.check = &check.Result{}
		if !w.calm {
			found.check.Exit = rapid.IntRange(0, 1).Draw(w.t, "exit")
		}
		w.passed[w.a.current.ID] = found.check.Passed()
	}
	w.owed = append(w.owed, examined{found})
}

func (w *world) prompted(e sendPrompt) {
	turns := must(w.s.store.history(w.ctx, w.a.id))
	at := slices.IndexFunc(turns, func(t *turnRecord) bool { return t.ID == e.turn.ID })
	if at < 0 || !turns[at].Sent {
		w.t.Fatalf("%s was sent before it was stored", e.turn.ID)
	}
	if slices.ContainsFunc(turns[:at], func(t *turnRecord) bool { return t.Phase != turn.Ended }) {
		w.t.Fatalf("%s was sent before an earlier turn had ended", e.turn.ID)
	}
	if slices.ContainsFunc(w.sent, func(other sendPrompt) bool { return other.turn.ID == e.turn.ID }) {
		w.t.Fatalf("%s was sent twice", e.turn.ID)
	}
	// A prompt that was queued when a turn failed waits until one has finished.
	for _, before := range slices.Backward(turns[:at]) {
		group := before.ending().Group
		if !before.started() || group == end.Stopped {
			continue
		}
		if t := turns[at]; group != end.Finished && !t.First && !t.ForChildren && t.QueuedAt.Before(before.EndedAt) {
			w.t.Fatalf("%s ran behind %s, which ended as %s", t.ID, before.ID, before.ending().Reason)
		}
		break
	}
	w.sent, w.running = append(w.sent, e), &e
	w.owed = append(w.owed, promptTaken{e.turn.ID})
}

func (w *world) command(c command) request {
	r := request{command: c, ctx: w.ctx, outcome: make(chan outcome, 1)}
	w.deliver(r)
	return r
}

func (w *world) send(replace, scheduled bool) {
	text := fmt.Sprintf("prompt %d.", len(w.accepted)+len(w.refused))
	out := <-w.command(send{Prompt{Text: text, By: end.Owner, Replace: replace, Scheduled: scheduled}}).outcome
	if out.err == nil {
		w.accepted[out.turn.ID] = text
	} else {
		w.refused = append(w.refused, text)
	}
}

func (w *world) report(e agent.Event) {
	if r := w.running; r != nil {
		w.deliver(agentEvent{r.p, r.turn.ID, e})
	}
}

// childEnds commits a notice as a child would.
func (w *world) childEnds() {
	ended := childTurn{ID: newID(TurnPrefix), Agent: "agent_child", Ending: end.New(end.EndTurn, end.FromAgent)}
	try(w.s.cfg.DB.Write(w.ctx, func(tx *sqldb.Tx) error {
		return putNotice(tx, &agentRecord{Spec: Spec{Parent: w.a.id}}, notice{Turn: ended})
	}))
	w.notices = append(w.notices, ended.ID)
	w.owed = append(w.owed, childChanged{})
}

func (w *world) crash() {
	w.a.log.Close()
	w.a.releaseSlot()
	w.owed, w.commands = nil, nil
	w.running, w.crashed = nil, true
	// No process was started, so there is none to look for.
	rec := must(w.s.store.agent(w.ctx, w.a.id))
	rec.Process, rec.CheckProcess = nil, nil
	try(w.s.cfg.DB.Write(w.ctx, func(tx *sqldb.Tx) error { return putAgent(tx, rec) }))
	w.load(w.a.id)
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.deliver(tick{})
}

func (w *world) deliverOwed(most int) {
	for ; most > 0 && len(w.owed) > 0; most-- {
		m := w.owed[0]
		w.owed = w.owed[1:]
		w.deliver(m)
	}
}

var (
	someReasons = []end.Reason{
		end.EndTurn, end.EndTurn, end.MaxTokens, end.Refusal, end.RateLimit, end.Unreachable, end.Auth, end.Unknown,
	}
	someCommands = []command{
		stop{"you"}, reload{by: "you"}, rewind{by: "you"}, resume{Resumption{By: "you"}}, resume{Resumption{By: "you"}},
		permit{decision: agent.Allow, by: "you"},
	}
)

func (w *world) step() {
	t := w.t
	w.now = w.now.Add(time.Millisecond)
	switch rapid.IntRange(0, 15).Draw(t, "step") {
	case 0, 1:
		w.deliverOwed(10)
	case 2, 3, 4:
		w.report(agent.Ended{Ending: end.New(rapid.SampledFrom(someReasons).Draw(t, "reason"), end.FromAgent)})
	case 5, 6:
		w.send(false, rapid.Bool().Draw(t, "scheduled"))
	case 7:
		w.send(true, false)
	case 8, 9:
		w.commands = append(w.commands, w.command(rapid.SampledFrom(someCommands).Draw(t, "command")))
	case 10:
		w.report(rapid.SampledFrom([]agent.Event{agent.Text{Text: "hi"}, agent.Permission{}, agent.Exited{}}).Draw(t, "event"))
	case 11:
		w.childEnds()
	case 12:
		w.pass(time.Duration(rapid.IntRange(1, 10).Draw(t, "seconds")) * time.Second)
	case 13, 14:
		w.failures = append(w.failures, commitFailure(rapid.IntRange(0, 1).Draw(t, "failure")))
	case 15:
		w.crash()
	}
	w.deliverOwed(rapid.IntRange(0, 6).Draw(t, "deliveries"))
	for _, stored := range must(w.s.store.history(w.ctx, w.a.id)) {
		first, seen := w.endings[stored.ID]
		switch e := stored.ending(); {
		case seen && (e == nil || *e != first):
			t.Fatalf("%s ended as %s, and then as %v", stored.ID, first.Reason, e)
		case e != nil:
			w.endings[stored.ID] = *e
		}
	}
}

// calmDown lets everything work from now on, and has a person deal with what needs one.
func (w *world) calmDown() {
	w.failures, w.calm = nil, true
	for range 500 {
		w.deliverOwed(100)
		w.report(agent.Ended{Ending: end.New(end.EndTurn, end.FromAgent)})
		w.pass(10 * time.Minute)
		if len(w.owed) > 0 || w.a.rec.State != Idle || !w.a.settled() {
			continue
		}
		if len(w.a.queue) == 0 && len(must(w.s.store.notices(w.ctx, w.a.id, 1))) == 0 {
			return
		}
		w.send(false, false)
	}
	w.t.Fatalf("it never comes to rest: %+v", w.a.state)
}

func (w *world) audit() {
	t := w.t
	turns := must(w.s.store.history(w.ctx, w.a.id))
	prompts := map[string]string{}
	var all strings.Builder
	for _, e := range w.sent {
		prompts[e.turn.ID] = e.turn.Prompt
		all.WriteString(e.turn.Prompt)
	}
	for _, stored := range turns {
		e := stored.ending()
		if e == nil {
			t.Fatalf("%s has no ending", stored.ID)
			return
		}
		var told end.Reason // the table takes one row for each turn, and fails a second
		try(w.s.cfg.DB.Query(w.ctx, `SELECT reason FROM told WHERE turn = ?`, stored.ID).Scan(&told))
		checked, ran := w.passed[stored.ID]
		switch {
		case told != e.Reason:
			t.Fatalf("%s ended as %s, and hooks heard %s", stored.ID, e.Reason, told)
		case e.Finished() && prompts[stored.ID] == "":
			t.Fatalf("%s finished without a prompt", stored.ID)
		case e.Finished() && ran && !checked, e.Finished() && !ran && w.a.rec.Check != "" && stored.ResumedAs == "":
			t.Fatalf("%s finished, and its check did not pass", stored.ID)
		case stored.ResumedAs != "" && byID(turns, stored.ResumedAs) == nil:
			t.Fatalf("the step after %s is lost", stored.ID)
		}
	}
	for id, text := range w.accepted {
		stored := byID(turns, id)
		if stored == nil || prompts[id] != text && stored.ending().Group != end.Stopped && stored.ending().Reason != end.Crashed {
			t.Fatalf("%q is lost: %+v", text, stored)
		}
	}
	// Only a crash may leave a refused prompt in doubt, or repeat a notice.
	for _, text := range w.refused {
		if !w.crashed && strings.Contains(all.String(), text) {
			t.Fatalf("%q was refused, and ran", text)
		}
	}
	for _, subject := range w.notices {
		if n := strings.Count(all.String(), subject); n == 0 || n > 1 && !w.crashed {
			t.Fatalf("the agent heard %d times of %s", n, subject)
		}
	}
	for _, r := range w.commands {
		if len(r.outcome) == 0 {
			t.Fatalf("%T has no outcome", r.command)
		}
	}
}

func TestTheWholeMachine(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("/dev/shm", "finis") //nolint:usetesting // in memory, thousands of syncs cost nothing
	if err != nil {
		dir = t.TempDir()
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	cfg := config(dbtest.Open(t, dir+"/finis.db"), dir)
	cfg.Outbox = outbox(cfg.DB)
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, cfg)
		defer func() { w.a.log.Close() }()
		w.send(false, false)
		for range rapid.IntRange(10, 80).Draw(t, "steps") {
			w.step()
		}
		w.calmDown()
		w.audit()
	})
}
