package supervisor

import (
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
)

const unverified = " says the same of an answer that was cut off or refused, and finis could not check. With --gateway it can."

// hear takes an event of the agent's present process.
func (a *actor) hear(turnID string, e agent.Event) {
	p := a.process
	switch e := e.(type) {
	case agent.Spawned:
		a.rec.Process = &e.ID
		a.save()
	case agent.Exited:
		if p.exited = &e; p.run != nil {
			a.exited()
		}
	case agent.Conversation:
		// A conversation is worth resuming only once it has had a prompt.
		p.session = e.ID
		if prompted := p.lastOp != nil; prompted && a.rec.Session != e.ID {
			a.rec.Session = e.ID
			a.save()
		}
	case agent.Notice:
		a.note(transcript.Entry{Turn: a.rec.Turn, Kind: transcript.Notice, Text: e.Text})
	default:
		if t := a.current; t.running() && t.ID == turnID {
			a.hearTurn(t, e)
		}
	}
}

func (a *actor) hearTurn(t *liveTurn, e agent.Event) {
	note := func(entry transcript.Entry) int64 {
		entry.Turn = t.ID
		return a.note(entry)
	}
	switch e := e.(type) {
	case agent.Text:
		if at := note(transcript.Entry{Kind: transcript.Text, Text: e.Text}); !t.speaking {
			t.TextAt, t.speaking = at, true
		}
	case agent.Reasoning:
		note(transcript.Entry{Kind: transcript.Reasoning, Text: e.Text})
	case agent.ToolCall:
		t.speaking = false
		note(transcript.Entry{Kind: transcript.ToolCall, ID: e.ID, Name: e.Name, Text: e.Input})
		a.step(turn.ToolBegan{})
	case agent.ToolResult:
		note(transcript.Entry{Kind: transcript.ToolResult, ID: e.ID, Text: e.Output, Failed: e.Failed})
		a.step(turn.ToolEnded{})
	case agent.Step:
		a.step(turn.Stepped{})
	case agent.Retry:
		t.speaking = false
		note(transcript.Entry{Kind: transcript.Retry, Ending: &e.Cause})
		a.step(turn.Retrying{Cause: e.Cause, Wait: e.Wait})
	case agent.Permission:
		a.asked(t, e)
	case agent.Withdrawn:
		if i := slices.IndexFunc(a.rec.Asks, func(k ask) bool { return k.native == e.ID }); i >= 0 {
			a.answered(i)
		}
	case agent.Usage:
		if !a.rec.Gateway {
			t.Unpriced = t.Unpriced || e.Cost == nil && e.Tokens.Total() > 0
			a.charge(t.turnRecord, e.Tokens, e.Cost)
		}
	case agent.Mark:
		t.Mark = e.Value
		a.save()
	case agent.Ended:
		if e.Detail != "" && t.State.Intent == nil {
			note(transcript.Entry{Kind: transcript.Detail, Text: e.Detail})
		}
		if e.Ending.Reason == end.Auth && !a.rec.Gateway {
			note(transcript.Entry{Kind: transcript.Advice, Text: a.process.info.SignInAdvice()})
		}
		if e.Vague && e.Ending.Finished() && !a.rec.Gateway && t.State.Intent == nil {
			note(transcript.Entry{Kind: transcript.Advice, Text: a.process.info.Name + unverified})
		}
		a.step(turn.Reported{Ending: e.Ending, Vague: e.Vague})
	}
}

func (a *actor) asked(t *liveTurn, e agent.Permission) {
	if t.State.Intent != nil { // it crossed the interrupt
		a.permit(e.ID, agent.Deny)
		return
	}
	k := ask{ID: newID("req_"), native: e.ID}
	k.Offset = a.note(transcript.Entry{Turn: t.ID, Kind: transcript.Permission, ID: k.ID, Name: e.Tool, Text: e.Detail})
	a.rec.Asks = append(a.rec.Asks, k)
	a.step(turn.ToolBegan{})
}

func (a *actor) answered(i int) {
	a.rec.Asks = slices.Delete(a.rec.Asks, i, i+1)
	a.step(turn.ToolEnded{})
	a.save()
}

func (a *actor) permit(native string, d agent.Decision) {
	a.order(func(run *agent.Running) error { return run.Permit(run.Context(), native, d) })
}
