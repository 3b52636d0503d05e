package daemon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/adapter/acp"
	"github.com/finis/finis/internal/agents/adapter/claude"
	"github.com/finis/finis/internal/agents/adapter/codex"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/gateway/route"
)

// A family is the models among which an agent chooses by itself.
type family struct {
	prefix string // of their names
	key    string // the variable that makes them available
}

func familyOf(k supervisor.Kind) (f family, known bool) {
	switch k.Adapter.(type) {
	case claude.Adapter:
		return family{"claude-", "ANTHROPIC_API_KEY"}, true
	case codex.Adapter:
		return family{"gpt-", "OPENAI_API_KEY"}, true
	case acp.Gemini:
		return family{"gemini-", "GEMINI_API_KEY"}, true
	}
	return family{}, false
}

// unroutable says why an agent's first call through the gateway is sure to be refused, or nothing.
// It is lenient where the agent picks or expands the model's name itself.
func (p *plan) unroutable(k supervisor.Kind, spec supervisor.Spec) string {
	if routes := p.routes.Resolve(spec.Model, ""); len(routes) > 0 {
		priced := slices.ContainsFunc(routes, func(r *route.Route) bool { return r.Model.Price != nil })
		if spec.Budget != nil && !priced {
			return fmt.Sprintf("no budget can hold %.80q, which has no price; "+
				"give its route one, or run `finis models update`", spec.Model)
		}
		return ""
	}
	info := k.Adapter.Info()
	f, choosesItself := familyOf(k)
	if !choosesItself && !info.NeedsModel {
		return "" // a plugin may make anything of the name
	}
	served := choosesItself && slices.ContainsFunc(p.routes.Models(), func(m route.Listing) bool {
		return strings.Contains(m.Name, f.prefix)
	})
	switch {
	case served: // the name may be one of the agent's own, such as "sonnet"
		return ""
	case choosesItself && len(p.config.Models) > 0 && spec.Model == "": // its settings may name one of those
		return ""
	case choosesItself && (spec.Model == "" || strings.HasPrefix(spec.Model, f.prefix)):
		return fmt.Sprintf("--budget and --gateway need an API key, and finis has none for %s's models. "+
			"Start finis with %s, or give a --model that `finis models` lists. "+
			"On a subscription, leave both flags out: `finis plans` shows what is used", info.Name, f.key)
	}
	return fmt.Sprintf("no provider serves the model %.80q; `finis models` lists those that finis has a key for",
		spec.Model)
}
