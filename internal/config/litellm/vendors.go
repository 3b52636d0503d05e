package litellm

import (
	"regexp"
	"strings"
)

// A vendor is what a prefix of LiteLLM's model names stands for.
type vendor struct {
	// preset is finis's name for it. If finis has no such preset, it is a Chat server at url.
	preset, url string
	// keyEnv is where LiteLLM looks for its key, if it needs one.
	keyEnv string
}

var vendors = map[string]vendor{
	"openai":       {preset: "openai", keyEnv: "OPENAI_API_KEY"},
	"anthropic":    {preset: "anthropic", keyEnv: "ANTHROPIC_API_KEY"},
	"gemini":       {preset: "google", keyEnv: "GEMINI_API_KEY"},
	"azure":        {preset: "azure", keyEnv: "AZURE_API_KEY"},
	"azure_ai":     {preset: "azure", keyEnv: "AZURE_AI_API_KEY"},
	"bedrock":      {preset: "bedrock"},
	"vertex_ai":    {preset: "vertex"},
	"openrouter":   {preset: "openrouter", keyEnv: "OPENROUTER_API_KEY"},
	"groq":         {preset: "groq", keyEnv: "GROQ_API_KEY"},
	"deepseek":     {preset: "deepseek", keyEnv: "DEEPSEEK_API_KEY"},
	"mistral":      {preset: "mistral", keyEnv: "MISTRAL_API_KEY"},
	"xai":          {preset: "xai", keyEnv: "XAI_API_KEY"},
	"ollama":       {preset: "ollama"},
	"hosted_vllm":  {preset: "vllm"},
	"llamafile":    {preset: "llama.cpp"},
	"lm_studio":    {preset: "lmstudio"},
	"cerebras":     {"cerebras", "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"},
	"codestral":    {"codestral", "https://codestral.mistral.ai/v1", "CODESTRAL_API_KEY"},
	"cohere":       {"cohere", "https://api.cohere.ai/compatibility/v1", "COHERE_API_KEY"},
	"dashscope":    {preset: "qwen", keyEnv: "DASHSCOPE_API_KEY"},
	"deepinfra":    {"deepinfra", "https://api.deepinfra.com/v1/openai", "DEEPINFRA_API_KEY"},
	"fireworks_ai": {"fireworks", "https://api.fireworks.ai/inference/v1", "FIREWORKS_AI_API_KEY"},
	"github":       {"github", "https://models.inference.ai.azure.com", "GITHUB_API_KEY"},
	"huggingface":  {"huggingface", "https://router.huggingface.co/v1", "HF_TOKEN"},
	"hyperbolic":   {"hyperbolic", "https://api.hyperbolic.xyz/v1", "HYPERBOLIC_API_KEY"},
	"jina_ai":      {"jina", "https://api.jina.ai/v1", "JINA_AI_API_KEY"},
	"minimax":      {preset: "minimax", keyEnv: "MINIMAX_API_KEY"},
	"moonshot":     {preset: "moonshot", keyEnv: "MOONSHOT_API_KEY"},
	"nebius":       {"nebius", "https://api.studio.nebius.ai/v1", "NEBIUS_API_KEY"},
	"novita":       {"novita", "https://api.novita.ai/v3/openai", "NOVITA_API_KEY"},
	"nvidia_nim":   {"nvidia", "https://integrate.api.nvidia.com/v1", "NVIDIA_NIM_API_KEY"},
	"perplexity":   {preset: "perplexity", keyEnv: "PERPLEXITYAI_API_KEY"},
	"sambanova":    {"sambanova", "https://api.sambanova.ai/v1", "SAMBANOVA_API_KEY"},
	"together_ai":  {"together", "https://api.together.xyz/v1", "TOGETHERAI_API_KEY"},
	"voyage":       {"voyage", "https://api.voyageai.com/v1", "VOYAGE_API_KEY"},
	"zai":          {preset: "zai", keyEnv: "ZAI_API_KEY"},

	"vercel_ai_gateway": {"vercel", "https://ai-gateway.vercel.sh/v1", "VERCEL_AI_GATEWAY_API_KEY"},
	"cloudflare": {
		"cloudflare", "https://api.cloudflare.com/client/v4/accounts/${CLOUDFLARE_ACCOUNT_ID}/ai/v1",
		"CLOUDFLARE_API_KEY",
	},

	// These have no usual address.
	"litellm_proxy": {keyEnv: "LITELLM_PROXY_API_KEY"},
	"databricks":    {keyEnv: "DATABRICKS_API_KEY"},
	"openai_like":   {},
	"infinity":      {},
	"xinference":    {},
}

// synonyms are LiteLLM's other prefixes for the same vendors.
var synonyms = map[string]string{
	"text-completion-openai": "openai", "custom_openai": "openai_like", "aiohttp_openai": "openai",
	"ollama_chat": "ollama", "cohere_chat": "cohere", "vertex_ai_beta": "vertex_ai", "azure_text": "azure",
	"bedrock_converse": "bedrock",
}

// bareNames say whose model a name without a prefix is.
var bareNames = []struct {
	pattern *regexp.Regexp
	vendor  string
}{
	{regexp.MustCompile(`^(ft:)?(gpt-|chatgpt-|o\d|text-|dall-e|whisper|tts-|omni-|codex-|davinci|babbage)`), "openai"},
	{regexp.MustCompile(`^claude-`), "anthropic"},
	{regexp.MustCompile(`^gemini-`), "vertex_ai"},
	{regexp.MustCompile(`^command`), "cohere"},
	{regexp.MustCompile(`^([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|ai21|deepseek)\.`), "bedrock"},
}

// splitModel returns the vendor of one of LiteLLM's model names, and the vendor's own name for the model.
// stated is custom_llm_provider.
func splitModel(name, stated string) (prefix, model string) {
	canonical := func(prefix string) string {
		prefix = strings.ToLower(prefix)
		if other, ok := synonyms[prefix]; ok {
			return other
		}
		return prefix
	}
	prefix, model, hasPrefix := strings.Cut(name, "/")
	switch {
	case hasPrefix && (stated == "" || canonical(stated) == canonical(prefix)):
		return canonical(prefix), model
	case stated != "":
		return canonical(stated), name
	}
	for _, bare := range bareNames {
		if bare.pattern.MatchString(name) {
			return bare.vendor, name
		}
	}
	return "", name
}
