package control

import (
	"context"
	"errors"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
)

// A Part chooses a stretch of a list, at a cost that does not grow with the list.
type Part struct{ Skip, Limit int }

// A Page is a stretch of a list.
type Page[T any] struct {
	Items []T
	More  bool
}

// A RosterQuery chooses agents as [supervisor.Supervisor.Roster] does.
type RosterQuery struct {
	Part
	Archived bool
	With     string
}

// Roster returns agents as a tree.
func (s *Service) Roster(ctx context.Context, p Principal, in RosterQuery) (out Page[supervisor.Listed], err error) {
	if err = p.mustOwn(); err == nil {
		out.Items, out.More, err = s.Agents.Roster(ctx, in.Archived, in.Skip, in.Limit, in.With)
	}
	if err != nil || s.Relay == nil {
		return out, err
	}
	agents := make([]supervisor.Agent, len(out.Items))
	for i, a := range out.Items {
		agents[i] = a.Agent
	}
	err = s.locate(ctx, agents)
	for i, a := range agents {
		out.Items[i].Agent = a
	}
	return out, err
}

// AgentKinds returns the names by which agents can be run.
func (s *Service) AgentKinds(_ context.Context, p Principal, _ None) ([]string, error) {
	return guarded(s, p.mustBeKnown(), func() ([]string, error) { return s.Agents.Kinds(), nil })
}

// FirstPrompt returns what an agent was first asked, or nothing if another host has that.
func (s *Service) FirstPrompt(ctx context.Context, p Principal, in Ref) (string, error) {
	id, err := s.findAgent(ctx, p, in.ID)
	if err != nil {
		return "", err
	}
	e, _ := s.Agents.Transcripts().At(id, 0)
	return e.Text, nil
}

// CallerKeys returns the keys that are not agents', newest first.
func (s *Service) CallerKeys(ctx context.Context, p Principal, in Part) (out Page[Key], err error) {
	if err := p.mustOwn(); err != nil {
		return out, err
	}
	stored, err := s.Keys.Page(ctx, in.Skip, in.Limit+1)
	if err != nil {
		return out, err
	}
	out.More = len(stored) > in.Limit
	for _, k := range stored[:min(len(stored), in.Limit)] {
		budgets, err := s.Records.Budgets(ctx, k) // singly, since many agents' keys may lie between two
		if err != nil {
			return out, err
		}
		out.Items = append(out.Items, describeKey(k, budgets[0]))
	}
	return out, nil
}

// KeyBudget returns a key's money, or nil if there is no such key. An agent's key has its id for a name.
func (s *Service) KeyBudget(ctx context.Context, p Principal, in KeyName) (*ledger.Budget, error) {
	return guarded(s, p.mustOwn(), func() (*ledger.Budget, error) {
		k, err := s.Keys.Get(ctx, in.Name)
		if errors.Is(err, keys.ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		budgets, err := s.Records.Budgets(ctx, k)
		if err != nil {
			return nil, err
		}
		return &budgets[0], nil
	})
}
