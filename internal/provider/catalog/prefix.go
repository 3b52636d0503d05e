package catalog

// modelPrefixes has, by preset, how the names of the provider's own models begin.
var modelPrefixes = map[string][]string{
	"anthropic":  {"claude-"},
	"openai":     {"gpt-", "chatgpt-", "codex-", "o1-", "o3-", "o4-", "text-embedding-3", "omni-moderation-"},
	"google":     {"gemini-", "gemma-"},
	"deepseek":   {"deepseek-"},
	"mistral":    {"mistral-", "ministral-", "magistral-", "codestral-", "devstral-", "pixtral-"},
	"xai":        {"grok-"},
	"moonshot":   {"kimi-", "moonshot-"},
	"zai":        {"glm-"},
	"qwen":       {"qwen"},
	"minimax":    {"MiniMax-"},
	"perplexity": {"sonar"},
}

// ModelPrefixes returns how the names begin of the models that the provider makes itself.
func (p Preset) ModelPrefixes() []string { return modelPrefixes[p.Name] }
