package supervisor

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
)

// What ids and agents' tokens begin with.
const (
	AgentPrefix = "agent_"
	TurnPrefix  = "turn_"
	TokenPrefix = "finisagent_"
)

// UsualKeys are the providers' credentials that agents pick up unasked.
var UsualKeys = []string{
	"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "CODEX_API_KEY",
	"GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENROUTER_API_KEY",
}

const idLength = 12

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:idLength]) }

func hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

func (s *Supervisor) kind(name string) (Kind, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k, ok := s.cfg.Kinds[name]
	if !ok {
		known := strings.Join(slices.Sorted(maps.Keys(s.cfg.Kinds)), ", ")
		return k, fmt.Errorf("%w: no agent is called %.40q; there are %s", ErrInvalid, name, known)
	}
	return k, nil
}

func (s *Supervisor) stateDir(id string) string { return filepath.Join(s.cfg.Dir, "agents", id) }

// environ is an agent's environment, less what it must not have. The daemon's
// own FINIS_ variables hold the owner's token and the way to its home.
func (s *Supervisor) environ(k Kind, from []string, gateway bool) []string {
	var withheld []string
	if gateway {
		withheld = slices.Concat(UsualKeys, k.Adapter.Info().Credentials)
		if s.cfg.ProviderKeys != nil {
			withheld = append(withheld, s.cfg.ProviderKeys()...)
		}
	}
	var secrets []string
	if s.cfg.Secrets != nil {
		secrets = s.cfg.Secrets()
	}
	env := slices.DeleteFunc(slices.Clone(from), func(kv string) bool { return strings.HasPrefix(kv, "FINIS_") || slices.Contains(secrets, kv) })
	return slices.DeleteFunc(append(env, k.Env...), func(kv string) bool {
		name, _, _ := strings.Cut(kv, "=")
		return slices.ContainsFunc(withheld, func(w string) bool { return strings.EqualFold(w, name) })
	})
}

// options prepares a start. Each process gets a new token and a new secret for
// its key, so that neither is ever stored.
func (a *actor) options() (Kind, agent.Options, error) {
	cfg, rec := &a.s.cfg, a.rec
	k, err := a.s.kind(rec.Kind)
	if err != nil {
		return k, agent.Options{}, err
	}
	token := TokenPrefix + rand.Text()
	rec.TokenHash = hash(token)
	identity := []string{"FINIS_AGENT_ID=" + rec.ID, "FINIS_URL=" + cfg.URL, "FINIS_TOKEN=" + token}
	env := a.s.environ(k, a.s.shells.of(rec.ID, cfg.Env), rec.Gateway)
	o := agent.Options{
		Command: k.Command, Env: slices.Concat(env, identity, []string{"PWD=" + rec.Dir}),
		Dir: rec.Dir, StateDir: a.s.stateDir(rec.ID), Model: rec.Model, Mode: rec.Mode,
		Resume: rec.Session, Rewind: rec.Rewind,
	}
	if cfg.MCP != nil && k.Adapter.Info().MCP {
		o.MCP = cfg.MCP(identity)
	}
	if rec.Gateway {
		o.Gateway = &agent.Gateway{URL: cfg.URL}
		if o.Gateway.Key, err = cfg.Keys.Rotate(context.Background(), rec.ID); err != nil {
			return k, o, fmt.Errorf("the agent's gateway key: %w", err)
		}
		if cfg.Route != nil {
			o.Gateway.Dialect, o.Gateway.Model = cfg.Route(rec.Model)
		}
	}
	return k, o, os.MkdirAll(o.StateDir, 0o700)
}
