package supervisor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/money"
)

// meddle is a command that reaches into an actor.
type meddle func(*actor)

func (m meddle) run(a *actor) outcome {
	m(a)
	return outcome{}
}

// fillDisk makes every write to an agent's transcript fail, until free is called.
func (r rig) fillDisk(of Turn) (free func()) {
	if _, err := os.Stat("/dev/full"); err != nil {
		testenv.Missing(r.t, "/dev/full")
	}
	try(os.Symlink("/dev/full", filepath.Join(r.cfg.Dir, "transcripts", "full.jsonl")))
	other := must(r.logs.Writer("full"))
	swap := func() { try(r.ask(r.ctx, of.Agent, meddle(func(a *actor) { a.log, other = other, a.log })).err) }
	swap()
	return swap
}

func TestAFullDiskInMidAnswer(t *testing.T) {
	r, p := puppetRig(t)
	first := r.start(Spec{}, "hi")
	playing := p.next(r)
	playing.Emit(agent.Text{Text: "line 1\n"})
	free := r.fillDisk(first)
	playing.Emit(agent.Text{Text: "line 2\n"})
	playing.Emit(agent.Permission{ID: "p", Tool: "Bash", Detail: "rm -rf ~/photos"})
	if got := <-playing.replies; got != string(agent.Deny) || len(r.inspect(first).Requests) > 0 {
		t.Errorf("a request that cannot be shown got %q", got)
	}
	if _, err := r.Send(r.ctx, first.Agent, Prompt{Text: "more"}); err == nil {
		t.Error("it took a prompt that it cannot keep")
	}
	free()
	playing.Emit(agent.Text{Text: "line 3\n"})
	playing.end(end.EndTurn)
	if got := r.ends(first, end.Error); got.Ending.Code != end.OutputLost || got.Text != "line 1\nline 3\n" {
		t.Errorf("got %#v with %q", got.Ending, got.Text)
	}
	if got := r.hears(first, transcript.Cut).Text; !strings.Contains(got, "no space left") {
		t.Errorf("the transcript says %q", got)
	}
}

func TestAnAllowThatTheAgentCannotTakeIsRecordedAsADenial(t *testing.T) {
	r := newRig(t)
	first := r.start(Spec{}, `request "toolCall":{"toolCallId":"c","title":"deploy"},"options":[`+
		`{"optionId":"always","kind":"allow_always"},{"optionId":"no","kind":"reject_once"}]`+"\nhang")
	r.hears(first, transcript.Permission)
	try(r.Permit(r.ctx, first.Agent, "", agent.Allow, end.Owner))
	if got := r.hears(first, transcript.Text).Text; got != "no" {
		t.Errorf("the agent was told %q", got)
	}
	r.eventually("the last decision is finis's denial", func() bool {
		entries, _, err := r.logs.Back(first.Agent, 0, 0, 10)
		try(err)
		entries = slices.DeleteFunc(entries, func(e transcript.Entry) bool { return e.Kind != transcript.Decision })
		last := entries[len(entries)-1]
		return last.Text == string(agent.Deny) && last.Name == ByFinis
	})
}

func TestAFloodIsCutShort(t *testing.T) {
	r, p := puppetRig(t)
	first := r.start(Spec{}, "hi")
	playing, chunk := p.next(r), strings.Repeat("x", 1<<20)
	for playing.Open() && r.ctx.Err() == nil {
		playing.Emit(agent.ToolResult{Output: chunk})
	}
	r.eventually("it ends", func() bool { return r.inspect(first).Ending != nil })
	size := must(os.Stat(filepath.Join(r.cfg.Dir, "transcripts", first.Agent+".jsonl"))).Size()
	if e := r.inspect(first).Ending; e.Code != end.OutputLost || size > transcript.MaxTurnBytes+1<<10 {
		t.Errorf("%#v after %d bytes", e, size)
	}
	last, _, err := r.logs.Back(first.Agent, size-1<<10, 0, 5)
	if try(err); !slices.ContainsFunc(last, func(e transcript.Entry) bool { return e.Kind == transcript.Cut }) {
		t.Errorf("it ends with %+v", last)
	}
}

func TestCommandsOnAFullDiskSayWhy(t *testing.T) {
	r := newRig(t)
	var full atomic.Bool
	r.store.write = func(ctx context.Context, f func(*sqldb.Tx) error) error {
		if full.Load() {
			return errDiskFull
		}
		return r.cfg.DB.Write(ctx, f)
	}
	first := r.busy(Spec{})
	full.Store(true)
	if err := r.Stop(r.ctx, first.Agent, end.Owner); !errors.Is(err, errDiskFull) {
		t.Errorf("stop: %v", err)
	}
	err := r.Archive(r.ctx, first.Agent, end.Owner, true)
	size := must(os.Stat(filepath.Join(r.cfg.Dir, "transcripts", first.Agent+".jsonl"))).Size()
	if !errors.Is(err, errDiskFull) || size > 0 {
		t.Errorf("delete: %v, leaving %d bytes", err, size)
	}
	full.Store(false)
	try(r.Archive(r.ctx, first.Agent, end.Owner, true))
}

