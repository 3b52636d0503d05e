package gateway

import (
	"net/http"
	"strings"
)

// carried is the provider's header, of which the caller gets what it would act on.
// Each attempt replaces it, until the caller's own header is sent.
type carried struct {
	header http.Header
	// sameDialect is set if the caller knows the provider's own headers, and
	// sameModel if it asked for the model by the provider's name for it.
	sameDialect, sameModel bool
}

// copyTo leaves out cookies, the names of accounts, and whatever else is not known to be for the caller.
func (c *carried) copyTo(h http.Header) {
	for name, values := range c.header {
		if c.carries(name) {
			h[name] = values
		}
	}
}

func (c *carried) carries(name string) bool {
	switch name {
	case "Request-Id", "X-Request-Id":
		return true
	case "X-Reasoning-Included", "X-Models-Etag":
		return c.sameDialect
	case "Openai-Model": // Codex warns that it was rerouted if this is not what it asked for
		return c.sameDialect && c.sameModel
	}
	return c.sameDialect && (strings.HasPrefix(name, "X-Ratelimit-") ||
		strings.HasPrefix(name, "Anthropic-Ratelimit-") || strings.HasPrefix(name, "X-Codex-"))
}

// Header implements [exchange.HeaderSink].
func (r *relay) Header(h http.Header) {
	r.out.mu.Lock()
	defer r.out.mu.Unlock()
	r.out.carried = carried{
		header:      h,
		sameDialect: r.upstream.Dialect == r.in.dialect.Name(),
		sameModel:   r.request.Target.Model.Name == r.in.facts.Model,
	}
}

// isCodex goes by a header that Codex sends from every interface, under names that it lets hosts change.
func isCodex(h http.Header) bool {
	return len(h["X-Codex-Turn-Metadata"]) > 0 || strings.HasPrefix(h.Get("Originator"), "codex")
}
