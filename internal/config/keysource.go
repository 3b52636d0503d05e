package config

import (
	"cmp"
	"strings"

	"github.com/finis/finis/internal/provider/catalog"
)

// KeyVariable returns the variable from which a provider's key is read, if any.
func (c *Config) KeyVariable(provider string, getenv func(string) string) string {
	written, ok := c.Providers[provider]
	if !ok {
		provider = strings.TrimSuffix(provider, "-chat")
		written = c.Providers[provider]
	}
	preset, _ := catalog.FindPreset(cmp.Or(written.Preset, provider))
	_, usual := preset.Key(getenv)
	return cmp.Or(string(written.APIKeyEnv), usual)
}

// KeyVariables names every variable from which a provider's key may be read.
func (c *Config) KeyVariables() (names []string) {
	for _, preset := range catalog.Presets() {
		names = append(names, preset.KeyEnv...)
	}
	for _, p := range c.Providers {
		if p.APIKeyEnv != "" {
			names = append(names, string(p.APIKeyEnv))
		}
	}
	return names
}
