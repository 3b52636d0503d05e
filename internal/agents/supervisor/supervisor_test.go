package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/llm"
)

func TestLifeOfAnAgent(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		r := open(t, config(db, t.TempDir()))
		events := r.Subscribe(r.ctx)
		first := r.start(Spec{}, "say CANARY before\ntool\nsay CANARY \nsay after")
		if got := r.ends(first, end.EndTurn); got.Text != "CANARY after" || got.Cost != nil || len(got.Evidence) != 1 {
			t.Errorf("got %+v", got)
		}
		var seen []string
		for len(seen) < 4 {
			e := <-events
			seen = append(seen, string(e.Kind)+" "+string(e.State))
		}
		if got := strings.Join(seen, ", "); got != "state starting, state running, state idle, turn_ended idle" {
			t.Errorf("events: %s", got)
		}
		failed := r.send(first, `error {"code":-32603,"message":"CANARY"}`)
		if got := must(r.Wait(r.ctx, first.Agent, "")); got.ID != failed.ID || got.Detail != "CANARY" {
			t.Errorf("got %+v", got)
		}
		try(db.Query(r.ctx, `SELECT record FROM agents UNION ALL SELECT record FROM turns`).Each(func(row sqldb.Row) error {
			var record []byte
			if try(row.Scan(&record)); strings.Contains(string(record), "CANARY") {
				t.Errorf("content in the database: %s", record)
			}
			return nil
		}))

		asking, running := r.start(Spec{}, "ask"), r.busy(Spec{})
		r.eventually("it asks", func() bool { return r.inspect(asking).State == NeedsInput })
		if l := must(r.List(r.ctx, Filter{})); len(l) != 3 || l[0].ID != asking.Agent || l[1].ID != first.Agent || l[2].ID != running.Agent {
			t.Errorf("list %+v", l)
		}
		request := r.inspect(asking).Requests[0]
		try(r.Permit(r.ctx, asking.Agent, request.ID, agent.Allow, end.Owner))
		if got := r.ends(asking, end.EndTurn); got.Text != "yes" || request.Detail != "rm -r build" {
			t.Errorf("%+v was answered %q", request, got.Text)
		}

		if must(r.Resolve(r.ctx, "", first.Agent[6:14])) != first.Agent || must(r.ResolveTurn(r.ctx, "", first.ID)) != first.ID {
			t.Error("a prefix found something else")
		}
		for prefix, want := range map[string]error{AgentPrefix: ErrInvalid, "": ErrInvalid, "%": ErrNotFound, "\x00": ErrNotFound} {
			if _, err := r.Resolve(r.ctx, "", prefix); !errors.Is(err, want) {
				t.Errorf("prefix %q: %v", prefix, err)
			}
		}

		try(r.Archive(r.ctx, running.Agent, end.Owner, false))
		r.ends(running, end.User)
		if _, err := r.Send(r.ctx, running.Agent, Prompt{Text: "hi"}); !errors.Is(err, ErrRefused) {
			t.Errorf("a prompt for an archived agent: %v", err)
		}
		try(r.Archive(r.ctx, first.Agent, end.Owner, true))
		_, err := r.Inspect(r.ctx, first.Agent)
		if files := must(os.ReadDir(r.cfg.Dir + "/transcripts")); !errors.Is(err, ErrNotFound) || len(files) != 2 || len(must(r.List(r.ctx, Filter{}))) != 1 {
			t.Errorf("after deleting: %v, %d transcripts", err, len(files))
		}
	})
}

func TestStopAlwaysWorks(t *testing.T) {
	r := newRig(t)
	for name, script := range map[string]string{
		"obeys":          "",
		"claims success": `oncancel {"stopReason":"end_turn","usage":{"inputTokens":0,"outputTokens":0}}` + "\nlate stale\n",
		"ignores it":     "oncancel\n",
	} {
		turn := r.start(Spec{}, script+"child\nhang")
		child, queued := r.hears(turn, transcript.Text).Text, r.send(turn, "say never")
		try(r.Stop(r.ctx, turn.Agent, "ci"))
		if got := r.ends(turn, end.User); got.Ending.Summary != "Stopped by ci" || got.Usage.Source != llm.Absent {
			t.Errorf("%s: %+v", name, got)
		}
		r.ends(queued, end.User)
		try(r.Reload(r.ctx, turn.Agent, end.Owner))
		if alive(child) {
			t.Errorf("%s: its child is left", name)
		}
		if got := r.ends(r.send(turn, "session"), end.EndTurn); !strings.HasPrefix(got.Text, "loaded s") {
			t.Errorf("%s: the next turn says %q", name, got.Text)
		}
	}
	for _, turn := range []Turn{r.start(Spec{Kind: "hang"}, "hi"), r.start(Spec{}, "ask\nhang")} {
		r.eventually("it is stuck", func() bool { in := r.inspect(turn); return in.Kind == "hang" || in.State == NeedsInput })
		try(r.Stop(r.ctx, turn.Agent, end.Owner))
		if r.ends(turn, end.User); r.inspect(turn).State != Idle {
			t.Errorf("got %+v", r.inspect(turn))
		}
	}
}

