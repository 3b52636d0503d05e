package config

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/finis/finis/internal/base/textfile"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
)

// chatSuffix ends the name of the twin that speaks Chat to a provider of Responses.
const chatSuffix = "-chat"

// A provider is ready to call. Its preset has the provider's own dialect.
type provider struct {
	exchange.Provider
	preset catalog.Preset
	// account is the provider's name, or for a twin the name of its original.
	account string
}

// A providerSet is all the providers of a file and an environment.
type providerSet struct {
	all []provider
	// leftOut says why each provider that the environment half gives cannot be used.
	leftOut map[string]error
}

// providers returns the file's providers by name, then the environment's.
func (c *Config) providers(getenv func(string) string) (providerSet, error) {
	set := providerSet{leftOut: map[string]error{}}
	taken := map[string]bool{} // the file's names, and the presets that it has taken over
	for name := range c.Providers {
		taken[strings.ToLower(name)] = true
	}
	add := func(p provider, withTwin bool) {
		p.account = p.Name
		set.all = append(set.all, p)
		if withTwin && p.Dialect == llm.Responses && !taken[strings.ToLower(p.Name+chatSuffix)] {
			p.Name += chatSuffix
			p.Dialect = llm.Chat
			p.preset.Dialect = llm.Chat
			set.all = append(set.all, p)
		}
	}
	for _, name := range names(c.Providers) {
		written := c.Providers[name]
		p, err := c.provider(root.at("providers").at(name), name, written, getenv)
		if err != nil {
			return set, err
		}
		add(p, written.Dialect == "")
		// A key that the file sends to one address must not also go to the vendor's.
		if written.usesUsualKey(p.preset) || isNamedAs(name, p.preset) {
			taken[p.preset.Name] = true
		}
	}
	for _, preset := range catalog.Presets() {
		key, variable := preset.Key(getenv)
		// A finis key there means that this environment points tools at finis.
		if key == "" || taken[preset.Name] || strings.HasPrefix(key, keys.Prefix) {
			continue
		}
		// These variables may be meant for other programs, so a fault in them costs only that provider.
		base, err := c.usualURL(preset, getenv)
		if err := cmp.Or(err, checkSecret(variable, key)); err != nil {
			set.leftOut[preset.Name] = err
			continue
		}
		add(provider{preset: preset, Provider: exchange.Provider{
			Name: preset.Name, Dialect: preset.Dialect, BaseURL: base, Key: key, KeyHeader: preset.KeyHeader,
		}}, true)
	}
	return set, nil
}

func isNamedAs(name string, preset catalog.Preset) bool {
	own, known := catalog.FindPreset(name)
	return known && own.Name == preset.Name
}

func (c *Config) provider(at path, name string, written Provider, getenv func(string) string) (provider, error) {
	var p provider
	p.preset, _ = presetOf(name, written)
	p.preset.Dialect = cmp.Or(written.Dialect, p.preset.Dialect)
	base, err := written.BaseURL.expand(getenv)
	if err != nil {
		return p, c.errorf(at.at("base_url"), "%v", err)
	}
	p.Provider = exchange.Provider{
		Name:           name,
		Dialect:        p.preset.Dialect,
		BaseURL:        p.preset.Address(base),
		KeyHeader:      cmp.Or(written.KeyHeader, p.preset.KeyHeader),
		RelayErrorText: written.RelayErrorText,
		Timeouts:       written.Timeouts.durations(),
	}
	err = cmp.Or(
		c.setHeaders(&p, at.at("headers"), written.Headers, getenv),
		c.setKey(&p, at, written, getenv),
		c.setProxy(&p, at.at("proxy"), written.Proxy, getenv),
		c.setAuthority(&p, at.at("ca_file"), written.CAFile),
	)
	switch {
	case err != nil || base != "" || p.preset.OnlyInCloud():
	case p.preset.BaseURL != "" && !written.usesUsualKey(p.preset):
		// The address in the environment goes with the key in the environment.
		p.BaseURL = p.preset.BaseURL
	default:
		p.BaseURL, err = c.usualURL(p.preset, getenv)
		if err != nil {
			err = c.errorf(at, "needs a base_url: %v", err)
		}
	}
	if err == nil && isCloud(p.preset) {
		err = c.setCloud(&p, at, written, getenv)
	}
	return p, err
}

func (t Timeouts) durations() exchange.Timeouts {
	return exchange.Timeouts{
		Connect:    time.Duration(t.Connect),
		FirstByte:  time.Duration(t.FirstByte),
		FirstToken: time.Duration(t.FirstToken),
		Idle:       time.Duration(t.Idle),
		Buffered:   time.Duration(t.Buffered),
	}
}

func (c *Config) setHeaders(p *provider, at path, headers map[string]Template, getenv func(string) string) error {
	p.Header = http.Header{}
	return each(at, headers, func(at path, name string, written Template) error {
		value, err := written.expand(getenv)
		if err != nil {
			return c.errorf(at, "%v", err)
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return c.errorf(at, "must be on one line, with its variables' values")
		}
		p.Header.Set(name, value)
		return nil
	})
}

func (c *Config) setProxy(p *provider, at path, written Template, getenv func(string) string) error {
	if written == "" {
		return nil
	}
	address, err := written.expand(getenv)
	if err != nil {
		return c.errorf(at, "%v", err)
	}
	p.Proxy, err = url.Parse(address)
	if err != nil || p.Proxy.Host == "" ||
		!slices.Contains([]string{"http", "https", "socks5", "socks5h"}, p.Proxy.Scheme) {
		return c.errorf(at, "must be a URL that starts with http://, https:// or socks5://")
	}
	return nil
}

func (c *Config) setAuthority(p *provider, at path, file string) error {
	if file == "" {
		return nil
	}
	pem, err := textfile.Read(c.beside(file))
	if err != nil || !x509.NewCertPool().AppendCertsFromPEM(pem) {
		return c.errorf(at, "must name a readable file of PEM certificates")
	}
	p.RootCAs = pem
	return nil
}

// usualURL is where the vendor's SDK would send a call, unless that is finis itself.
func (c *Config) usualURL(p catalog.Preset, getenv func(string) string) (string, error) {
	text := p.UsualURL(getenv)
	if c.isSelf(text) {
		text = p.BaseURL
	}
	if text == "" {
		return "", errors.New(p.URLEnv + " is not set")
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
