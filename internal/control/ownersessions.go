package control

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

const sessionsFile = "sessions.json"

// ownerSessions are the browsers that may act as the owner. They are kept in the
// home, since the owner's token is one home's too. Each map gives a secret's expiry by its digest.
type ownerSessions struct {
	mu       sync.Mutex // guards the rest
	links    map[string]time.Time
	sessions map[string]time.Time // as in sessionsFile, which a restart reads again
}

// digest includes the owner's token, so that a new token ends every session.
func (s *Service) digest(secret string) string {
	sum := sha256.Sum256([]byte(s.Token + "\n" + secret))
	return hex.EncodeToString(sum[:])
}

// lockOwnerSessions returns those that have not expired. The caller unlocks them.
func (s *Service) lockOwnerSessions() *ownerSessions {
	v := &s.ownerSessions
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

func (s *Service) saveOwnerSessions() error {
	data, err := json.Marshal(s.ownerSessions.sessions)
	if err != nil {
		return err
	}
	return s.Home.WriteFile(sessionsFile, data)
}

func (s *Service) createOwnerLink(expiry time.Time) (code string) {
	v := s.lockOwnerSessions()
	defer v.mu.Unlock()
	code = rand.Text()
	v.links[s.digest(code)] = expiry
	return code
}

func (s *Service) signInOwner(code string, expiry time.Time) (session string, err error) {
	v := s.lockOwnerSessions()
	defer v.mu.Unlock()
	if _, ok := v.links[s.digest(code)]; !ok {
		return "", errLinkUsed
	}
	delete(v.links, s.digest(code))
	session = rand.Text()
	v.sessions[s.digest(session)] = expiry
	return session, s.saveOwnerSessions()
}

func (s *Service) isOwnerSession(session string) bool {
	v := s.lockOwnerSessions()
	defer v.mu.Unlock()
	_, ok := v.sessions[s.digest(session)]
	return ok
}

func (s *Service) signOutOwner(session string) error {
	v := s.lockOwnerSessions()
	defer v.mu.Unlock()
	delete(v.sessions, s.digest(session))
	return s.saveOwnerSessions()
}
