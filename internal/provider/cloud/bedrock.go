package cloud

import (
	"cmp"
	"io"
	"net/http"
	"strings"

	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

const bedrockKeyVariable = "AWS_BEARER_TOKEN_BEDROCK"

func configureBedrock(p *exchange.Provider, s Settings, getenv func(string) string) (string, error) {
	region, err := awsRegion(s, getenv)
	if err != nil {
		return "", err
	}
	host := "bedrock-runtime." + region + ".amazonaws.com"
	service := "bedrock"
	switch p.Dialect {
	case "":
		p.Dialect = llm.Converse
		p.Platform = converseAPI{}
		p.ForClaude = useInvoke
	case llm.Converse:
		p.Platform = converseAPI{}
	case llm.Anthropic:
		useInvoke(p)
	case llm.Chat, llm.Responses:
		onRuntime := strings.Contains(p.BaseURL, "bedrock-runtime")
		p.Platform = bedrockOpenAI{onRuntime: onRuntime}
		if !onRuntime {
			host = "bedrock-mantle." + region + ".api.aws"
			service = "bedrock-mantle"
		}
	default:
		return "", &SettingError{"dialect", "must be converse, anthropic, chat or responses on Bedrock"}
	}
	p.Cloud = Bedrock
	p.BaseURL = cmp.Or(p.BaseURL, "https://"+host)

	namesIdentity := s.Profile != "" || s.RoleARN != ""
	if namesIdentity && hasKey(p) {
		return "", &SettingError{Problem: "takes either a key, or a profile and a role_arn"}
	}
	if !namesIdentity && !hasKey(p) {
		p.Key = strings.TrimSpace(getenv(bedrockKeyVariable))
	}
	if !hasKey(p) {
		p.Credential = awsCredential(s, region, service)
	}
	return region, nil
}

// converseAPI is where Bedrock serves the dialect of that name.
type converseAPI struct{ exchange.Unchanged }

func (converseAPI) URL(_, usual string, t *wire.Target) (string, bool) {
	return usual, t.Op == wire.Generate
}

func (converseAPI) Events(resp *http.Response) io.Reader { return reframe(resp, passEvent) }

// bedrockOpenAI is where Bedrock serves OpenAI's two dialects: on its Mantle host, or on its runtime host.
type bedrockOpenAI struct {
	exchange.Unchanged
	onRuntime bool
}

func (b bedrockOpenAI) URL(base, usual string, t *wire.Target) (string, bool) {
	root, version := wire.Root(base)
	if version != "" { // the base URL has the whole path already
		return usual, true
	}
	operation := strings.TrimPrefix(strings.TrimPrefix(usual, root), "/v1")
	root = strings.TrimSuffix(root, "/openai")
	if b.onRuntime || underOpenAIPath(t.Model.Name) {
		return root + "/openai/v1" + operation, true
	}
	return root + "/v1" + operation, true
}

// underOpenAIPath reports whether Mantle serves a model under /openai/v1, and not under /v1.
func underOpenAIPath(model string) bool {
	id := catalog.WithoutGeography(model)
	if strings.HasPrefix(id, "openai.gpt-") {
		return !strings.HasPrefix(id, "openai.gpt-oss")
	}
	return strings.HasPrefix(id, "xai.") || strings.HasPrefix(id, "google.gemma-4")
}