func TestCauses(t *testing.T) {
	r := newRig(t)
	turn := r.busy(Spec{})
	queued := r.send(turn, "say queued")
	replacement := must(r.Send(r.ctx, turn.Agent, Prompt{Text: "say new\nhang", By: "parent", Replace: true}))
	if got := r.ends(turn, end.Replace); got.Ending.By != "parent" {
		t.Errorf("got %#v", got.Ending)
	}
	r.hears(replacement, transcript.Text)
	if err := r.Rewind(r.ctx, turn.Agent, "", end.Owner); !errors.Is(err, ErrRefused) || r.inspect(turn).State != Running {
		t.Errorf("a rewind that cannot be: %v", err)
	}
	try(r.Reload(r.ctx, turn.Agent, end.Owner))
	r.ends(replacement, end.Reload)
	r.ends(queued, end.EndTurn)
	if turns := r.inspect(turn).Turns; turns[1].ID != replacement.ID {
		t.Errorf("turns out of order: %+v", turns)
	}
	r.ends(r.start(Spec{TimeoutMS: 300}, "hang"), end.Timeout)
	r.ends(r.start(Spec{MaxTurns: 2}, "tool\ntool\ntool\nhang"), end.MaxTurns)
	r.ends(r.start(Spec{MaxTurns: 2}, "tool\nsay done"), end.EndTurn)
	r.ends(r.start(Spec{}, `result {"stopReason":"end_turn","_meta":{"vendor/errorMessage":"Quota exceeded"}}`), end.UsageLimit)
}

func TestRewind(t *testing.T) {
	r := newRig(t)
	adapter := r.cfg.Kinds["rewinder"].Adapter.(*rewinder)
	one := r.start(Spec{Kind: "rewinder"}, "one")
	two, three := r.send(one, "two"), r.send(one, "three\nhang")
	r.hears(three, transcript.Text)
	try(r.Rewind(r.ctx, one.Agent, "", end.Owner))
	try(r.Rewind(r.ctx, one.Agent, "", end.Owner))
	if !r.ends(three, end.Rewind).Rewound || !r.ends(two, end.EndTurn).Rewound || r.ends(one, end.EndTurn).Rewound {
		t.Error("the wrong turns are marked as rewound")
	}
	r.ends(r.send(one, "four"), end.EndTurn)
	if got := adapter.last().Rewind; *got != (agent.Rewind{Kept: one.ID, Dropped: two.ID, Prompts: 2}) {
		t.Errorf("got %+v", got)
	}
	try(r.Rewind(r.ctx, one.Agent, one.ID, end.Owner))
	r.ends(r.send(one, "five"), end.EndTurn)
	if got := adapter.last(); got.Resume != "" || got.Rewind != nil {
		t.Errorf("no new conversation: %+v", got)
	}
}

func TestDeaths(t *testing.T) {
	r := newRig(t)
	turn := r.start(Spec{}, "child\nexit 1")
	if got := r.ends(turn, end.Crashed); got.Ending.Native != "exit_1" || !strings.Contains(got.Detail, "on order") || alive(got.Text) {
		t.Errorf("in a turn: %+v", got)
	}
	var pid int
	must(fmt.Sscan(r.ends(r.send(turn, "pid"), end.EndTurn).Text, &pid))
	try(must(os.FindProcess(pid)).Kill())
	r.released(turn)
	if in := r.inspect(turn); in.State != Idle || len(in.Turns) != 2 || !in.Ending.Finished() {
		t.Errorf("between turns: %+v", in)
	}
}

