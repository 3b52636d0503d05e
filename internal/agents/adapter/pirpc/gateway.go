package pirpc

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/llm"
)

const (
	// Provider is the gateway's name among the agent's providers.
	Provider = "finis"
	// KeyVar is the variable that holds the gateway's key.
	KeyVar = "FINIS_GATEWAY_KEY"

	dirVar = "PI_CODING_AGENT_DIR"
)

// A Home is a configuration folder for an agent behind the gateway. It has none
// of the user's logins and providers, so that no call can go round.
type Home struct {
	// Dir is the folder, and Theirs the user's own, which may not exist.
	Dir, Theirs string
	// Env points the agent at Dir, and holds the key.
	Env []string

	host *agent.Host
}

// NewHome makes a Home, with links to the user's entries that shared accepts.
// dotDir is the folder, from the user's home, that holds their "agent" folder.
func NewHome(h *agent.Host, dotDir string, shared func(name string) bool) (*Home, error) {
	userHome := cmp.Or(h.Getenv("HOME"), h.Getenv("USERPROFILE"), h.StateDir)
	theirs := cmp.Or(h.Getenv(dirVar), filepath.Join(userHome, dotDir, "agent"))
	if rest, ok := strings.CutPrefix(theirs, "~"); ok {
		theirs = filepath.Join(userHome, rest)
	} else if !filepath.IsAbs(theirs) {
		theirs = filepath.Join(h.Dir, theirs)
	}
	dir := filepath.Join(h.StateDir, "agent")
	home := &Home{Dir: dir, Theirs: theirs, Env: []string{dirVar + "=" + dir, KeyVar + "=" + h.Gateway.Key}, host: h}
	return home, agent.Share(theirs, dir, shared)
}

// Read returns a file of the user's, or nothing if there is none.
func (h *Home) Read(name string) ([]byte, error) {
	b, err := os.ReadFile(filepath.Join(h.Theirs, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return b, err
}

// A Login is how a models file names [KeyVar].
type Login struct {
	APIKey string `json:"apiKey"`
	Auth   string `json:"auth,omitzero"`
}

var apis = map[llm.Dialect]struct{ name, path string }{
	llm.Anthropic: {"anthropic-messages", ""},
	llm.Chat:      {"openai-completions", "/v1"},
	llm.Responses: {"openai-responses", "/v1"},
	llm.Gemini:    {"google-generative-ai", "/v1beta"},
}

// WriteModels writes the file that makes the gateway the only provider.
func (h *Home) WriteModels(name string, login Login) error {
	file := models(h.host.Gateway, h.host.Model, login, h.host.Effort != "")
	return agent.WriteJSON(filepath.Join(h.Dir, name), file)
}

// Models returns, ready to encode, a models file in which g serves one model.
func Models(g *agent.Gateway, name string, login Login) any { return models(g, name, login, false) }

// models is [Models]. With reasons, the model is declared to reason, without which an effort is ignored.
func models(g *agent.Gateway, name string, login Login, reasons bool) any {
	type model struct {
		ID            string   `json:"id"`
		Input         []string `json:"input"`
		Reasoning     bool     `json:"reasoning"`
		ContextWindow int64    `json:"contextWindow,omitzero"`
		MaxTokens     int64    `json:"maxTokens,omitzero"`
	}
	type provider struct {
		Login
		BaseURL string  `json:"baseUrl"`
		API     string  `json:"api"`
		Models  []model `json:"models"`
	}
	api := apis[cmp.Or(g.Dialect, llm.Anthropic)]
	return map[string]map[string]provider{"providers": {Provider: {
		Login: login, BaseURL: g.URL + api.path, API: api.name,
		Models: []model{{
			ID: name, Input: []string{"text", "image"},
			// Elsewhere the agents guess the form of the request from the model's name.
			Reasoning:     reasons || g.Dialect == llm.Responses && g.Model.Traits.Reasoning == llm.ByEffort,
			ContextWindow: g.Model.ContextWindow, MaxTokens: g.Model.MaxOutputTokens,
		}},
	}}}
}

// Credentials are for [agent.Info]: the logins that both agents take from the
// environment, beyond API keys.
var Credentials = []string{"ANTHROPIC_OAUTH_TOKEN", "COPILOT_GITHUB_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"}
