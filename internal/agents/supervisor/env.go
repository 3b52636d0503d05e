package supervisor

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/maphash"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/proc"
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

// gatewayRetries lets an agent behind the gateway ask again for an answer that broke off.
const gatewayRetries = 5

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
		withheld = slices.Clone(UsualKeys)
		if k.Adapter != nil {
			withheld = append(withheld, k.Adapter.Info().Credentials...)
		}
		if s.cfg.ProviderKeys != nil {
			withheld = append(withheld, s.cfg.ProviderKeys()...)
		}
	}
	var secrets []string
	if s.cfg.Secrets != nil {
		secrets = s.cfg.Secrets()
	}
	env := slices.DeleteFunc(slices.Clone(from), func(kv string) bool {
		return strings.HasPrefix(kv, "FINIS_") || slices.Contains(secrets, kv)
	})
	return slices.DeleteFunc(append(env, k.Env...), func(kv string) bool {
		name, _, _ := strings.Cut(kv, "=")
		return slices.ContainsFunc(withheld, func(w string) bool { return strings.EqualFold(w, name) })
	})
}

// environment is what the agent has as kind, and so does its check.
func (a *actor) environment(kind string) []string {
	k, _ := a.s.kind(kind) // one that is no longer configured adds nothing
	env := a.s.environ(k, a.s.shells.of(a.id, a.s.cfg.Env), a.rec.Gateway)
	return append(env, "PWD="+a.rec.Dir)
}

// loginVariables names the variables in which an agent of a kind may find a login.
func (s *Supervisor) loginVariables(kind string) []string {
	return slices.Concat(UsualKeys, s.info(kind).Credentials)
}

// loginPlaces say where an agent looks for a login that is in no variable, and where it sends it.
var loginPlaces = []string{"HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"}

// An account tells apart what has limits of its own: an agent, a model and a login.
// The login is only a number that means nothing outside this run of finis.
type account struct {
	kind, model string
	login       uint64
}

var loginSeed = maphash.MakeSeed()

func (a *actor) account() account { return a.accountOf(a.rec.Kind, a.rec.Model) }

func (a *actor) accountOf(kind, model string) account {
	if a.rec.Gateway { // its key is its own
		return account{kind, model, maphash.String(loginSeed, a.id)}
	}
	var login maphash.Hash
	login.SetSeed(loginSeed)
	env := a.environment(kind)
	for _, name := range slices.Concat(a.s.loginVariables(kind), loginPlaces) {
		fmt.Fprintln(&login, proc.Getenv(env, name))
	}
	return account{kind, model, login.Sum64()}
}

// bypassProxy returns the variables that keep an agent's calls to finis, which
// bear its key, from going to a proxy. Programs differ in which spelling they read.
func bypassProxy(env []string, finisURL string) []string {
	hosts := []string{"localhost", "127.0.0.1"}
	if u, err := url.Parse(finisURL); err == nil && !slices.Contains(hosts, u.Hostname()) {
		hosts = append(hosts, u.Hostname())
	}
	var vars []string
	upper, lower := proc.Getenv(env, "NO_PROXY"), proc.Getenv(env, "no_proxy")
	for name, value := range map[string]string{"NO_PROXY": cmp.Or(upper, lower), "no_proxy": cmp.Or(lower, upper)} {
		if value != "*" { // which only means "all" when it stands alone
			value = strings.TrimPrefix(value+","+strings.Join(hosts, ","), ",")
		}
		vars = append(vars, name+"="+value)
	}
	return vars
}

// options prepares a start. Each process gets a new token and a new secret for
// its key, so that neither is ever stored.
func (a *actor) options() (k Kind, o agent.Options, token string, err error) {
	cfg, rec := &a.s.cfg, &a.rec
	k, err = a.s.kind(rec.Kind)
	if err != nil {
		return k, o, "", err
	}
	token = TokenPrefix + rand.Text()
	identity := []string{"FINIS_AGENT_ID=" + a.id, "FINIS_URL=" + cfg.URL, "FINIS_TOKEN=" + token}
	o = agent.Options{
		Command: k.Command, Env: slices.Concat(a.environment(rec.Kind), identity),
		Dir: rec.Dir, StateDir: a.s.stateDir(a.id), Model: rec.Model, Mode: rec.Mode, Check: rec.Check,
		Resume: rec.Session, Rewind: rec.Rewind, Args: rec.Args,
	}
	if slices.Contains(k.Adapter.Info().Efforts, rec.Effort) { // an agent that has taken over may lack it
		o.Effort = rec.Effort
	}
	if rec.Since > 0 { // an agent that takes over must not find another's settings
		o.StateDir = filepath.Join(o.StateDir, "since-"+strconv.FormatInt(rec.Since, 10))
	}
	if cfg.MCP != nil && k.Adapter.Info().MCP {
		o.MCP = cfg.MCP(identity)
	}
	if rec.Gateway {
		o.Env = append(o.Env, bypassProxy(o.Env, cfg.URL)...)
		o.Gateway = &agent.Gateway{URL: cfg.URL, Retries: gatewayRetries}
		o.Gateway.Key, err = cfg.Keys.Rotate(context.Background(), a.id)
		if err != nil {
			return k, o, "", fmt.Errorf("the agent's gateway key: %w", err)
		}
		if cfg.Route != nil {
			o.Gateway.Dialect, o.Gateway.Model = cfg.Route(rec.Model)
		}
	}
	return k, o, token, os.MkdirAll(o.StateDir, 0o700)
}
