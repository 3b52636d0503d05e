package cloud

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

const (
	azureV1    = "/openai/v1"
	entraScope = "https://ai.azure.com/.default"
)

var datedVersion = regexp.MustCompile(`^\d{4}-\d\d-\d\d(-preview)?$`)

func configureAzure(p *exchange.Provider, s Settings) error {
	base, err := url.Parse(p.BaseURL)
	if err != nil || base.Host == "" {
		return &SettingError{Problem: "needs a base_url, like https://acme.openai.azure.com"}
	}
	if s.Entra {
		if hasKey(p) {
			return &SettingError{"auth", "is entra, which takes no key"}
		}
		p.Cloud = Azure
		p.Credential = exchange.NewCredential(entraToken)
	}
	version := strings.ToLower(cmp.Or(s.APIVersion, base.Query().Get("api-version")))
	dated := datedVersion.MatchString(version)
	if s.APIVersion != "" && !dated && version != "v1" && version != "preview" && version != "latest" {
		return &SettingError{"api_version", "must be a date like 2024-10-21 or 2025-04-01-preview, or v1"}
	}
	prefix, usual := strings.CutSuffix(strings.TrimRight(base.Path, "/"), azureV1)
	if !usual { // the base URL says all, as one that names a deployment does
		if dated {
			p.BaseURL = withAPIVersion(*base, version)
		}
		p.Dialect = cmp.Or(p.Dialect, llm.Responses)
		return nil
	}
	useClaude := claudeOnAzure(base, prefix)
	switch p.Dialect {
	case llm.Anthropic:
		useClaude(p)
		return nil
	case "":
		p.ForClaude = useClaude
	}
	if !dated {
		p.Dialect = cmp.Or(p.Dialect, llm.Responses)
		return nil
	}
	p.Cloud = Azure
	p.Dialect = cmp.Or(p.Dialect, llm.Chat) // most dated versions lack Responses
	p.Platform = azureDated{}
	p.BaseURL = withAPIVersion(*base, version)
	return nil
}

func withAPIVersion(base url.URL, version string) string {
	query := base.Query()
	query.Set("api-version", version)
	base.RawQuery = query.Encode()
	return base.String()
}

// claudeOnAzure points a provider at the resource's Foundry host, which speaks Anthropic's dialect as it is.
func claudeOnAzure(base *url.URL, prefix string) func(*exchange.Provider) {
	host := base.Host
	for _, domain := range []string{".openai.azure.com", ".cognitiveservices.azure.com"} {
		if resource, ok := strings.CutSuffix(host, domain); ok {
			host = resource + ".services.ai.azure.com"
		}
	}
	address := url.URL{Scheme: base.Scheme, Host: host, Path: prefix + "/anthropic"}
	return func(p *exchange.Provider) {
		p.Dialect = llm.Anthropic
		p.BaseURL = address.String()
		p.Platform = nil
		if strings.EqualFold(p.KeyHeader, "api-key") {
			p.KeyHeader = ""
		}
	}
}

// azureDated is the older form of Azure's API, whose paths name the deployment.
type azureDated struct{ exchange.Unchanged }

func (azureDated) URL(_, usual string, t *wire.Target) (string, bool) {
	root, operation, _ := strings.Cut(usual, azureV1+"/")
	if strings.HasPrefix(operation, "responses") {
		return root + "/openai/" + operation, true
	}
	if name := t.Model.Name; name == "." || strings.Contains(name, "..") { // a proxy might follow it out of the path
		return "", false
	}
	return root + "/openai/deployments/" + url.PathEscape(t.Model.Name) + "/" + operation, true
}

// entraToken signs in as Azure's SDK does: by the environment, a workload or
// managed identity, or the CLI. It begins afresh, so as not to get a rejected token back.
func entraToken(ctx context.Context) (exchange.Secret, error) {
	// The public directory cannot vouch for an authority that the operator has named, and may be out of reach.
	options := &azidentity.DefaultAzureCredentialOptions{
		DisableInstanceDiscovery: os.Getenv("AZURE_AUTHORITY_HOST") != "",
	}
	chain, err := azidentity.NewDefaultAzureCredential(options)
	if err != nil {
		return exchange.Secret{}, err
	}
	token, err := chain.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{entraScope}})
	if err != nil {
		return exchange.Secret{}, err
	}
	secret := bearer(token.Token, nil)
	secret.Expires = token.ExpiresOn
	return secret, nil
}
