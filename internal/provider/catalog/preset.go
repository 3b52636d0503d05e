package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/finis/finis/llm"
)

// A Preset is what is known of a provider before any configuration. One with
// only a Dialect describes a provider of which nothing is known.
type Preset struct {
	Name    string
	Dialect llm.Dialect
	// BaseURL is empty if each customer has their own.
	BaseURL string
	// URLEnv is the variable from which the vendor's SDK takes another address,
	// and URLPath the path of the API at an address that has none.
	URLEnv, URLPath string
	// KeyEnv lists the variables that usually hold the key. The first that is set wins.
	KeyEnv []string
	// KeyHeader carries the key bare, in place of the dialect's own header.
	KeyHeader string
	// Vendor is the provider's own list in a [Catalog].
	Vendor string
	Kind   Kind
	// ChatStops is the most stop sequences that its Chat API takes. Zero declares no limit.
	ChatStops int64
	// Traits hold for each of its models.
	Traits llm.Traits
	// StatesCost is set if its answers say what they cost.
	StatesCost bool
	// Region is where a provider in a cloud is set to run.
	Region string
	// Starter is a cheap model for a first call, if one is known.
	Starter string
}

// A Kind says what a maker's model name means at a provider.
type Kind int

// The kinds.
const (
	Relay     Kind = iota // the maker's model at the maker's price
	OwnPrices             // the maker's model at the provider's price
	Local                 // nothing: its owner names the models
)

// geminiStops is the Gemini API's limit on stop sequences.
const geminiStops = 5

// Presets lists the providers that finis knows.
func Presets() []Preset {
	openAI := llm.Traits{MaxCompletionTokens: true}
	hosted := func(name, url, starter string, traits llm.Traits) Preset {
		return Preset{
			Name: name, Dialect: llm.Chat, BaseURL: url, KeyEnv: []string{strings.ToUpper(name) + "_API_KEY"},
			Vendor: name, Kind: OwnPrices, Traits: traits, Starter: starter,
			StatesCost: name == "openrouter" || name == "xai",
		}
	}
	// as is for a provider whose list or variable is not named after it.
	as := func(vendor, keyEnv string, p Preset) Preset {
		p.Vendor = vendor
		p.KeyEnv = []string{keyEnv}
		return p
	}
	return []Preset{
		{
			Name: "anthropic", Dialect: llm.Anthropic, BaseURL: "https://api.anthropic.com",
			URLEnv: "ANTHROPIC_BASE_URL",
			KeyEnv: []string{"ANTHROPIC_API_KEY"}, Vendor: "anthropic", Starter: "claude-haiku-5-5",
		},
		{
			Name: "openai", Dialect: llm.Responses, BaseURL: "https://api.openai.com/v1", URLEnv: "OPENAI_BASE_URL",
			KeyEnv: []string{"OPENAI_API_KEY"}, Vendor: "openai", ChatStops: 4, Traits: openAI, Starter: "gpt-6-luna",
		},
		{
			Name: "google", Dialect: llm.Gemini, BaseURL: "https://generativelanguage.googleapis.com",
			URLEnv: "GOOGLE_GEMINI_BASE_URL", KeyEnv: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, Vendor: "google",
			Starter: "gemini-3.5-flash-lite",
		},
		{
			Name: "azure", Dialect: llm.Responses, URLEnv: "AZURE_OPENAI_ENDPOINT", URLPath: "/openai/v1",
			KeyEnv: []string{"AZURE_OPENAI_API_KEY"}, KeyHeader: "api-key", Vendor: "azure", ChatStops: 4,
			Traits: openAI,
		},
		{Name: "bedrock", Dialect: llm.Converse, Vendor: bedrockVendor, Starter: "global.anthropic.claude-haiku-5-5"},
		{Name: "vertex", Dialect: llm.Gemini, Vendor: vertexVendor, Starter: "gemini-3.5-flash-lite"},
		hosted("openrouter", "https://openrouter.ai/api/v1", "openai/gpt-6-luna", llm.Traits{}),
		hosted("groq", "https://api.groq.com/openai/v1", "openai/gpt-oss-20b", llm.Traits{}),
		hosted("deepseek", "https://api.deepseek.com", "deepseek-flash", llm.Traits{
			ReasoningContent: true, LegacyMaxTokens: true, NoDeveloperRole: true,
		}),
		hosted("mistral", "https://api.mistral.ai/v1", "mistral-small-latest", llm.Traits{
			NoStreamOptions: true, ShortCallIDs: true, LegacyMaxTokens: true, NoDeveloperRole: true,
			PrefillPrefix:  true,
			RejectedFields: []string{"seed", "store", "user"},
		}),
		as("moonshotai", "MOONSHOT_API_KEY", hosted("moonshot", "https://api.moonshot.ai/v1", "", llm.Traits{
			NoDeveloperRole: true,
		})),
		hosted("zai", "https://api.z.ai/api/paas/v4", "", llm.Traits{LegacyMaxTokens: true, NoDeveloperRole: true}),
		as("alibaba", "DASHSCOPE_API_KEY", hosted("qwen", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "",
			llm.Traits{NoDeveloperRole: true})),
		hosted("minimax", "https://api.minimax.io/v1", "", llm.Traits{SystemFirst: true}),
		hosted("perplexity", "https://api.perplexity.ai", "sonar", llm.Traits{
			LegacyMaxTokens: true, AlternatingRoles: true,
		}),
		hosted("xai", "https://api.x.ai/v1", "grok-4.3", llm.Traits{ReasoningBeyondCeiling: true}),
		{
			Name: "ollama", Dialect: llm.Chat, BaseURL: "http://127.0.0.1:11434/v1", Kind: Local,
			Traits: llm.Traits{LegacyMaxTokens: true}, // it passes over the other name in silence
		},
		{Name: "lmstudio", Dialect: llm.Chat, BaseURL: "http://127.0.0.1:1234/v1", Kind: Local},
		{Name: "vllm", Dialect: llm.Chat, BaseURL: "http://127.0.0.1:8000/v1", Kind: Local},
		{Name: "llama.cpp", Dialect: llm.Chat, BaseURL: "http://127.0.0.1:8080/v1", Kind: Local},
	}
}

