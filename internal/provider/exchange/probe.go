package exchange

import (
	"context"
	"net/http"
	"path"
	"strings"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Probe makes a request that carries the key and costs nothing: the one for the
// list of models, which every dialect keeps beside its call.
func (u *Upstream) Probe(ctx context.Context) (*http.Response, error) {
	to := *u.url(&wire.Target{Op: wire.Generate, Model: &llm.Model{Name: "model"}})
	root := path.Dir(to.Path)
	switch u.Dialect {
	case llm.Chat:
		root = strings.TrimSuffix(root, "/chat")
	case llm.Gemini:
		root = strings.TrimSuffix(root, "/models")
	default:
	}
	last := "models"
	if to.Host == "openrouter.ai" { // its list is open to all
		last = "key"
	}
	to.Path = path.Join("/", root, last)
	to.RawPath = ""
	return u.get(ctx, to.String())
}
