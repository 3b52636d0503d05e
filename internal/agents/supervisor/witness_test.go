package supervisor

import (
	"errors"
	"slices"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// admit plays the gateway. The function that it returns ends the call, at a cent.
func (r rig) admit(t Turn, id ledger.ID, side bool) (settle func(end.Reason), refusal *end.Ending) {
	c := &ledger.Call{ID: id, Agent: t.Agent, Side: side}
	return func(reason end.Reason) {
		c.Ending, c.Cost, c.Usage = end.New(reason, end.FromProvider), new(money.Cent), llm.Usage{Output: 5}
		r.Ended(c)
	}, r.Admit(c)
}

func TestTheLastMainCallCorrectsTheAgent(t *testing.T) {
	r := newRig(t)
	first := r.start(Spec{Gateway: true}, "ask")
	r.hears(first, transcript.Permission)
	for i, reason := range []end.Reason{end.ToolUse, end.MaxTokens, end.EndTurn} {
		settle, _ := r.admit(first, ledger.ID(i), reason == end.EndTurn)
		settle(reason)
	}
	try(r.Permit(r.ctx, first.Agent, "", agent.Allow, end.Owner))
	if got := r.ends(first, end.MaxTokens); *got.Cost != 3*money.Cent || got.Usage.Output != 15 || got.Rule != turn.ByCall || len(got.Evidence) != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestCallsThatSettleAfterAStop(t *testing.T) {
	r := newRig(t)
	first := r.busy(Spec{Gateway: true})
	soon, _ := r.admit(first, 1, false)
	late, _ := r.admit(first, 2, true)
	go func() {
		r.eventually("the agent reports", func() bool { return must(r.store.turn(r.ctx, first.ID)).State.Verdict != nil })
		soon(end.User)
	}()
	try(r.Stop(r.ctx, first.Agent, end.Owner))
	if got := r.ends(first, end.User); *got.Cost != money.Cent {
		t.Errorf("cost %v", got.Cost)
	}
	if _, refusal := r.admit(first, 3, false); refusal == nil {
		t.Error("a stopped agent may go on calling")
	}
	second := r.send(first, "ask")
	r.hears(second, transcript.Permission)
	late(end.Overloaded)
	try(r.Permit(r.ctx, first.Agent, "", agent.Allow, end.Owner))
	if r.ends(second, end.EndTurn).Cost != nil || *r.ends(first, end.User).Cost != 2*money.Cent || *r.inspect(first).Cost != 2*money.Cent {
		t.Errorf("got %+v", r.inspect(first))
	}
}

func TestLoopsAreStopped(t *testing.T) {
	r := newRig(t)
	for want, loop := range map[end.Reason]end.Reason{end.ContextWindow: end.ContextWindow, end.MaxTurns: end.ToolUse} {
		first := r.busy(Spec{Gateway: true, MaxTurns: turn.MaxFailures})
		calls := 0
		for ; calls < 100; calls++ {
			settle, refusal := r.admit(first, 1, false)
			if refusal != nil || must(r.Turn(r.ctx, first.ID)).Ending != nil { // the halt may be complete already
				break
			}
			settle(loop)
			settle, _ = r.admit(first, 2, true)
			settle(end.EndTurn)
		}
		if r.ends(first, want); calls != turn.MaxFailures {
			t.Errorf("%s after %d calls", want, calls)
		}
	}
}

func TestKeysAndTokens(t *testing.T) {
	r := newRig(t)
	say := func(to Turn, script string) string { return r.ends(r.send(to, script), end.EndTurn).Text }
	const secrets = "say -\nenv ACME_KEY\nenv CODEX_API_KEY\nenv FINIS_HOME"
	stranger, parent := r.start(Spec{}, "hi"), r.start(Spec{Budget: new(money.Dollar)}, "hi")
	child := r.start(Spec{Parent: parent.Agent}, "hi")
	if own, behind := say(stranger, secrets), say(child, secrets); own != "-made-upmade-up" || behind != "-" {
		t.Errorf("with its own login %q, behind the gateway %q", own, behind)
	}
	secret, token := say(child, "env FINIS_GATEWAY_KEY"), say(parent, "env FINIS_TOKEN")
	if k := must(r.cfg.Keys.Authenticate(r.ctx, secret)); k.Agent != child.Agent || k.Above().Agent != parent.Agent || *k.Above().Budget != money.Dollar {
		t.Errorf("key %+v", k)
	}
	self := must(r.Authenticate(r.ctx, token))
	tree := must(r.List(r.ctx, Filter{Under: self}))
	if self != parent.Agent || len(tree) != 2 || slices.ContainsFunc(tree, func(a Agent) bool { return a.ID == stranger.Agent }) {
		t.Errorf("%s sees %+v", self, tree)
	}
	_, outside := r.Resolve(r.ctx, self, stranger.Agent)
	_, above := r.ResolveTurn(r.ctx, child.Agent, parent.ID)
	_, looser := r.Run(r.ctx, Spec{Kind: "fake", Parent: self, Mode: agent.ModeFull}, Prompt{Text: "hi"})
	try(errors.Join(r.Reload(r.ctx, self, end.Owner), r.Archive(r.ctx, child.Agent, self, false)))
	_, stale := r.Authenticate(r.ctx, token)
	_, revoked := r.cfg.Keys.Authenticate(r.ctx, secret)
	for err, want := range map[error]error{outside: ErrNotFound, above: ErrNotFound, looser: ErrRefused, stale: ErrNotFound, revoked: keys.ErrInvalid} {
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAPluginsCallsWithoutTools(t *testing.T) {
	r := newRig(t)
	// The gateway marks each call without tools as a side call.
	const toolless, withTools = true, false
	play := func(want end.Reason, calls func(Turn)) {
		first := r.start(Spec{Gateway: true}, "ask")
		r.hears(first, transcript.Permission)
		calls(first)
		_ = r.Permit(r.ctx, first.Agent, "", agent.Allow, end.Owner) // a failed call may have halted the turn
		r.ends(first, want)
	}
	for _, reason := range []end.Reason{end.Budget, end.MaxTokens, end.UsageLimit} {
		t.Run("its one call ends "+string(reason), func(*testing.T) {
			play(reason, func(first Turn) {
				settle, _ := r.admit(first, 1, toolless)
				settle(reason)
			})
		})
	}
	t.Run("a title that began first does not hide the main call", func(*testing.T) {
		play(end.MaxTokens, func(first Turn) {
			title, _ := r.admit(first, 1, toolless)
			main, _ := r.admit(first, 2, withTools)
			main(end.MaxTokens)
			title(end.EndTurn)
		})
	})
	t.Run("they count towards the limit on calls", func(t *testing.T) {
		first := r.busy(Spec{Gateway: true, MaxTurns: 3})
		calls := 0
		for ; calls < 50; calls++ {
			settle, refusal := r.admit(first, 1, toolless)
			if refusal != nil {
				break
			}
			settle(end.EndTurn)
		}
		if r.ends(first, end.MaxTurns); calls != 3 {
			t.Errorf("%d calls went through", calls)
		}
	})
}
