package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A Config says how to reach a provider. Give a Preset, or a Dialect and a BaseURL.
type Config struct {
	// Preset names a well-known provider: openai, anthropic, gemini,
	// openrouter, azure, groq, deepseek, mistral, xai, ollama, vllm or llama.cpp.
	// With no BaseURL, its key and address come from its usual environment variables.
	Preset  string
	Dialect llm.Dialect
	// BaseURL is as the vendor's own SDK takes it.
	BaseURL string
	Key     string
	// KeyHeader carries Key bare, in place of the dialect's own header.
	KeyHeader string

	// Cloud signs in to Bedrock, Vertex or Azure. Package client/cloud has the settings to put here.
	Cloud Cloud

	// Name appears in attempts, and ties signatures to this provider. It defaults
	// to the preset's name, or the base URL's host.
	Name string
	// Models gives the limits and prices of models, in place of the built-in catalog's.
	Models []llm.Model
	// Header is added to every request.
	Header   http.Header
	Timeouts Timeouts
	// Transport replaces the default, which is shared.
	Transport http.RoundTripper
}

// A Cloud adapts an endpoint to the cloud that its preset names. Only this module implements it.
type Cloud interface {
	Configure(p *exchange.Provider, preset *catalog.Preset) error
}

// Timeouts bound the waits of one attempt. A zero field takes its default, which
// leaves a reasoning model all the time it needs. Only the context limits how
// long a model may go on writing.
type Timeouts struct {
	// Connect bounds the handshakes, FirstByte the wait for headers, FirstToken
	// that for content, and Idle any silence after it.
	Connect, FirstByte, FirstToken, Idle time.Duration
}

// An Endpoint is the [Provider] that makes one HTTP request for each call.
type Endpoint struct {
	upstream *exchange.Upstream
	preset   catalog.Preset
	models   []llm.Model
	gateway  bool
}

// Open checks cfg and returns its endpoint. It makes no connection.
func Open(cfg Config) (*Endpoint, error) {
	preset, err := cfg.fillFromPreset()
	if err != nil {
		return nil, fmt.Errorf("client: %w", err)
	}
	t := cfg.Timeouts
	p := exchange.Provider{
		Name:      cmp.Or(cfg.Name, preset.Name, hostOf(cfg.BaseURL)),
		Dialect:   cfg.Dialect,
		BaseURL:   preset.Address(cfg.BaseURL),
		Key:       cfg.Key,
		KeyHeader: cmp.Or(cfg.KeyHeader, preset.KeyHeader),
		Header:    cfg.Header.Clone(),
		Transport: cfg.Transport,
		Timeouts: exchange.Timeouts{
			Connect:    t.Connect,
			FirstByte:  t.FirstByte,
			FirstToken: t.FirstToken,
			Idle:       t.Idle,
		},
	}
	if cfg.Cloud != nil {
		if err := cfg.Cloud.Configure(&p, &preset); err != nil {
			return nil, fmt.Errorf("client: provider %s: %w", p.Name, err)
		}
	}
	p.Dialect = cmp.Or(p.Dialect, preset.Dialect)
	preset.Dialect = p.Dialect
	u, err := exchange.NewUpstream(p)
	if err != nil {
		return nil, fmt.Errorf("client: %w", err)
	}
	return &Endpoint{upstream: u, preset: preset, models: slices.Clone(cfg.Models)}, nil
}

func hostOf(base string) string {
	if u, err := url.Parse(base); err == nil {
		return u.Host
	}
	return ""
}

func (cfg *Config) fillFromPreset() (catalog.Preset, error) {
	if cfg.Preset == "" {
		if cfg.Dialect == "" || cfg.BaseURL == "" {
			return catalog.Preset{}, errors.New("give a Preset, or a Dialect and a BaseURL")
		}
		return catalog.Preset{Dialect: cfg.Dialect}, nil
	}
	p, ok := catalog.FindPreset(cfg.Preset)
	if !ok {
		return p, fmt.Errorf("unknown preset %q%s", cfg.Preset, suggest.Hint(cfg.Preset, catalog.PresetNames()))
	}
	if p.OnlyInCloud() && cfg.Cloud == nil {
		return p, fmt.Errorf("the preset %s needs Config.Cloud, from package client/cloud", p.Name)
	}
	if cfg.BaseURL != "" { // a key from the environment must not follow an address from elsewhere
		return p, nil
	}
	key, _ := p.Key(os.Getenv)
	cfg.Key = cmp.Or(cfg.Key, key)
	cfg.BaseURL = p.UsualURL(os.Getenv)
	if cfg.Key == "" && cfg.Cloud == nil && p.Kind != catalog.Local && len(p.KeyEnv) > 0 {
		return p, fmt.Errorf("%s is not set", p.KeyEnv[0])
	}
	return p, nil
}

// Gateway returns the endpoint of a finis gateway, such as "http://127.0.0.1:7878".
// The gateway then knows the models' limits and prices, and does the retrying.
func Gateway(url, key string) (*Endpoint, error) {
	wantsAccount := http.Header{wire.HeaderAccount: {"yes"}}
	e, err := Open(Config{Name: "finis", Dialect: llm.Chat, BaseURL: url, Key: key, Header: wantsAccount})
	if err == nil {
		e.gateway = true
	}
	return e, err
}

func (e *Endpoint) model(name string) *llm.Model {
	if i := slices.IndexFunc(e.models, func(m llm.Model) bool { return m.Name == name }); i >= 0 {
		return &e.models[i]
	}
	if e.gateway {
		return &llm.Model{Name: name, Traits: llm.Traits{MaxCompletionTokens: true}}
	}
	m, _ := catalog.Builtin().Lookup(e.preset, name)
	return &m
}