func TestATurnThatDidNotFinishHoldsTheQueue(t *testing.T) {
	r, p := puppetRig(t)
	first := r.start(Spec{}, "write the migration")
	playing := p.next(r)
	deploy, announce := r.send(first, "now deploy it"), r.send(first, "announce it")
	playing.end(end.Refusal)
	if got := must(r.WaitAs(r.ctx, "", first.Agent, "")); got.ID != first.ID {
		t.Errorf("a wait for the agent gave %+v", got)
	}
	must(r.Send(r.ctx, first.Agent, Prompt{Text: "on a schedule", Scheduled: true}))
	r.Close()
	r = open(t, r.cfg)
	if in := r.inspect(first); in.State != Idle || !in.QueueHeld || in.Queued != 3 || in.Ending.Reason != end.Refusal {
		t.Fatalf("got %+v", in.Agent)
	}
	r.hears(deploy, transcript.Waiting)
	expect := func(prompt string, reason end.Reason) {
		playing := p.next(r)
		if playing.Prompt != prompt {
			t.Fatalf("%q ran, and not %q", playing.Prompt, prompt)
		}
		playing.end(reason)
		r.ends(Turn{Agent: first.Agent, ID: playing.ID}, reason)
	}
	r.send(first, "put another way")
	expect("put another way", end.Overloaded)
	must(r.Resume(r.ctx, first.Agent, Resumption{By: end.Owner}))
	expect("put another way", end.EndTurn)
	expect("now deploy it", end.Unknown)
	try(r.Stop(r.ctx, first.Agent, end.Owner))
	r.ends(announce, end.User)
	must(r.Send(r.ctx, first.Agent, Prompt{Text: "later", Scheduled: true}))
	expect("later", end.EndTurn)
}

func TestLimitsBoundAPromptWithItsSteps(t *testing.T) {
	r, p := puppetRig(t)
	first := r.start(Spec{Auto: true, MaxTurns: 3}, "hi")
	for range 3 {
		playing := p.next(r)
		playing.Emit(agent.Step{})
		playing.end(end.MaxTokens)
	}
	if got := must(r.WaitAs(r.ctx, "", first.Agent, "")); !got.Capped || len(r.inspect(first).Turns) != 3 {
		t.Errorf("--max-turns: %+v", got.Turn)
	}

	first = r.start(Spec{Auto: true, TimeoutMS: time.Hour.Milliseconds()}, "hi")
	p.next(r).end(end.MaxTokens)
	step := must(r.store.turn(r.ctx, p.next(r).ID))
	left := step.State.Deadline.Sub(step.StartedAt) + r.ends(first, end.MaxTokens).Duration()
	if step.Tally.RanMS == 0 || (left-time.Hour).Abs() > 2*time.Millisecond {
		t.Errorf("--timeout: the two turns may take %s", left)
	}
}

func TestIdleProcessesAreBounded(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Limits.Running = 2 })
	var pids []string
	for range 5 {
		pids = append(pids, r.ends(r.start(Spec{}, "pid"), end.EndTurn).Text)
	}
	r.eventually("the oldest are gone", func() bool { return !slices.ContainsFunc(pids[:3], alive) })
	if !alive(pids[3]) || !alive(pids[4]) {
		t.Error("the newest are gone too")
	}
}

func TestCallsToFinisAvoidAProxy(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Env = append(c.Env, "HTTP_PROXY=http://127.0.0.1:1", "no_proxy=.corp") })
	got := r.ends(r.start(Spec{Gateway: true}, "env NO_PROXY\nsay |\nenv no_proxy"), end.EndTurn).Text
	if got != ".corp,localhost,127.0.0.1|.corp,localhost,127.0.0.1" {
		t.Errorf("got %q", got)
	}
}

func TestTheBudgetIsItsKeys(t *testing.T) {
	r := newRig(t)
	first := r.start(Spec{Budget: new(money.Dollar)}, "hi")
	try(r.cfg.Keys.SetBudget(r.ctx, first.Agent, 2*money.Dollar))
	if *r.inspect(first).Budget != 2*money.Dollar || *must(r.List(r.ctx, Filter{}))[0].Budget != 2*money.Dollar {
		t.Errorf("it shows %s", r.inspect(first).Budget)
	}
	try(r.Archive(r.ctx, first.Agent, end.Owner, false))
	if *r.inspect(first).Budget != 2*money.Dollar {
		t.Errorf("once archived, it shows %s", r.inspect(first).Budget)
	}
}

func TestAQueuedPromptSplitsNoAnswer(t *testing.T) {
	r, p := puppetRig(t)
	first := r.start(Spec{}, "hi")
	playing := p.next(r)
	playing.Emit(agent.Text{Text: "```go\nfunc "})
	r.send(first, "queued")
	playing.Emit(agent.Text{Text: "main()\n```"})
	r.inspect(first)
	entries, _, err := r.logs.Back(first.Agent, 0, 0, 2)
	if try(err); entries[0].Text != "```go\nfunc main()\n```" || entries[1].Text != "queued" {
		t.Errorf("got %+v", entries)
	}
}
