package catalog

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// The clouds' lists in a [Catalog], by their models.dev ids.
const (
	bedrockVendor = "amazon-bedrock"
	vertexVendor  = "google-vertex"
)

// regionalPercent is the price of Claude on Bedrock and Vertex anywhere but at their global endpoints.
const regionalPercent = 110

// bedrockDefaultCeiling is sent for a caller who gives none. Bedrock takes the whole
// ceiling off the account's quota while a call runs, so the model's own would be throttled.
const bedrockDefaultCeiling = 32_000

// OnlyInCloud reports whether the provider has no address until a cloud's settings give it one.
func (p Preset) OnlyInCloud() bool { return p.Vendor == bedrockVendor || p.Vendor == vertexVendor }

// IsClaude reports whether a model's name is one of Claude's, in any provider's spelling.
func IsClaude(name string) bool { return strings.Contains(strings.ToLower(name), "claude") }

var (
	// geography begins the id of one of Bedrock's inference profiles.
	geography = regexp.MustCompile(`^(global|us|us-gov|eu|apac|jp|au|ca|in)\.`)
	// bedrockVersion ends most of Bedrock's ids, as in -v1:0.
	bedrockVersion = regexp.MustCompile(`-v\d+(:\d+)?$|-\d+:\d+$`)
)

// bedrockID returns the id of the model or the profile that an ARN names, and any other name as it is.
// An application's own profile has no such id.
func bedrockID(name string) string {
	for _, resource := range []string{":inference-profile/", ":foundation-model/"} {
		if _, id, ok := strings.Cut(name, resource); ok {
			return id
		}
	}
	return name
}

// WithoutGeography returns the id of the model behind one of Bedrock's inference profiles.
func WithoutGeography(name string) string { return geography.ReplaceAllString(bedrockID(name), "") }

// makersName returns the name that its maker has for a cloud's model:
// us.anthropic.claude-haiku-4-5-20251001-v1:0 is claude-haiku-4-5-20251001.
func makersName(name string) string {
	if maker, bare, _ := strings.Cut(WithoutGeography(name), "."); slices.Contains(makers, maker) {
		return bedrockVersion.ReplaceAllString(bare, "")
	}
	return strings.TrimSuffix(name, "@default")
}

// As returns the model that p serves under a name of its own, with the figures of the catalog's model named like.
func (c Catalog) As(p Preset, name, like string) llm.Model {
	m, ok := c.claudeInCloud(p, name, like)
	if !ok {
		m, _ = c.Like(p, like)
	}
	m.Name = name
	return m
}

// inCloud returns a model of Bedrock's or Vertex's, from the cloud's own list or from its maker's.
func (c Catalog) inCloud(p Preset, name string) (m llm.Model, listed bool) {
	own, listed := c.find(p.Vendor, bedrockID(name))
	if claude, ok := c.claudeInCloud(p, name, name); ok {
		return claude, listed
	}
	if !listed {
		own, _ = c.find(p.Vendor, WithoutGeography(name))
	}
	return overlay(c.borrow(makersName(name)), own), listed
}

// claudeInCloud returns Anthropic's model named like, at the price of the place where p runs it under name.
func (c Catalog) claudeInCloud(p Preset, name, like string) (llm.Model, bool) {
	m := c.borrow(makersName(like))
	if !p.OnlyInCloud() || !IsClaude(like) || m.Price == nil {
		return llm.Model{}, false
	}
	global := p.Region == "global"
	if p.Vendor == bedrockVendor {
		global = strings.HasPrefix(bedrockID(name), "global.")
		m.DefaultOutputTokens = bedrockDefaultCeiling
	}
	if !global {
		m.Price = scaled(m.Price, regionalPercent)
	}
	return m, true
}

func scaled(p *llm.Price, percent int64) *llm.Price {
	scale := func(r llm.Rates) llm.Rates {
		for _, rate := range []*money.USD{&r.Input, &r.Output, &r.CacheRead, &r.CacheWrite, &r.CacheWriteLong} {
			*rate = rate.Scale(percent, 100)
		}
		return r
	}
	price := *p
	price.Rates = scale(p.Rates)
	price.Long = slices.Clone(p.Long)
	for i := range price.Long {
		price.Long[i].Rates = scale(price.Long[i].Rates)
	}
	price.TierPercent = maps.Clone(p.TierPercent)
	delete(price.TierPercent, "us") // the same surcharge, as Anthropic's own API reports it
	return &price
}
