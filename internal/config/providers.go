package config

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
)

// A provider is ready to call. Its preset has the provider's own dialect.
type provider struct {
	exchange.Provider
	preset catalog.Preset
}

// providers returns the file's providers by name, then the environment's.
func (c *Config) providers(getenv func(string) string) ([]provider, error) {
	var all []provider
	taken := map[string]bool{} // names and presets that the file has used
	for name := range c.Providers {
		taken[strings.ToLower(name)] = true
	}
	add := func(p provider, bothAPIs bool) {
		all = append(all, p)
		if twin := p.Name + "-chat"; bothAPIs && p.Dialect == llm.Responses && !taken[strings.ToLower(twin)] {
			p.Name, p.Dialect, p.preset.Dialect = twin, llm.Chat, llm.Chat
			all = append(all, p)
		}
	}
	err := each(root.at("providers"), c.Providers, func(at path, name string, written Provider) error {
		p, err := c.provider(at, name, written, getenv)
		add(p, written.Dialect == "")
		taken[p.preset.Name] = true
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, preset := range catalog.Presets() {
		key, variable := preset.Key(getenv)
		// A finis key there means that this environment points tools at finis.
		if key == "" || taken[preset.Name] || strings.HasPrefix(key, keys.Prefix) {
			continue
		}
		base, err := c.usualURL(preset, getenv)
		if err := cmp.Or(err, checkSecret(variable, key)); err != nil {
			return nil, err
		}
		add(provider{preset: preset, Provider: exchange.Provider{
			Name: preset.Name, Dialect: preset.Dialect, BaseURL: base, Key: key, KeyHeader: preset.KeyHeader,
		}}, true)
	}
	return all, nil
}

func (c *Config) provider(at path, name string, w Provider, getenv func(string) string) (p provider, err error) {
	p.preset, _ = catalog.FindPreset(cmp.Or(w.Preset, name))
	p.preset.Dialect = cmp.Or(w.Dialect, p.preset.Dialect)
	p.Provider = exchange.Provider{
		Name: name, Dialect: p.preset.Dialect, BaseURL: p.preset.Address(string(w.BaseURL)),
		KeyHeader: cmp.Or(w.KeyHeader, p.preset.KeyHeader), Header: http.Header{}, RelayErrorText: w.RelayErrorText,
		Timeouts: exchange.Timeouts{
			Connect: time.Duration(w.Timeouts.Connect), FirstByte: time.Duration(w.Timeouts.FirstByte),
			FirstToken: time.Duration(w.Timeouts.FirstToken), Idle: time.Duration(w.Timeouts.Idle),
			Buffered: time.Duration(w.Timeouts.Buffered),
		},
	}
	for header, value := range w.Headers {
		p.Header.Set(header, value)
	}
	if p.Key, err = c.key(at, w, p.preset, getenv); err != nil {
		return p, err
	}
	switch {
	case w.BaseURL != "":
	case p.preset.BaseURL != "" && w.APIKeyEnv != "" && !slices.Contains(p.preset.KeyEnv, string(w.APIKeyEnv)):
		// The address in the environment goes with the key in the environment.
		p.BaseURL = p.preset.BaseURL
	default:
		if p.BaseURL, err = c.usualURL(p.preset, getenv); err != nil {
			return p, c.errorf(at, "needs a base_url: %v", err)
		}
	}
	return p, nil
}

func (c *Config) key(at path, w Provider, preset catalog.Preset, getenv func(string) string) (string, error) {
	if w.APIKeyEnv != "" {
		return c.secret(at.at("api_key_env"), w.APIKeyEnv, getenv)
	}
	key, variable := preset.Key(getenv)
	elsewhere := w.BaseURL != "" && preset.BaseURL != "" && host(string(w.BaseURL)) != host(preset.BaseURL)
	switch {
	case key == "" && len(preset.KeyEnv) > 0 && !elsewhere:
		return "", c.errorf(at, "needs a key: set %s, or name another variable in api_key_env", preset.KeyEnv[0])
	case key != "" && elsewhere && w.Preset == "":
		// A name alone must not send a vendor's key to another host.
		return "", c.errorf(at, "has its own base_url; to send %s there, add api_key_env: %[1]s, or else rename the provider", variable)
	}
	return key, checkSecret(variable, key)
}

// secret returns the value of a variable that the file names.
func (c *Config) secret(at path, v Variable, getenv func(string) string) (string, error) {
	value := strings.TrimSpace(getenv(string(v)))
	if value != "" {
		return value, checkSecret(string(v), value)
	}
	if name := string(v); name == shown(name) || name == strings.ToUpper(name) && strings.Contains(name, "_") {
		return "", c.errorf(at, "names %s, which is not set", name)
	}
	return "", c.errorf(at, "names a variable that is not set; it must hold a variable's name, not the secret itself")
}

func checkSecret(variable, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("%s holds more than one line, or a control character", variable)
	case strings.HasPrefix(value, `"`), strings.HasPrefix(value, "'"):
		return fmt.Errorf("%s begins with a quotation mark, which some env files keep; take the marks out", variable)
	case strings.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII }):
		return fmt.Errorf("%s holds a character that is not ASCII, and may be invisible; copy it again", variable)
	}
	return nil
}

// usualURL is where the vendor's SDK would send a call, unless that is finis itself.
func (c *Config) usualURL(p catalog.Preset, getenv func(string) string) (string, error) {
	text := p.UsualURL(getenv)
	if c.isSelf(text) {
		text = p.BaseURL
	}
	var u URL
	if err := u.UnmarshalText([]byte(text)); err != nil {
		return "", fmt.Errorf("%s %w", p.URLEnv, err)
	}
	return p.Address(string(u)), nil
}

// isSelf reports whether an address is this daemon's own, as in a shell whose tools point at it.
func (c *Config) isSelf(address string) bool {
	u, err := url.Parse(address)
	_, port, _ := net.SplitHostPort(string(c.Listen))
	return err == nil && u.Port() == port && (u.Hostname() == "localhost" || u.Hostname() == "127.0.0.1")
}

// host takes a URL that is known to parse.
func host(s string) string {
	u, _ := url.Parse(s)
	return u.Host
}
