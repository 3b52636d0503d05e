package catalog

import (
	"cmp"
	"net/url"
	"strings"
)

// UsualURL returns the address that the vendor's own SDK would use. A key for
// another server sits in the same variable as the vendor's, and must not reach the vendor.
func (p Preset) UsualURL(getenv func(string) string) string {
	if p.URLEnv == "" {
		return p.BaseURL
	}
	return cmp.Or(strings.TrimSpace(getenv(p.URLEnv)), p.BaseURL)
}

// Address adds the path of the provider's API to an address that has none.
func (p Preset) Address(base string) string {
	if u, err := url.Parse(base); err == nil && base != "" && p.URLPath != "" && strings.Trim(u.Path, "/") == "" {
		return u.JoinPath(p.URLPath).String()
	}
	return base
}
