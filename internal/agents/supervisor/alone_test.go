package supervisor

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/sqldb"
)

var colours = agent.Question{ID: "q", Items: []agent.QuestionItem{{Text: "Which colour?", Choices: []string{"Red"}}}}

func TestAPersonAnswersAQuestion(t *testing.T) {
	r, p := puppetRig(t)
	first := r.start(Spec{}, "hi")
	playing := p.next(r)
	r.send(first, "queued before")
	playing.Emit(colours)
	must(r.Send(r.ctx, first.Agent, Prompt{Text: "on a schedule", Scheduled: true}))
	in := r.inspect(first)
	if in.State != NeedsInput || in.Question != "Which colour?" || in.Requests[0].Questions[0].Choices[0] != "Red" {
		t.Fatalf("got %+v", in)
	}
	if err := r.Permit(r.ctx, first.Agent, "", agent.Allow, end.Owner); !errors.Is(err, ErrRefused) {
		t.Errorf("allowing a question: %v", err)
	}
	if got := r.send(first, "Blue"); got.ID != first.ID || <-playing.replies != "Blue" {
		t.Errorf("the answer became %+v", got)
	}
	if in := r.inspect(first); in.State != Running || in.Queued != 2 {
		t.Errorf("got %+v", in.Agent)
	}
}

