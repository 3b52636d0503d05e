package daemon

import (
	"context"

	"github.com/finis/finis/client"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/gateway/route"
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
		providers = append(providers, client.As(r.Model.Name, endpoint))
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
	u, t := r.Upstream, r.Upstream.Timeouts
	return client.Config{
		Name: u.Name, Dialect: u.Dialect, BaseURL: u.BaseURL, Key: u.Key, KeyHeader: u.KeyHeader, Header: u.Header, Transport: u.Transport,
		Timeouts: client.Timeouts{Connect: t.Connect, FirstByte: t.FirstByte, FirstToken: t.FirstToken, Idle: t.Idle},
		Models:   []llm.Model{r.Model},
	}
}
