package catalog

import (
	"cmp"
	"testing"

	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

func TestCloudNamesHaveTheirRegionsPrice(t *testing.T) {
	const account = "arn:aws:bedrock:us-east-1:123456789012:"
	nova := llm.Model{Price: &llm.Price{Rates: llm.Rates{Input: 6 * money.Cent}}}
	models := Builtin().With(Catalog{bedrockVendor: {"amazon.nova-lite-v1:0": nova}})
	for _, c := range []struct{ preset, region, name, like, input string }{
		{preset: "bedrock", name: "global.anthropic.claude-haiku-4-5-20251001-v1:0", input: "1"},
		{preset: "bedrock", name: "eu.anthropic.claude-haiku-4-5-20251001-v1:0", input: "1.1"},
		{preset: "bedrock", name: "anthropic.claude-opus-4-6-v1", input: "5.5"},
		{preset: "bedrock", name: account + "inference-profile/global.anthropic.claude-opus-5", input: "5"},
		{preset: "bedrock", name: account + "application-inference-profile/abc"},
		{preset: "bedrock", name: account + "application-inference-profile/abc", like: "claude-opus-5", input: "5.5"},
		{preset: "bedrock", name: "global.anthropic.claude-next", like: "anthropic/claude-opus-5", input: "5"},
		{preset: "bedrock", name: "us.amazon.nova-lite-v1:0", input: "0.06"},
		{preset: "bedrock", name: "meta.unknown-v1:0"},
		{preset: "vertex", region: "global", name: "claude-sonnet-4-5@20250929", input: "3"},
		{preset: "vertex", region: "us-east5", name: "claude-sonnet-4-5@20250929", input: "3.3"},
		{preset: "vertex", region: "us-east5", name: "gemini-2.5-flash", input: "0.3"},
		{preset: "azure", name: "claude-opus-5", input: "5"},
	} {
		t.Run(c.preset+" "+c.region+" "+c.name+" "+c.like, func(t *testing.T) {
			p, _ := FindPreset(c.preset)
			p.Region = c.region
			m, _ := models.Lookup(p, c.name)
			if c.like != "" {
				m = models.As(p, c.name, c.like)
			}
			var input string
			if m.Price != nil {
				input = m.Price.Input.String()
			}
			if input != c.input || m.Name != c.name {
				t.Errorf("%s costs %q, want %q", m.Name, input, c.input)
			}
			if IsClaude(cmp.Or(c.like, c.name)) && (m.MaxStopSequences != nil || m.MaxOutputTokens == 0) {
				t.Errorf("the limits are not Claude's: %+v", m)
			}
		})
	}
}
