package control

import (
	"context"
	"errors"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
)

// This file is the only way from what a caller typed to an agent or a turn. To an
// agent, whatever lies outside its own tree does not exist.

// findAgent returns the whole id of the agent that prefix names.
func (s *Service) findAgent(ctx context.Context, p Principal, prefix string) (string, error) {
	if err := ownerAndAgents.check(p); err != nil {
		return "", err
	}
	id, err := s.Agents.Resolve(ctx, p.agent, prefix)
	if errors.Is(err, supervisor.ErrNotFound) {
		return "", Errorf(
			NotFound,
			"no agent's id begins with %.40q, and none has that name; `finis ls` lists them",
			prefix,
		)
	}
	return id, s.translate(err)
}

// findTurn returns the turn that prefix names.
func (s *Service) findTurn(ctx context.Context, p Principal, prefix string) (supervisor.Result, error) {
	if err := ownerAndAgents.check(p); err != nil {
		return supervisor.Result{}, err
	}
	id, err := s.Agents.ResolveTurn(ctx, p.agent, prefix)
	if errors.Is(err, supervisor.ErrNotFound) {
		return supervisor.Result{}, Errorf(NotFound,
			"no turn's id begins with %.40q; `finis inspect` lists an agent's turns", prefix)
	}
	if err != nil {
		return supervisor.Result{}, s.translate(err)
	}
	t, err := s.Agents.Turn(ctx, id)
	return t, s.translate(err)
}

// findAgentOrTurn takes the prefix of an agent, or that of a turn with its turn_.
// For an agent, only the result's Agent is set.
func (s *Service) findAgentOrTurn(ctx context.Context, p Principal, prefix string) (supervisor.Turn, error) {
	if strings.HasPrefix(strings.ToLower(strings.TrimSpace(prefix)), supervisor.TurnPrefix) {
		t, err := s.findTurn(ctx, p, prefix)
		return t.Turn, err
	}
	id, err := s.findAgent(ctx, p, prefix)
	return supervisor.Turn{Agent: id}, err
}

// seesAgent reports whether the agent with a whole id is within p's reach.
func (s *Service) seesAgent(ctx context.Context, p Principal, id string) bool {
	_, err := s.findAgent(ctx, p, id)
	return err == nil
}

// requireFullMode is for an [Op]'s restrict. It lets an agent do through finis only what it
// could do unasked by itself. The action completes the sentence "an agent may".
func (s *Service) requireFullMode(ctx context.Context, p Principal, action string) error {
	if p.isOwner() {
		return nil
	}
	self, err := s.Agents.Inspect(ctx, p.agent)
	if err != nil || self.Mode != agent.ModeFull {
		return Errorf(Forbidden, "an agent may %s only if it runs in the full mode", action)
	}
	return nil
}
