package control

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
)

// A Principal is who asks for an operation: the owner, or an agent, which
// reaches only itself and its descendants. The zero value may do nothing.
type Principal struct {
	owner bool
	agent string
	// relayed is set for a command that came from another daemon.
	relayed bool
}

// Owner returns the principal of the person whose home it is.
func Owner() Principal { return Principal{owner: true} }

// name is what endings and transcripts call p.
func (p Principal) name() string { return cmp.Or(p.agent, end.Owner) }

// Authenticate returns the principal that holds token. A caller's gateway key is none.
func (s *Service) Authenticate(ctx context.Context, token string) (Principal, error) {
	if s.Token != "" && subtle.ConstantTimeCompare([]byte(token), []byte(s.Token)) == 1 {
		return Owner(), nil
	}
	if !strings.HasPrefix(token, supervisor.TokenPrefix) {
		return Principal{}, Errorf(Unauthenticated, "this needs the owner's token, the file `token` in FINIS_HOME; a gateway key does not serve")
	}
	id, err := s.Agents.Authenticate(ctx, token)
	if errors.Is(err, supervisor.ErrNotFound) {
		err = Errorf(Unauthenticated, "this agent's token ended with its process")
	}
	return Principal{agent: id}, err
}

// mustOwn begins each operation that is the owner's alone.
func (p Principal) mustOwn() error {
	if !p.owner {
		return Errorf(Forbidden, "only the owner may do this")
	}
	return nil
}

// mustBeKnown begins each operation that an agent may ask for too.
func (p Principal) mustBeKnown() error {
	if p.agent != "" {
		return nil
	}
	return p.mustOwn()
}

// sees reports whether the agent with a whole id is within p's reach.
func (s *Service) sees(ctx context.Context, p Principal, id string) bool {
	_, err := s.findAgent(ctx, p, id)
	return err == nil
}

// findAgent is the way from a prefix to an agent that p may act on.
func (s *Service) findAgent(ctx context.Context, p Principal, prefix string) (string, error) {
	if err := p.mustBeKnown(); err != nil {
		return "", err
	}
	id, err := s.Agents.Resolve(ctx, p.agent, prefix)
	if errors.Is(err, supervisor.ErrNotFound) {
		return "", Errorf(NotFound, "no agent's id begins with %.40q; `finis ls` lists them", prefix)
	}
	return id, s.refusal(err)
}

// findTurn is findAgent for a turn.
func (s *Service) findTurn(ctx context.Context, p Principal, prefix string) (supervisor.Result, error) {
	if err := p.mustBeKnown(); err != nil {
		return supervisor.Result{}, err
	}
	id, err := s.Agents.ResolveTurn(ctx, p.agent, prefix)
	if errors.Is(err, supervisor.ErrNotFound) {
		return supervisor.Result{}, Errorf(NotFound, "no turn's id begins with %.40q; `finis inspect` lists an agent's turns", prefix)
	} else if err != nil {
		return supervisor.Result{}, s.refusal(err)
	}
	t, err := s.Agents.Turn(ctx, id)
	return t, s.refusal(err)
}

// findEither takes the prefix of an agent, or that of a turn with its turn_.
// For an agent, only Agent is set.
func (s *Service) findEither(ctx context.Context, p Principal, prefix string) (supervisor.Turn, error) {
	if strings.HasPrefix(strings.ToLower(strings.TrimSpace(prefix)), supervisor.TurnPrefix) {
		t, err := s.findTurn(ctx, p, prefix)
		return t.Turn, err
	}
	id, err := s.findAgent(ctx, p, prefix)
	return supervisor.Turn{Agent: id}, err
}
