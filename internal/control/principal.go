package control

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"slices"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
)

// A Role is a kind of caller.
type Role string

// The roles.
const (
	RoleOwner Role = "owner" // the person whose home it is
	RoleAgent Role = "agent" // an agent, which reaches only itself and its descendants
)

// An Access lists the roles that may call an operation.
type Access []Role

var (
	ownerOnly      = Access{RoleOwner}
	ownerAndAgents = Access{RoleOwner, RoleAgent}
)

func (a Access) check(p Principal) error {
	if !slices.Contains(a, p.role) {
		return Errorf(Forbidden, "only the owner may do this")
	}
	return nil
}

// A Principal is who asks for an operation. The zero value may do nothing.
type Principal struct {
	role Role
	// agent is the caller's id, if it is an agent.
	agent string
	// relayed is set for a request that came from another daemon.
	relayed bool
}

// Owner returns the principal of the person whose home it is.
func Owner() Principal { return Principal{role: RoleOwner} }

// Role returns the kind of caller that p is.
func (p Principal) Role() Role { return p.role }

func (p Principal) isOwner() bool { return p.role == RoleOwner }

// name is what endings and transcripts call p.
func (p Principal) name() string { return cmp.Or(p.agent, end.Owner) }

// Authenticate returns the principal that holds token. A caller's gateway key is none.
func (s *Service) Authenticate(ctx context.Context, token string) (Principal, error) {
	switch {
	case s.Token != "" && subtle.ConstantTimeCompare([]byte(token), []byte(s.Token)) == 1:
		return Owner(), nil
	case strings.HasPrefix(token, supervisor.TokenPrefix):
		return s.authenticateAgent(ctx, token)
	}
	return Principal{}, Errorf(Unauthenticated,
		"this needs the owner's token, the file `token` in FINIS_HOME; a gateway key does not serve")
}

func (s *Service) authenticateAgent(ctx context.Context, token string) (Principal, error) {
	id, err := s.Agents.Authenticate(ctx, token)
	if errors.Is(err, supervisor.ErrNotFound) {
		return Principal{}, Errorf(Unauthenticated, "this agent's token ended with its process")
	}
	if err != nil {
		return Principal{}, err
	}
	return Principal{role: RoleAgent, agent: id}, nil
}
