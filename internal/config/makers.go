package config

import "github.com/finis/finis/internal/gateway/route"

// makers lists the providers that a model's bare name may reach although the catalog lacks it.
func (d directory) makers(providers []provider) (makers []route.Maker) {
	for _, p := range providers {
		if p.Name != p.account || d.secondary[p.Name] {
			continue
		}
		for _, prefix := range p.preset.ModelPrefixes() {
			makers = append(makers, route.Maker{Provider: p.Name, Prefix: prefix})
		}
	}
	return makers
}

func chatTwins(providers []provider) map[string]string {
	twins := map[string]string{}
	for _, p := range providers {
		if p.Name == p.account+chatSuffix {
			twins[p.account] = p.Name
		}
	}
	return twins
}