func TestAnIdleAgentGivesUpItsProcess(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Idle = time.Millisecond })
	turn := r.start(Spec{}, "pid")
	pid := r.ends(turn, end.EndTurn).Text
	r.released(turn)
	if got := r.ends(r.send(turn, "session"), end.EndTurn).Text; got != "loaded s"+pid || alive(pid) {
		t.Errorf("got %q", got)
	}
	r.ends(turn, end.EndTurn)
}

func TestUnrulyOutput(t *testing.T) {
	r := newRig(t)
	turn := r.start(Spec{}, "raw Welcome!\nraw {\"cut\nraw [1]\nbig 21000000")
	if got := r.ends(turn, end.EndTurn); len(got.Text) != 21000000 || r.hears(turn, transcript.Notice).Text != "Welcome!" {
		t.Errorf("%d bytes of text", len(got.Text))
	}
}

func TestFailuresToStart(t *testing.T) {
	r := newRig(t)
	if _, err := r.Run(r.ctx, Spec{Kind: "missing", Dir: t.TempDir()}, Prompt{Text: "hi"}); !strings.Contains(fmt.Sprint(err), "npm install") {
		t.Errorf("missing: %v", err)
	}
	if got := r.ends(r.start(Spec{Kind: "auth"}, "hi"), end.Auth); !strings.Contains(got.Advice, "sign in") {
		t.Errorf("signed out: %+v", got)
	}
	if got := r.ends(r.start(Spec{Kind: "exit"}, "hi"), end.Error); !strings.Contains(got.Advice, "exit status 2") || got.Detail != "cannot start\n" {
		t.Errorf("exits: %+v", got)
	}
	cfg := config(r.cfg.DB, t.TempDir())
	cfg.Startup = 100 * time.Millisecond
	r = open(t, cfg)
	r.ends(r.start(Spec{Kind: "hang"}, "hi"), end.Timeout)
}

func TestResume(t *testing.T) {
	r := newRig(t)
	turn := r.start(Spec{}, `result {"stopReason":"max_tokens"}`)
	r.ends(turn, end.MaxTokens)
	if got := r.ends(must(r.Resume(r.ctx, turn.Agent, Resumption{By: end.Owner})), end.EndTurn); got.Text != GoOn {
		t.Errorf("got %q", got.Text)
	}
	if _, err := r.Resume(r.ctx, turn.Agent, Resumption{By: end.Owner}); !errors.Is(err, ErrRefused) {
		t.Errorf("after a success: %v", err)
	}
	r.ends(r.send(turn, `result {"_meta":{"finis/ending":{"reason":"rate_limit","retry_after_ms":200}}}`), end.RateLimit)
	if got := r.ends(must(r.Resume(r.ctx, turn.Agent, Resumption{By: end.Owner})), end.RateLimit); got.NotBefore.IsZero() || got.StartedAt.Before(got.NotBefore) {
		t.Errorf("it did not wait: %+v", got)
	}
	r.ends(r.send(turn, `error {"code":-32003,"data":{"resetsAt":"2100-01-01T00:00:00Z"}}`), end.UsageLimit)
	waiting := must(r.Resume(r.ctx, turn.Agent, Resumption{By: end.Owner}))
	if in := r.inspect(turn); in.State != Waiting || in.Until.Year() != 2100 {
		t.Errorf("got %+v", in.Agent)
	}
	r.ends(must(r.Send(r.ctx, turn.Agent, Prompt{Text: "now", Replace: true})), end.EndTurn)
	r.ends(waiting, end.Replace)
}

func BenchmarkList1000(b *testing.B) {
	r := open(b, config(dbtest.Open(b, dbtest.SQLite(b)), b.TempDir()))
	turn := r.start(Spec{}, "hi")
	r.ends(turn, end.EndTurn)
	rec := must(r.store.agent(r.ctx, turn.Agent))
	try(r.cfg.DB.Write(r.ctx, func(tx *sqldb.Tx) error {
		for range 999 {
			rec.ID = newID(AgentPrefix)
			try(putAgent(tx, rec))
		}
		return nil
	}))
	for b.Loop() {
		must(r.List(r.ctx, Filter{}))
	}
}

func BenchmarkTurn(b *testing.B) {
	r := open(b, config(dbtest.Open(b, dbtest.SQLite(b)), b.TempDir()))
	turn := r.start(Spec{}, "hi")
	for b.Loop() {
		r.ends(r.send(turn, "hi"), end.EndTurn)
	}
}
