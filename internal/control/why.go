package control

import (
	"context"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/billing/ledger"
)

// An Explanation is a call, or else a turn with its agent.
type Explanation struct {
	Call  *ledger.Call       `json:"call,omitzero"`
	Turn  *supervisor.Result `json:"turn,omitzero"`
	Agent *supervisor.Agent  `json:"agent,omitzero"`
}

// Why explains an agent by its last turn to end, or else by its first.
var Why = declare(Op[Ref, Explanation]{
	name:    "why",
	summary: "Explain a call, a turn or an agent.",
	access:  everyone,
	run:     (*Service).why,
})

func (s *Service) why(ctx context.Context, p Principal, in Ref) (Explanation, error) {
	if ownerAndAgents.check(p) != nil {
		return s.whyCall(ctx, p, in)
	}
	// A name comes before the ids that begin with it, as for every other command.
	if e, err := s.whyAgent(ctx, p, in); err == nil && strings.EqualFold(e.Agent.Name, strings.TrimSpace(in.ID)) {
		return e, nil
	}
	var found []Explanation
	var missing error
	for _, kind := range []struct {
		prefix  string
		explain func(context.Context, Principal, Ref) (Explanation, error)
	}{{"call_", s.whyCall}, {supervisor.TurnPrefix, s.whyTurn}, {supervisor.AgentPrefix, s.whyAgent}} {
		e, err := kind.explain(ctx, p, in)
		switch {
		case err == nil:
			found = append(found, e)
		case AsError(err).Kind != NotFound:
			return e, err
		case strings.HasPrefix(strings.TrimSpace(in.ID), kind.prefix):
			missing = err
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Explanation{}, Errorf(Conflict, "more than one id begins with %.40q", in.ID)
	case missing != nil:
		return Explanation{}, missing
	}
	return Explanation{}, Errorf(
		NotFound,
		"that is not the id of a call, a turn or an agent; `finis calls` and `finis ls` list them",
	)
}

func (s *Service) whyCall(ctx context.Context, p Principal, in Ref) (Explanation, error) {
	call, err := s.getCall(ctx, p, in)
	return Explanation{Call: call}, err
}

func (s *Service) whyTurn(ctx context.Context, p Principal, in Ref) (Explanation, error) {
	t, err := s.findTurn(ctx, p, in.ID)
	if err != nil {
		return Explanation{}, err
	}
	a, err := s.inspectAgent(ctx, p, Ref{t.Agent})
	return Explanation{Turn: &t, Agent: &a.Agent}, err
}

func (s *Service) whyAgent(ctx context.Context, p Principal, in Ref) (Explanation, error) {
	a, err := s.inspectAgent(ctx, p, in)
	if err != nil {
		return Explanation{}, err
	}
	if len(a.Turns) == 0 {
		return Explanation{}, Errorf(Conflict, "%s has had no turn", a.ID)
	}
	last := slices.MaxFunc(a.Turns, func(x, y supervisor.Turn) int { return x.EndedAt.Compare(y.EndedAt) })
	t, err := s.findTurn(ctx, p, last.ID)
	return Explanation{Turn: &t, Agent: &a.Agent}, err
}