var otherNames = map[string]string{
	"gemini": "google", "llamacpp": "llama.cpp", "llama-cpp": "llama.cpp", "lm-studio": "lmstudio",
	"kimi": "moonshot", "glm": "zai", "z.ai": "zai", "dashscope": "qwen",
}

// FindPreset returns the preset of that name, or of one of its other names, in any letter case.
func FindPreset(name string) (Preset, bool) {
	name = strings.ToLower(name)
	name = cmp.Or(otherNames[name], name)
	all := Presets()
	if i := slices.IndexFunc(all, func(p Preset) bool { return p.Name == name }); i >= 0 {
		return all[i], true
	}
	return Preset{}, false
}

// Key returns the provider's key from the first usual variable that is set,
// and that variable's name.
func (p Preset) Key(getenv func(string) string) (key, variable string) {
	for _, name := range p.KeyEnv {
		if key := strings.TrimSpace(getenv(name)); key != "" {
			return key, name
		}
	}
	return "", ""
}

// shape adds what holds for each of the provider's models.
func (p Preset) shape(m llm.Model) llm.Model {
	if (p.OnlyInCloud() || p.Name == "azure") && IsClaude(m.Name) { // a cloud serves it in Anthropic's own dialect
		return m
	}
	m.Traits = m.Traits.Over(p.Traits)
	m.StatesCost = p.StatesCost
	// These makers want reasoning back with tool results. Resellers, some of which reject the field, put a prefix
	// before the names.
	family, _, _ := strings.Cut(m.Name, "-")
	if family == "kimi" || family == "glm" || family == "deepseek" {
		m.Traits.ReasoningContent = true
	}
	if family == "deepseek" && !m.Traits.MaxCompletionTokens { // it passes over the other name in silence
		m.Traits.LegacyMaxTokens = true
	}
	switch {
	case p.Dialect == llm.Gemini:
		m.MaxStopSequences = new(int64(geminiStops))
	case p.Dialect == llm.Chat && p.ChatStops > 0:
		m.MaxStopSequences = new(p.ChatStops)
	}
	return m
}

// Speaks reports whether the provider may serve d at its usual address.
func (p Preset) Speaks(d llm.Dialect) bool {
	openAI := func(d llm.Dialect) bool { return d == llm.Chat || d == llm.Responses }
	return d == p.Dialect || openAI(d) && openAI(p.Dialect) || p.Kind == Local || p.OnlyInCloud()
}

// PresetNames lists the names of [Presets].
func PresetNames() (names []string) {
	for _, p := range Presets() {
		names = append(names, p.Name)
	}
	return names
}