func TestAnAgentLeftAloneDecidesForItself(t *testing.T) {
	r, p := puppetRig(t)
	for name, c := range map[string]struct {
		spec      Spec
		scheduled bool
	}{
		"in the full mode": {spec: Spec{Mode: agent.ModeFull}},
		"under --auto":     {spec: Spec{Auto: true}},
		"on a schedule":    {scheduled: true},
	} {
		c.spec.Kind, c.spec.Dir = "fake", t.TempDir()
		must(r.Run(r.ctx, c.spec, Prompt{Text: "hi", Scheduled: c.scheduled}))
		playing := p.next(r)
		playing.Emit(colours)
		if got := <-playing.replies; got != decideYourself {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestAListShowsTheLastLine(t *testing.T) {
	r, p := puppetRig(t)
	first := r.start(Spec{}, "hi")
	playing := p.next(r)
	for _, piece := range []string{"I looked.", "\n\nStrings, or ", "only numbers?", "\n"} {
		playing.Emit(agent.Text{Text: piece})
	}
	playing.end(end.EndTurn)
	r.ends(first, end.EndTurn)
	if got := must(r.List(r.ctx, Filter{}))[0]; got.State != Idle || got.LastLine != "Strings, or only numbers?" {
		t.Errorf("got %+v", got)
	}
}

func TestWhatAnAgentIsDoingShows(t *testing.T) {
	slow := make(chan time.Time, 10)
	r, p := puppetRig(t, func(c *Config) {
		c.SlowTool = 50 * time.Millisecond
		c.ToolSlow = func(_ *sqldb.Tx, _ Agent, _ string, since time.Time) error {
			slow <- since
			return nil
		}
	})
	first := r.start(Spec{}, "hi")
	playing := p.next(r)
	for range 20 {
		playing.Emit(agent.Retry{Cause: end.Ending{Reason: end.Unreachable}, Wait: 30 * time.Second})
	}
	if in := r.inspect(first); in.State != Running || in.Retrying.Cause.Reason != end.Unreachable {
		t.Errorf("in an outage: %+v", in.Agent)
	}
	playing.Emit(agent.ToolCall{ID: "t", Name: "Bash", Input: "npm run dev"})
	since := <-slow
	if in := r.inspect(first); in.Retrying != nil || *in.Activity != (Activity{"Bash", "npm run dev", since}) {
		t.Errorf("in a tool call: %+v", in.Agent)
	}
	playing.end(end.EndTurn)
	if r.ends(first, end.EndTurn); r.inspect(first).Activity != nil || len(slow) > 0 {
		t.Error("the call outlived its turn, or was reported twice")
	}
}

func TestAParentWaitsForItsChildren(t *testing.T) {
	r := newRig(t)
	parent, free := r.gate(Spec{Check: "true"})
	child := r.busy(Spec{Parent: parent.Agent})
	free()
	first := r.ends(parent, end.EndTurn)
	if in := r.inspect(parent); in.State != Waiting || !in.ForChildren || first.ResumedAs == "" || first.Check != nil {
		t.Fatalf("%+v after %+v", in.Agent, first.Turn)
	}
	r.ends(r.send(parent, "meanwhile"), end.EndTurn)
	must(r.Send(r.ctx, child.Agent, Prompt{Text: "say all done", Replace: true}))
	last := must(r.WaitAs(r.ctx, "", parent.Agent, ""))
	if !strings.Contains(last.Text, "> all done") || !last.Check.Passed || r.inspect(parent).State != Idle {
		t.Errorf("its last turn is %+v", last)
	}

	r.hears(r.send(child, "say again\nhang"), transcript.Text)
	r.eventually("it waits again", func() bool { return r.inspect(parent).State == Waiting })
	try(r.Stop(r.ctx, parent.Agent, end.Owner))
	if got := must(r.WaitAs(r.ctx, "", parent.Agent, "")); got.Ending.Reason != end.User {
		t.Errorf("stopped while it waits, it reads %s", got.Ending)
	}
}

func TestChildrenWakeAParentOnlySoOften(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Limits.NoticeTurns = 2 })
	parent := r.start(Spec{Auto: true}, "hi")
	child, permit := r.gate(Spec{Parent: parent.Agent})
	r.news(parent, r.inspect(child).Requests[0].ID)
	permit()
	r.news(parent, child.ID)
	third := r.send(child, "again")
	r.eventually("it needs a person", func() bool { return r.inspect(parent).Ending.Reason == end.MaxTurns })
	if in := r.inspect(parent); in.State != Idle || !strings.Contains(in.Step.Advice, "limits.notice_turns") {
		t.Errorf("got %+v", in.Agent)
	}
	if _, err := r.Send(r.ctx, parent.Agent, Prompt{Text: "again", By: parent.Agent}); !errors.Is(err, ErrRefused) {
		t.Errorf("a prompt to itself: %v", err)
	}
	must(r.Resume(r.ctx, parent.Agent, Resumption{By: end.Owner}))
	r.news(parent, third.ID)
}

func (t puppetTurn) limited(until time.Time) {
	t.Emit(agent.Ended{Ending: end.Ending{Reason: end.UsageLimit, ResetsAt: until}})
}

func TestTheTaskGoesOnWithTheNextAgent(t *testing.T) {
	second := newPuppet()
	r, p := puppetRig(t, func(c *Config) { c.Kinds["second"] = second.kind() })
	first := r.start(Spec{Kind: "fake, second", Auto: true, Model: "its-own"}, "Write the parser.")
	playing := p.next(r)
	playing.Emit(agent.ToolCall{ID: "t", Name: "Write", Input: "lexer.go"})
	playing.limited(time.Now().Add(time.Hour))

	taking := second.next(r)
	for _, want := range []string{"Write the parser.", "> called Write: lexer.go", "usage_limit"} {
		if !strings.Contains(taking.Prompt, want) {
			t.Errorf("no %q in:\n%s", want, taking.Prompt)
		}
	}
	if o := taking.host.Options; o.Dir != playing.host.Dir || o.Model != "" || o.Resume != "" {
		t.Errorf("it was started with %+v", o)
	}
	taking.limited(time.Now().Add(2 * time.Hour))
	got := r.ends(Turn{Agent: first.Agent, ID: taking.ID}, end.UsageLimit)
	back := must(r.Turn(r.ctx, got.ResumedAs))
	if wait := time.Until(back.NotBefore); got.Kind != "second" || back.Kind != "fake" || wait.Round(time.Hour) != time.Hour {
		t.Errorf("with both limited, %s goes on in %s", back.Kind, wait)
	}
}

func TestResumeWithAnotherAgentOrModel(t *testing.T) {
	second := newPuppet()
	r, p := puppetRig(t, func(c *Config) { c.Kinds["second"] = second.kind() })
	first := r.start(Spec{Auto: true}, "Write the parser.")
	p.next(r).limited(time.Now().Add(time.Hour))
	r.ends(first, end.UsageLimit)
	if _, err := r.Resume(r.ctx, first.Agent, Resumption{Kind: "nobody"}); !errors.Is(err, ErrInvalid) {
		t.Errorf("an unknown agent: %v", err)
	}
	smaller := must(r.Resume(r.ctx, first.Agent, Resumption{Model: "small"}))
	playing := p.next(r)
	if playing.host.Model != "small" || playing.Prompt != "Write the parser." {
		t.Errorf("%q went to %q", playing.Prompt, playing.host.Model)
	}
	playing.end(end.Auth)
	r.ends(smaller, end.Auth)
	must(r.Resume(r.ctx, first.Agent, Resumption{Kind: "second"}))
	if got := second.next(r).Prompt; !strings.Contains(got, "Write the parser.") || r.inspect(first).Kind != "second" {
		t.Errorf("got %q", got)
	}
}

func TestNoAgentStartsIntoAKnownLimit(t *testing.T) {
	r, p := puppetRig(t)
	first := r.start(Spec{Auto: true}, "one")
	p.next(r).limited(time.Now().Add(time.Hour))
	r.ends(first, end.UsageLimit)
	second := r.start(Spec{Auto: true}, "two")
	r.ends(second, end.UsageLimit)
	if a, b := r.inspect(first), r.inspect(second); b.State != Waiting || a.Until.Equal(b.Until) || len(p.turns) > 0 {
		t.Errorf("they go on at %s and %s, after %d prompts", a.Until, b.Until, len(p.turns))
	}
}

func TestAStopWhileWaitingCanBeResumed(t *testing.T) {
	r, p := puppetRig(t)
	first := r.start(Spec{Auto: true}, "Do the steps.")
	playing := p.next(r)
	playing.Emit(agent.Text{Text: "Step 1 is done."})
	playing.limited(time.Now().Add(time.Hour))
	r.ends(first, end.UsageLimit)
	try(r.Stop(r.ctx, first.Agent, end.Owner))
	step := must(r.Resume(r.ctx, first.Agent, Resumption{By: end.Owner}))
	prompt := must(r.logs.At(first.Agent, step.Offset)).Text
	if time.Until(step.NotBefore) < 50*time.Minute || !strings.Contains(prompt, "usage_limit") || strings.Contains(prompt, "Do the steps") {
		t.Errorf("at %s it is told %q", step.NotBefore, prompt)
	}
}

func TestASecondAccountTakesOver(t *testing.T) {
	const login = "CLAUDE_CODE_OAUTH_TOKEN"
	shell := func(token string) []string { return []string{"PATH=/usr/bin:/bin", login + "=" + token} }
	r, p := puppetRig(t)
	first := must(r.Run(r.ctx, Spec{Kind: "fake", Dir: t.TempDir()}, Prompt{Text: "hi", Env: shell("first")}))
	p.next(r).limited(time.Now().Add(time.Hour))
	r.ends(first, end.UsageLimit)
	uses := func(t Turn, want string) {
		playing := p.next(r)
		if got := playing.host.Getenv(login) + playing.host.Getenv("ANTHROPIC_API_KEY"); got != want {
			r.t.Errorf("it has %q, want %q", got, want)
		}
		playing.end(end.EndTurn)
		r.ends(t, end.EndTurn)
	}
	uses(must(r.Resume(r.ctx, first.Agent, Resumption{Env: shell("by resume")})), "by resume")
	uses(must(r.Send(r.ctx, first.Agent, Prompt{Text: "hi", Env: shell("by send")})), "by send")
	try(r.Reload(r.ctx, first.Agent, end.Owner, shell("by reload")...))
	uses(must(r.Send(r.ctx, first.Agent, Prompt{Text: "hi", Env: []string{"ANTHROPIC_API_KEY=stray"}})), "by reload")

	r.Close()
	r = open(t, r.cfg)
	forgotten := r.send(first, "hi")
	p.next(r).end(end.Auth)
	if got := r.ends(forgotten, end.Auth).Advice; !strings.Contains(got, "`finis resume hi`") {
		t.Errorf("after a restart, the advice is %q", got)
	}
}

func TestPlansOutlastARestart(t *testing.T) {
	r, p := puppetRig(t)
	first := r.start(Spec{}, "hi")
	playing, reset := p.next(r), time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	playing.host.Emit(agent.Plan{Windows: []agent.PlanWindow{
		{Name: "5h", Used: 1, ResetsAt: reset.Add(-2 * time.Hour)}, {Name: "week", Used: 0.41, ResetsAt: reset},
	}})
	playing.end(end.EndTurn)
	r.ends(first, end.EndTurn)
	r.Close()
	got := open(t, r.cfg).Plans()
	if len(got) != 1 || got[0].Windows[0] != (PlanWindow{Name: "5h"}) || got[0].Windows[1] != (PlanWindow{"week", 41, reset}) {
		t.Errorf("got %+v", got)
	}
}

func TestDrainingCostsNoTurn(t *testing.T) {
	r := newRig(t)
	parent, free := r.gate(Spec{})
	behind := r.send(parent, "hi")
	drained := r.Drain()
	stranger := r.start(Spec{}, "hi")
	r.ends(r.start(Spec{Parent: parent.Agent}, "hi"), end.EndTurn) // its parent may be waiting for it
	select {
	case <-drained:
		t.Fatal("a turn still runs")
	default:
	}
	free()
	<-drained
	r.Close()
	if must(r.Turn(r.ctx, behind.ID)).Ending != nil || must(r.Turn(r.ctx, stranger.ID)).Ending != nil {
		t.Error("a new turn began")
	}
	r = open(t, r.cfg)
	for _, turn := range []Turn{parent, behind, stranger} {
		r.ends(turn, end.EndTurn)
	}
}

func TestAnAgentThatRollsBackLosesNothing(t *testing.T) {
	p := newPuppet()
	p.rollsBack = true
	r := newRig(t, func(c *Config) { c.Kinds["fake"] = p.kind() })
	first := r.start(Spec{}, "Do the steps.")
	playing := p.next(r)
	playing.Emit(agent.Text{Text: "I will"})
	playing.end(end.Disconnected)
	r.ends(first, end.Disconnected)

	again := must(r.Resume(r.ctx, first.Agent, Resumption{By: end.Owner}))
	playing = p.next(r)
	playing.Emit(agent.ToolCall{ID: "t", Name: "Bash"})
	playing.Emit(agent.Retry{Cause: end.Ending{Reason: end.RateLimit}, Wait: time.Hour})
	if r.ends(again, end.RateLimit); playing.Prompt != "Do the steps." || !playing.Open() {
		t.Errorf("it was told %q; interrupted: %t", playing.Prompt, !playing.Open())
	}
}

func TestALimitKeepsTheResetOfItsRetries(t *testing.T) {
	r, p := puppetRig(t)
	first := r.start(Spec{}, "hi")
	playing, reset := p.next(r), time.Now().Add(5*time.Second)
	playing.Emit(agent.Retry{Cause: end.Ending{Reason: end.UsageLimit, ResetsAt: reset}})
	playing.end(end.UsageLimit)
	if got := r.ends(first, end.UsageLimit).Ending; !got.ResetsAt.Equal(reset) || got.Next != end.Wait {
		t.Errorf("got %#v", got)
	}
}
