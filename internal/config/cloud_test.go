package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/llm"
)

func TestCloudRoutes(t *testing.T) {
	c, resolved, err := resolve(`
providers:
  aws:     {preset: bedrock, region: "${REGION}"}
  gcp:     {preset: vertex, project: acme, region: us-east5}
  azure:   {base_url: "https://acme.openai.azure.com", auth: entra}
  dated:   {preset: azure, base_url: "https://acme.openai.azure.com", api_version: 2024-10-21}
  bedrock: {dialect: chat, base_url: "https://own.invalid/v1"}
models:
  "claude-*":
    routes: [{provider: aws, model: "global.anthropic.claude-*"}, {provider: gcp}]
  smart:
    routes:
      - {provider: azure, model: prod-7, like: claude-opus-5}
      - {provider: aws, model: "arn:aws:x", like: claude-opus-5}
`, env{"REGION": "eu-west-1", "AZURE_OPENAI_API_KEY": "made-up"})
	if err != nil {
		t.Fatal(err)
	}
	table, err := route.New(resolved.Spec)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"claude-opus-5": "anthropic bedrock-runtime.eu-west-1.amazonaws.com 5, anthropic " +
			"us-east5-aiplatform.googleapis.com 5.5",
		"smart": "anthropic acme.services.ai.azure.com 5, anthropic " +
			"bedrock-runtime.eu-west-1.amazonaws.com 5.5",
		"aws/amazon.nova-pro":  "converse bedrock-runtime.eu-west-1.amazonaws.com",
		"gcp/gemini-2.5-flash": "gemini us-east5-aiplatform.googleapis.com 0.3",
		"dated/prod":           "chat acme.openai.azure.com",
		"bedrock/claude-x":     "chat own.invalid",
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, r := range table.Resolve(name, llm.Chat) {
				line := string(r.Upstream.Dialect) + " " + r.Upstream.Host()
				if r.Model.Price != nil {
					line += " " + r.Model.Price.Input.String()
				}
				got = append(got, line)
			}
			if strings.Join(got, ", ") != want {
				t.Errorf("got %q", got)
			}
		})
	}
	if !slices.Contains(c.KeyVariables(), "AWS_SECRET_ACCESS_KEY") ||
		slices.Contains(Default().KeyVariables(), "AWS_SECRET_ACCESS_KEY") {
		t.Error("AWS's secret is a provider's key exactly if the file names Bedrock")
	}
}

func TestACloudsVariablesAloneMakeNoProvider(t *testing.T) {
	_, resolved, err := resolve(
		"",
		env{"AWS_BEARER_TOKEN_BEDROCK": "made-up", "AWS_REGION": "us-east-1", "GOOGLE_CLOUD_PROJECT": "acme"},
	)
	if err != nil || len(resolved.Providers) > 0 {
		t.Errorf("got %+v: %v", resolved.Providers, err)
	}
}

func TestFaultsInACloudsSettings(t *testing.T) {
	for _, c := range []struct{ entry, want string }{
		{`{preset: bedrock}`, "needs a region"},
		{`{preset: bedrock, region: "x.invalid/"}`, "region must be the name of a region"},
		{`{preset: bedrock, region: a, dialect: gemini}`, "dialect must be converse"},
		{`{preset: bedrock, region: a, profile: b, api_key_env: KEY}`, "either a key, or a profile"},
		{`{preset: vertex}`, "needs a project"},
		{`{preset: vertex, project: "a/b"}`, "project must be a project's id"},
		{`{preset: vertex, credentials_file: nowhere}`, "credentials_file must name a readable"},
		{`{preset: openai, region: a}`, "region needs the preset bedrock or vertex"},
		{`{dialect: converse, base_url: "https://a.invalid"}`, "dialect needs the preset bedrock"},
		{`{preset: azure, auth: entra}`, "needs a base_url"},
		{`{preset: azure, base_url: "https://a.invalid", auth: entra, api_key_env: KEY}`, "takes no key"},
		{
			`{preset: azure, base_url: "https://a.invalid", api_version: new, api_key_env: KEY}`,
			"api_version must be a date",
		},
	} {
		t.Run(c.entry, func(t *testing.T) {
			_, _, err := resolve(
				"providers:\n  p: "+c.entry,
				env{"KEY": "made-up", "AWS_CONFIG_FILE": t.TempDir() + "/none"},
			)
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "f.yaml:2") {
				t.Errorf("got %v", err)
			}
		})
	}
}
