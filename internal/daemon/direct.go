package daemon

import (
	"bytes"
	"cmp"
	"context"

	"github.com/finis/finis/client"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// Direct implements [cli.Backend].
func (b backend) Direct(named, model string) (client.Provider, error) {
	h, err := home.Find(b.getenv)
	if err != nil {
		return nil, err
	}
	c, err := b.load(named, h.LastConfig())
	if err != nil {
		return nil, err
	}
	p, err := b.plan(h, c, true)
	if err != nil {
		return nil, err
	}
	var providers []client.Provider
	for _, r := range p.routes.Resolve(model, llm.Anthropic) {
		endpoint, err := client.Open(endpointOf(r))
		if err != nil {
			return nil, err
		}
		providers = append(providers, withCeiling(r.Params.Ceiling, client.As(r.Model.Name, endpoint)))
	}
	if len(providers) == 0 {
		return client.ProviderFunc(unknownModel), nil
	}
	// A round asks each route once, and there are as many as retry.attempts has room for.
	providers = providers[:min(len(providers), p.routes.Attempts)]
	rounds := client.Retry(client.Policy{Attempts: p.routes.Attempts / len(providers)})
	return rounds(client.Fallback(providers[0], providers[1:]...)), nil
}

// unknownModel ends a call as the gateway would.
func unknownModel(context.Context, *client.Call) (*client.Result, error) {
	return &client.Result{
		Ending: end.Ending{Reason: end.InvalidRequest, Source: end.FromFinis, Code: end.UnknownModel, Param: "model"},
		Cost:   new(money.USD),
	}, nil
}

func endpointOf(r *route.Route) client.Config {
	return client.Config{
		Dialect: r.Upstream.Dialect,
		BaseURL: r.Upstream.BaseURL,
		Models:  []llm.Model{r.Model},
		Cloud:   asRoute{r},
	}
}

// asRoute makes a client's endpoint the same provider as a route's, with the route's params.
type asRoute struct{ *route.Route }

func (r asRoute) Configure(p *exchange.Provider, _ *catalog.Preset) error {
	*p = r.Upstream.Provider
	p.ForClaude = nil // the route has chosen
	if r.Params.JSON != nil {
		p.Platform = withParams{Platform: cmp.Or[exchange.Platform](p.Platform, exchange.Unchanged{}), params: r.Params}
	}
	return nil
}

type withParams struct {
	exchange.Platform
	params route.Params
}

func (p withParams) Wrap(t *wire.Target, m *exchange.Message) *wire.Failure {
	patch := p.params.Patch(bytes.Join(m.Body, nil))
	m.Body = patch.Pieces()
	return p.Platform.Wrap(t, m)
}

// withCeiling gives a call that has no output ceiling the route's default.
func withCeiling(ceiling int64, next client.Provider) client.Provider {
	return client.ProviderFunc(func(ctx context.Context, call *client.Call) (*client.Result, error) {
		capped := *call
		capped.MaxTokens = cmp.Or(call.MaxTokens, ceiling)
		return next.Do(ctx, &capped)
	})
}
