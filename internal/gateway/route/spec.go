package route

import (
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
)

// A Spec is everything that routing needs from the configuration.
type Spec struct {
	Providers []exchange.Provider
	// Models maps the names that callers use to their routes, in order.
	Models map[string][]Entry
	// Patterns serve the names that Models lacks. The longest that fits wins.
	Patterns []Pattern
	// OnlyListed keeps callers from all other names.
	OnlyListed bool
	// Directory knows the models that Models does not name.
	Directory Directory
	// Makers take the bare names that the directory lacks, since a maker has new models before any catalog does.
	Makers []Maker
	// ChatTwins names, for a provider of Responses, the provider that is the same account in the Chat dialect.
	ChatTwins map[string]string
	// Attempts is the most upstream requests for one call. Zero is 3.
	Attempts int
}

// A Maker is a provider that makes the models whose names have a prefix.
type Maker struct{ Provider, Prefix string }

// An Entry is one configured route.
type Entry struct {
	Provider string
	// Model holds the catalog's figures under the configuration's.
	Model llm.Model
	// Like names the catalog model that Model's figures come from, if that is not its own name.
	Like   string
	Params Params
	// OwnCeiling is set when Model.MaxOutputTokens is the configuration's and
	// not the catalog's, so that the provider may know nothing of it.
	OwnCeiling bool
	// Weight shares conversations among the routes that have one. Those
	// without are tried after them, in order.
	Weight int
}

// A Directory is the catalog as the configured providers see it.
type Directory interface {
	// Lookup returns a provider's model, and whether its bare name may reach
	// that provider. An unlisted model still has its name and the provider's own limits and traits.
	Lookup(provider, model string) (m llm.Model, listed bool)
	// List returns a provider's listed models.
	List(provider string) []llm.Model
}
