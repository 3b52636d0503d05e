package exchange

import (
	"net/http"
	"strings"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Probe returns a request that carries the key and costs nothing: the one for
// the list of models, which every dialect keeps beside its call.
func (u *Upstream) Probe() *http.Request {
	to := *u.url(&wire.Target{Op: wire.Generate, Model: &llm.Model{Name: "model"}})
	root := to.Path[:strings.LastIndexByte(to.Path, '/')]
	switch u.Dialect {
	case llm.Chat:
		root = strings.TrimSuffix(root, "/chat")
	case llm.Gemini:
		root = strings.TrimSuffix(root, "/models")
	default:
	}
	if to.Path, to.RawPath = root+"/models", ""; to.Host == "openrouter.ai" { // its list is open to all
		to.Path = root + "/key"
	}
	return &http.Request{Method: http.MethodGet, URL: &to, Header: u.header.Clone()}
}
