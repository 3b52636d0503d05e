package control

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

// How long a link to the dashboard lasts unused, and a browser's session.
const (
	LinkLife    = 10 * time.Minute
	SessionLife = 30 * 24 * time.Hour
)

// SignInPath is the page that a link opens.
const SignInPath = "/signin"

const sessionsFile = "sessions.json"

// visitors are the browsers that may act as the owner. Each map gives the
// expiry of a secret by its digest.
type visitors struct {
	mu       sync.Mutex
	links    map[string]time.Time
	sessions map[string]time.Time // as in sessionsFile, which a restart reads again
}

// digest includes the owner's token, so that a new token ends every session.
func (s *Service) digest(secret string) string {
	sum := sha256.Sum256([]byte(s.Token + "\n" + secret))
	return hex.EncodeToString(sum[:])
}

// visiting locks the visitors, less those that have expired.
func (s *Service) visiting() *visitors {
	v := &s.visitors
	v.mu.Lock()
	if v.links == nil {
		v.links = map[string]time.Time{}
		data, _ := os.ReadFile(s.Home.Path(sessionsFile))
		if json.Unmarshal(data, &v.sessions) != nil || v.sessions == nil { // people sign in again
			v.sessions = map[string]time.Time{}
		}
	}
	expired := func(_ string, at time.Time) bool { return !time.Now().Before(at) }
	maps.DeleteFunc(v.links, expired)
	maps.DeleteFunc(v.sessions, expired)
	return v
}

func (s *Service) keepSessions() error {
	data, err := json.Marshal(s.visitors.sessions)
	if err != nil {
		return err
	}
	return s.Home.WriteFile(sessionsFile, data)
}

// A Link signs one browser in to the dashboard.
type Link struct {
	Path      string    `json:"path" jsonschema:"What follows the daemon's address."`
	ExpiresAt time.Time `json:"expires_at"`
}

// CreateLink makes a link that works once. Its code is the fragment, which
// reaches neither a proxy's log nor a chat's preview.
var CreateLink = declare(Op[None, Link]{
	name:    "createLink",
	summary: "Make a link that signs one browser in.",
	access:  ownerOnly,
	needs:   needsDaemon,
	run:     (*Service).createLink,
})

func (s *Service) createLink(_ context.Context, _ Principal, _ None) (Link, error) {
	v, code, expiry := s.visiting(), rand.Text(), time.Now().Add(LinkLife)
	defer v.mu.Unlock()
	v.links[s.digest(code)] = expiry
	return Link{SignInPath + "#" + code, expiry.UTC().Truncate(time.Second)}, nil
}

// SignIn trades a link's code for a session's secret.
func (s *Service) SignIn(code string) (session string, err error) {
	v := s.visiting()
	defer v.mu.Unlock()
	if _, ok := v.links[s.digest(code)]; !ok {
		return "", Errorf(Unauthenticated, "this link was used already, or has expired")
	}
	delete(v.links, s.digest(code))
	session = rand.Text()
	v.sessions[s.digest(session)] = time.Now().Add(SessionLife)
	return session, s.keepSessions()
}

// Session returns the principal of a browser that has signed in.
func (s *Service) Session(session string) (Principal, error) {
	v := s.visiting()
	defer v.mu.Unlock()
	if _, ok := v.sessions[s.digest(session)]; !ok {
		return Principal{}, Errorf(Unauthenticated, "sign in with `finis open`")
	}
	return Owner(), nil
}

// SignOut ends a session.
func (s *Service) SignOut(session string) error {
	v := s.visiting()
	defer v.mu.Unlock()
	delete(v.sessions, s.digest(session))
	return s.keepSessions()
}
