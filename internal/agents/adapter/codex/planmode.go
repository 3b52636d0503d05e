package codex

import (
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
)

// In plan mode Codex ends its turn with the plan, and its own interface then
// offers to begin another that carries it out. finis keeps its turn open over
// both, so that a plan is approved like any other request.

// askPlan stands where a request's method and id would, for a plan that waits.
const askPlan = "plan"

// proposePlan asks for approval, in place of the ending of Codex's turn.
func (s *session) proposePlan(t *turn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.id = ""
	if t.stopping { // the interrupt came too late for Codex
		t.Emit(interrupted)
		return
	}
	s.asks.Store(askPlan, ask{method: askPlan})
	t.Emit(agent.Permission{ID: askPlan, Tool: "plan", Detail: t.proposal, Plan: true})
}

var interrupted = agent.Ended{Ending: end.Ending{Reason: end.Provider, Native: "interrupted"}}

func (s *session) approvePlan() error {
	s.planning.Store(false)
	return s.goOn(agent.Approval)
}

// rejectPlan has Codex plan again if there is a reason to go by, and otherwise ends the turn.
func (s *session) rejectPlan(reason string) error {
	if reason != "" {
		return s.goOn(agent.Denial(reason))
	}
	s.turn.Load().Emit(agent.Ended{Ending: end.Ending{Reason: end.EndTurn, Native: "completed"}})
	return nil
}

// goOn begins another of Codex's turns within the same one of finis's.
func (s *session) goOn(prompt string) error {
	t := s.newTurn(s.turn.Load().Turn)
	t.marked = true // a rewind goes back to before the first
	return s.begin(t, []input{{Type: "text", Text: prompt}})
}
