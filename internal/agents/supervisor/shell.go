package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unique"

	"github.com/finis/finis/internal/base/proc"
)

// shells keeps the environment that each agent was started from. It may hold
// logins, so it stays in memory. Only the variables that say where things are
// go to the disk, so that an agent finds its tools and its conversation after a restart.
type shells struct {
	dir string

	mu   sync.Mutex
	envs map[string]unique.Handle[string] // joined, since most agents share one
}

const separator = "\x00"

var place = regexp.MustCompile(`(?i)^(PATH|HOME|USERPROFILE|VIRTUAL_ENV|CONDA_PREFIX|\w+_(HOME|DIR|ROOT))=`)

func (s *shells) path(id string) string { return filepath.Join(s.dir, id+".places") }

// begin gives a new agent env, unless that is empty.
func (s *shells) begin(id string, env []string) error {
	if len(env) == 0 {
		return nil
	}
	s.replace(id, env)
	places := slices.DeleteFunc(slices.Clone(env), func(kv string) bool { return !place.MatchString(kv) })
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(s.path(id), []byte(strings.Join(places, separator)), 0o600)
}

// replace gives an agent env, unless that is empty. Its places stay.
func (s *shells) replace(id string, env []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(env) > 0 {
		s.envs[id] = unique.Make(strings.Join(env, separator))
	}
}

// offer gives an agent env if it has none. Otherwise it takes only another value for a
// login that it has: a shell that happens to have an API key must not move a subscriber onto that.
func (s *shells) offer(id string, env, logins []string) {
	s.mu.Lock()
	joined, known := s.envs[id]
	s.mu.Unlock()
	if !known {
		s.replace(id, env)
		return
	}
	own := strings.Split(joined.Value(), separator)
	for i, kv := range own {
		name, _, _ := strings.Cut(kv, "=")
		if value := proc.Getenv(env, name); value != "" && slices.Contains(logins, name) {
			own[i] = name + "=" + value
		}
	}
	s.replace(id, own)
}

// lost reports whether an agent was started from a shell that a restart has made finis forget.
func (s *shells) lost(id string) bool {
	s.mu.Lock()
	_, known := s.envs[id]
	s.mu.Unlock()
	_, err := os.Stat(s.path(id))
	return !known && err == nil
}

// of returns an agent's environment, with usual in place of one that is not known.
func (s *shells) of(id string, usual []string) []string {
	s.mu.Lock()
	joined, known := s.envs[id]
	s.mu.Unlock()
	env := slices.Clone(usual)
	if known {
		env = strings.Split(joined.Value(), separator)
	}
	if places, _ := os.ReadFile(s.path(id)); len(places) > 0 { // an agent that was given no environment has none
		env = append(slices.DeleteFunc(env, place.MatchString), strings.Split(string(places), separator)...)
	}
	return env
}

func (s *shells) forget(id string) error {
	s.mu.Lock()
	delete(s.envs, id)
	s.mu.Unlock()
	if err := os.Remove(s.path(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
