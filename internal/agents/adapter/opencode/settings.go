package opencode

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/llm"
)

// configVar holds settings that outrank the user's and the project's files.
const configVar = "OPENCODE_CONFIG_CONTENT"

// gatewayID is not plain "finis": a provider that the user gave that name would be merged in.
const gatewayID = "finis-supervised"

// A model is zero for OpenCode's default.
type model struct {
	Provider string `json:"providerID"`
	ID       string `json:"id"`
}

func chooseModel(o agent.Options) (model, error) {
	provider, id, _ := strings.Cut(o.Model, "/")
	switch {
	case o.Gateway != nil:
		return model{gatewayID, o.Model}, nil
	case o.Model != "" && (provider == "" || id == ""):
		return model{}, agent.Invalid("OpenCode names a model as PROVIDER/MODEL: see `opencode models`")
	}
	return model{provider, id}, nil
}

// config is in the form of version 1, which version 2 reads too.
type config struct {
	Experimental struct {
		ContinueOnDeny bool `json:"continue_loop_on_deny"`
	} `json:"experimental"`
	MCP        map[string]mcpServer `json:"mcp,omitempty"`
	Permission map[string]string    `json:"permission,omitempty"`

	Model      string                    `json:"model,omitzero"`
	SmallModel string                    `json:"small_model,omitzero"`
	Enabled    []string                  `json:"enabled_providers,omitzero"`
	Providers  map[string]providerConfig `json:"provider,omitzero"`
	Agents     map[string]agentConfig    `json:"agent,omitzero"`
}

type mcpServer struct {
	Type    string            `json:"type"`
	Command []string          `json:"command"`
	Env     map[string]string `json:"environment"`
}

type providerConfig struct {
	Package string `json:"npm"`
	Options struct {
		BaseURL string `json:"baseURL"`
		Key     string `json:"apiKey"`
	} `json:"options"`
	Models map[string]modelConfig `json:"models"`
}

type modelConfig struct {
	Limit limit `json:"limit,omitzero"`
	// Without Modalities, OpenCode keeps images from a model that it does not know.
	Modalities struct {
		Input  []string `json:"input"`
		Output []string `json:"output"`
	} `json:"modalities"`
}

type limit struct {
	Context int64 `json:"context"`
	Output  int64 `json:"output"`
}

type agentConfig struct {
	Model string `json:"model"`
}

// sdks are the packages, built into OpenCode, that speak each dialect.
var sdks = map[llm.Dialect]struct{ name, path string }{
	llm.Chat:      {"@ai-sdk/openai-compatible", "/v1"},
	llm.Responses: {"@ai-sdk/openai", "/v1"},
	llm.Anthropic: {"@ai-sdk/anthropic", "/v1"},
	llm.Gemini:    {"@ai-sdk/google", "/v1beta"},
}

// builtinAgents may each have been given another provider's model by the user.
var builtinAgents = []string{"build", "plan", "general", "explore", "title", "summary", "compaction"}

// literal keeps OpenCode from expanding what looks like its placeholders.
var literal = strings.NewReplacer("{env:", `\u007benv:`, "{file:", `\u007bfile:`)

// settings returns the value for [configVar], laid over the one that the user set.
func settings(o agent.Options, theirs string) (string, error) {
	c := config{MCP: map[string]mcpServer{}, Permission: map[string]string{}}
	c.Experimental.ContinueOnDeny = true
	for _, s := range o.MCP {
		c.MCP[s.Name] = mcpServer{"local", s.Command, s.Variables()}
	}
	if o.Mode != agent.ModeFull {
		for _, action := range gates {
			c.Permission[action] = ask
		}
	}
	if o.Gateway != nil {
		c.useGateway(o.Gateway, o.Model)
	}
	ours, err := json.Marshal(c, json.Deterministic(true))
	if err != nil {
		return "", err
	}
	base := jsontext.Value(cmp.Or(strings.TrimSpace(theirs), "{}"))
	if base.Kind() != '{' || !base.IsValid() {
		return "", agent.Invalid(configVar + " must be one JSON object with no comments, so that finis can add to it")
	}
	return string(overlay(base, jsontext.Value(literal.Replace(string(ours))))), nil
}

// UserSettings returns what a user's own file needs, for g to be the provider id and model the default.
func UserSettings(id string, g *agent.Gateway, model string) (jsontext.Value, error) {
	return json.Marshal(struct {
		Model     string                    `json:"model"`
		Providers map[string]providerConfig `json:"provider"`
	}{id + "/" + model, map[string]providerConfig{id: gatewayProvider(g, model)}})
}

func gatewayProvider(g *agent.Gateway, model string) providerConfig {
	sdk := sdks[cmp.Or(g.Dialect, llm.Chat)]
	if g.Dialect == llm.Gemini && strings.Contains(model, "/") { // version 1 would take the name for the whole path
		sdk = sdks[llm.Anthropic]
	}
	m := modelConfig{Limit: limit{g.Model.ContextWindow, g.Model.MaxOutputTokens}}
	m.Modalities.Input = []string{"text", "image"}
	m.Modalities.Output = []string{"text"}
	p := providerConfig{Package: sdk.name, Models: map[string]modelConfig{model: m}}
	p.Options.BaseURL, p.Options.Key = g.URL+sdk.path, g.Key
	return p
}

// useGateway leaves one provider enabled, so that no call can go elsewhere.
func (c *config) useGateway(g *agent.Gateway, model string) {
	c.Providers, c.Enabled = map[string]providerConfig{gatewayID: gatewayProvider(g, model)}, []string{gatewayID}
	c.Model = gatewayID + "/" + model
	c.SmallModel, c.Agents = c.Model, map[string]agentConfig{}
	for _, name := range builtinAgents {
		c.Agents[name] = agentConfig{c.Model}
	}
}

// overlay merges two objects member by member, and otherwise top wins. It keeps
// the order, on which rules depend.
func overlay(base, top jsontext.Value) jsontext.Value {
	if base.Kind() != '{' || top.Kind() != '{' {
		return top
	}
	merged := members(base)
	for _, m := range members(top) {
		i := slices.IndexFunc(merged, func(old member) bool { return bytes.Equal(old.name, m.name) })
		if i < 0 {
			merged = append(merged, m)
			continue
		}
		old := merged[i].value
		if string(m.name) == `"permission"` && old.Kind() == '"' { // short for this
			old = jsontext.Value(`{"*":` + string(old) + `}`)
		}
		merged[i].value = overlay(old, m.value)
	}
	var parts []string
	for _, m := range merged {
		parts = append(parts, string(m.name)+":"+string(m.value))
	}
	return jsontext.Value("{" + strings.Join(parts, ",") + "}")
}

type member struct{ name, value jsontext.Value }

// members lists those of a valid object, as they were written.
func members(object jsontext.Value) (all []member) {
	d := jsontext.NewDecoder(bytes.NewReader(object))
	next := func() jsontext.Value {
		v, _ := d.ReadValue()
		return v.Clone()
	}
	for _, _ = d.ReadToken(); d.PeekKind() == '"'; {
		all = append(all, member{next(), next()})
	}
	return all
}
