// Package cloud lets a [client.Client] sign in to Amazon Bedrock, Google's
// Vertex AI and Microsoft's Azure. It is a package of its own because it links
// those clouds' libraries.
package cloud

import (
	"os"

	"github.com/finis/finis/client"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/cloud"
	"github.com/finis/finis/internal/provider/exchange"
)

// Settings go in [client.Config].Cloud, with the preset bedrock, vertex or
// azure. What is left out comes from where the cloud's own SDK would take it,
// and credentials are first looked for by the first call.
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

var _ client.Cloud = Settings{}

// Configure implements [client.Cloud].
func (s Settings) Configure(p *exchange.Provider, preset *catalog.Preset) error {
	if usual, _ := preset.Key(os.Getenv); s.Entra && p.Key == usual { // it came from the environment, unasked
		p.Key = ""
	}
	region, err := cloud.Configure(p, preset.Name, cloud.Settings(s), os.Getenv)
	preset.Region = region
	return err
}
