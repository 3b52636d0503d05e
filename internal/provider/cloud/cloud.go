// Package cloud reaches models through Amazon Bedrock, Google's Vertex AI and
// Microsoft's Azure. It gives a provider the cloud's addresses and envelopes, as
// an [exchange.Platform], and its sign-in, as an [exchange.Credential].
//
// It alone links the clouds' libraries. No credential is looked for before the first call.
package cloud

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/finis/finis/internal/provider/exchange"
)

// The clouds, by their presets' names.
const (
	Bedrock = "bedrock"
	Vertex  = "vertex"
	Azure   = "azure"
)

// Settings say where in a cloud a provider is, and as whom it signs in. What is
// left out comes from where the cloud's own SDK would take it.
type Settings struct {
	// Region is for Bedrock and Vertex.
	Region string
	// Profile and RoleARN are for Bedrock: a profile in AWS's shared files, and a role to assume.
	Profile, RoleARN string
	// Project and CredentialsFile are for Vertex.
	Project, CredentialsFile string
	// AllowStoredData is for Vertex. It lets a request name Cloud Storage objects and data stores.
	AllowStoredData bool
	// Entra and APIVersion are for Azure. A dated version asks for the addresses that name a deployment.
	Entra      bool
	APIVersion string
}

// A SettingError is a fault in one setting.
type SettingError struct {
	// Setting is its name in the configuration file, or empty if the fault is the whole provider's.
	Setting string
	Problem string
}

func (e *SettingError) Error() string { return strings.TrimSpace(e.Setting + " " + e.Problem) }

// Configure completes p as a provider in the named cloud, and returns the region
// that it is in. Before the call, p has a dialect, a base URL and a key only if they were asked for.
func Configure(p *exchange.Provider, name string, s Settings, getenv func(string) string) (region string, err error) {
	switch name {
	case Bedrock:
		return configureBedrock(p, s, getenv)
	case Vertex:
		return configureVertex(p, s, getenv)
	case Azure:
		return "", configureAzure(p, s)
	}
	return "", &SettingError{"preset", "must be bedrock, vertex or azure"}
}

// SecretVariables names the variables from which a cloud's sign-in may take secrets.
func SecretVariables(name string) []string {
	return map[string][]string{
		Bedrock: {bedrockKeyVariable, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"},
		Vertex:  {googleFileVariable},
		Azure:   {"AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD"},
	}[name]
}

func hasKey(p *exchange.Provider) bool { return p.Key != "" || p.Credential != nil }

// regionName is strict because a region becomes part of the host that gets the credentials.
var regionName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

func parseRegion(text, example string) (string, error) {
	region := strings.ToLower(strings.TrimSpace(text))
	if !regionName.MatchString(region) {
		return "", &SettingError{"region", "must be the name of a region, like " + example}
	}
	return region, nil
}

// bearer returns the secret of an OAuth token.
func bearer(token string, more http.Header) exchange.Secret {
	return exchange.Secret{Values: []string{token}, Sign: func(req *http.Request, _ [][]byte) error {
		req.Header.Set("Authorization", "Bearer "+token)
		for name, values := range more {
			if req.Header[name] == nil { // the configuration's own header wins
				req.Header[name] = values
			}
		}
		return nil
	}}
}
