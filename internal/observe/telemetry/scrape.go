package telemetry

import (
	"context"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/gateway/route"
)

// databaseTimeout keeps a database that is away from taking the other metrics with it.
const databaseTimeout = 2 * time.Second

// An Endpoint serves /metrics.
type Endpoint struct {
	Metrics *Metrics
	// Tokens are the bearer tokens that may read.
	Tokens []string
	// Admits, if set, is asked about any other token.
	Admits func(ctx context.Context, token string) bool
	// Agents lists the agents that are not archived. Those of Host are counted.
	Agents  func(context.Context, supervisor.Filter) ([]supervisor.Agent, error)
	Host    string
	Version string
	// Accounts and Records, if set, give the budgets.
	Accounts *keys.Store
	Records  *usage.Reader
}

func (e Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := []byte(strings.TrimSpace(token))
	matches := func(t string) bool { return t != "" && subtle.ConstantTimeCompare(given, []byte(t)) == 1 }
	admitted := slices.ContainsFunc(e.Tokens, matches) || e.Admits != nil && e.Admits(r.Context(), string(given))
	if !strings.EqualFold(scheme, "Bearer") || !admitted {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "this needs a bearer token: the file `metrics-token` in FINIS_HOME", http.StatusUnauthorized)
		return
	}
	gauges := registry{prometheus.NewRegistry()} // each scrape reads them anew
	gauges.gauge("finis_build_info", "Always 1.", "version").WithLabelValues(e.Version).Set(1)
	gaugeRoutes(gauges, e.Metrics.routes().Models(), time.Now())
	e.gaugeAgents(r.Context(), gauges)
	e.gaugeBudgets(r.Context(), gauges)

	w.Header().Set("Cache-Control", "no-store")
	all := prometheus.Gatherers{e.Metrics.registry, gauges}
	promhttp.HandlerFor(all, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
}

// gaugeRoutes leaves out the catalog's many models, except while they are in trouble.
func gaugeRoutes(gauges registry, models []route.Listing, now time.Time) {
	up := gauges.gauge("finis_route_up",
		"0 from a failure that the route is to blame for until its next good answer, else 1.", "provider", "model")
	cooling := gauges.gauge("finis_route_cooling_seconds",
		"How much longer other routes are preferred to this one.", "provider", "model")
	for _, l := range models {
		for _, r := range l.Routes {
			health := 1.0
			if r.Last.Reason != "" {
				health = 0
			} else if l.Name == r.Provider+"/"+r.Model.Name {
				continue
			}
			up.WithLabelValues(r.Provider, r.Model.Name).Set(health)
			cooling.WithLabelValues(r.Provider, r.Model.Name).Set(max(r.CoolingUntil.Sub(now), 0).Seconds())
		}
	}
}

// gaugeAgents gives nothing, not zeros, when it cannot count.
func (e Endpoint) gaugeAgents(ctx context.Context, gauges registry) {
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	agents, err := e.Agents(ctx, supervisor.Filter{})
	if err != nil {
		return
	}
	counts := gauges.gauge("finis_agents", "This daemon's agents that are not archived.", "state")
	for _, state := range []supervisor.State{
		supervisor.Starting, supervisor.Running, supervisor.NeedsInput, supervisor.Waiting, supervisor.Idle,
	} {
		counts.WithLabelValues(string(state)).Set(0)
	}
	for _, a := range agents {
		if a.Host == e.Host {
			counts.WithLabelValues(string(a.State)).Inc()
		}
	}
}
