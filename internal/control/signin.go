package control

import (
	"context"
	"errors"
	"time"

	"github.com/finis/finis/internal/control/tokens"
)

// How long a link to the dashboard lasts unused, and a browser's session.
const (
	LinkLife    = 10 * time.Minute
	SessionLife = 30 * 24 * time.Hour
)

// SignInPath is the page that a link opens.
const SignInPath = "/signin"

var errLinkUsed = Errorf(Unauthenticated, "this link was used already, or has expired")

// A Link signs one browser in to the dashboard.
type Link struct {
	Path      string    `json:"path" jsonschema:"What follows the daemon's address."`
	ExpiresAt time.Time `json:"expires_at"`
}

// CreateLink makes a link that works once. Its code is the fragment, which
// reaches neither a proxy's log nor a chat's preview.
var CreateLink = declare(Op[None, Link]{
	name:    "createLink",
	summary: "Make a link that signs one browser in, with the caller's rights.",
	access:  viewers,
	needs:   needsDaemon,
	run:     (*Service).createLink,
})

func (s *Service) createLink(ctx context.Context, p Principal, _ None) (Link, error) {
	expiry := time.Now().Add(LinkLife)
	link := Link{Path: SignInPath + "#", ExpiresAt: expiry.UTC().Truncate(time.Second)}
	if p.isOwner() {
		link.Path += s.createOwnerLink(expiry)
		return link, nil
	}
	code, err := s.tokens().CreateLink(ctx, p.tokenHash, expiry)
	link.Path += code
	return link, err
}

// SignIn trades a link's code for a session's secret.
func (s *Service) SignIn(ctx context.Context, code string) (session string, err error) {
	expiry := time.Now().Add(SessionLife)
	if !IsRoleSecret(code) {
		return s.signInOwner(code, expiry)
	}
	session, err = s.tokens().SignIn(ctx, code, expiry)
	if errors.Is(err, tokens.ErrNotFound) {
		return "", errLinkUsed
	}
	return session, err
}

// Session returns the principal of a browser that has signed in.
func (s *Service) Session(ctx context.Context, session string) (Principal, error) {
	if IsRoleSecret(session) {
		token, err := s.tokens().Session(ctx, session)
		return s.tokenPrincipal(ctx, token, err)
	}
	if !s.isOwnerSession(session) {
		return Principal{}, Errorf(Unauthenticated, "sign in with `finis open`")
	}
	return Owner(), nil
}

// SignOut ends a session.
func (s *Service) SignOut(ctx context.Context, session string) error {
	if IsRoleSecret(session) {
		return s.tokens().SignOut(ctx, session)
	}
	return s.signOutOwner(session)
}
