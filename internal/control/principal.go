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
	RoleOwner  Role = "owner"  // the person whose home it is
	RoleAgent  Role = "agent"  // an agent, which reaches only itself and its descendants
	RoleAdmin  Role = "admin"  // a token that manages keys and teams
	RoleViewer Role = "viewer" // a token that reads calls, usage, keys and teams
)

// An Access lists the roles that may call an operation.
type Access []Role

var (
	ownerOnly      = Access{RoleOwner}
	ownerAndAgents = Access{RoleOwner, RoleAgent}
	admins         = Access{RoleOwner, RoleAdmin}
	viewers        = Access{RoleOwner, RoleAdmin, RoleViewer}
	everyone       = Access{RoleOwner, RoleAdmin, RoleViewer, RoleAgent}
)

func (a Access) check(p Principal) error {
	switch {
	case slices.Contains(a, p.role):
		return nil
	case p.role == RoleViewer && slices.Contains(a, RoleAdmin):
		return Errorf(Forbidden, "this token is a viewer's, and can only read")
	}
	return Errorf(Forbidden, "only the owner may do this")
}

// A Principal is who asks for an operation. The zero value may do nothing.
type Principal struct {
	role Role
	// agent is the caller's id, if it is an agent.
	agent string
	// tokenName and tokenHash are set for an admin or a viewer.
	tokenName, tokenHash string
	// team is the ID of the team that a token is confined to. Zero reaches all.
	team     int64
	teamName string
	// relayed is set for a request that came from another daemon.
	relayed bool
}

// Owner returns the principal of the person whose home it is.
func Owner() Principal { return Principal{role: RoleOwner} }

// Role returns the kind of caller that p is.
func (p Principal) Role() Role { return p.role }

func (p Principal) isOwner() bool { return p.role == RoleOwner }

// Token returns the name of p's token, if it is an admin or a viewer.
func (p Principal) Token() string { return p.tokenName }

// Team returns the name of the team that p is confined to, if any.
func (p Principal) Team() string { return p.teamName }

// name is what endings and transcripts call p.
func (p Principal) name() string { return cmp.Or(p.agent, end.Owner) }

// actor is what the log of changes calls p. Several people read that, so the owner is not "you".
func (p Principal) actor() string {
	if p.tokenName != "" {
		return "token " + p.tokenName // so that a token named owner cannot pass for the owner
	}
	return cmp.Or(p.agent, string(RoleOwner))
}

// Authenticate returns the principal that holds token. A caller's gateway key is none.
func (s *Service) Authenticate(ctx context.Context, token string) (Principal, error) {
	switch {
	case s.Token != "" && subtle.ConstantTimeCompare([]byte(token), []byte(s.Token)) == 1:
		return Owner(), nil
	case strings.HasPrefix(token, supervisor.TokenPrefix):
		return s.authenticateAgent(ctx, token)
	case IsRoleSecret(token):
		found, err := s.tokens().Authenticate(ctx, token)
		return s.tokenPrincipal(ctx, found, err)
	}
	return Principal{}, Errorf(Unauthenticated,
		"this needs the owner's token, the file `token` in FINIS_HOME, or one from `finis tokens create`; "+
			"a gateway key does not serve")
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

// MayScrape reports whether a token with a role may read the metrics, which cover every team.
func (s *Service) MayScrape(ctx context.Context, token string) bool {
	p, err := s.Authenticate(ctx, token)
	return err == nil && viewers.check(p) == nil && p.team == 0
}
