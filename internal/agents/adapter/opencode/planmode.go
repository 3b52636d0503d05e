package opencode

import (
	"context"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
)

// OpenCode's plan mode is an agent of its own, which may not edit and whose answer
// is the plan. finis holds back the ending of that run, and asks for approval in
// its place. What follows is another run within the same turn.

const (
	planAgent = "plan"
	// planID is the id of the request for approval.
	planID = "plan"
)

// agentName returns the agent for the next run, or nothing to leave that to OpenCode.
// A session keeps its last agent, so one that may have been planning is told otherwise.
func (s *session) agentName(ctx context.Context) (string, error) {
	if s.planning.Load() {
		return planAgent, nil
	}
	if s.host.Mode != agent.ModePlan && s.host.Resume == "" {
		return "", nil
	}
	current, all, err := s.protocol.describe(ctx, s.id)
	if current != planAgent || len(all) == 0 {
		return "", err
	}
	return all[0].ID, err
}

// emit passes an event on, unless it is the end of a plan.
func (s *session) emit(p *progress, e agent.Event) {
	if !s.planning.Load() || p.Compact {
		p.Emit(e)
		return
	}
	switch e := e.(type) {
	case agent.Step:
		p.plan.Reset()
	case agent.Text:
		p.plan.WriteString(e.Text)
	case agent.Ended:
		if plan := strings.TrimSpace(p.plan.String()); e.Ending.Finished() && plan != "" && !p.interrupted {
			p.heldBack = &e
			p.Emit(agent.Permission{ID: planID, Tool: "plan", Detail: plan, Plan: true})
			return
		}
	}
	p.Emit(e)
}

// decidePlan goes on with a prompt, or ends the turn if there is none.
func (s *session) decidePlan(approved bool, prompt string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.turn
	switch {
	case p == nil || p.heldBack == nil || !p.Open():
	case prompt == "":
		p.Emit(*p.heldBack)
	default:
		s.planning.Store(!approved)
		s.begin(p.Turn, run{id: p.runID + "+", text: prompt})
	}
}
