package telemetry

import (
	"context"
	"crypto/subtle"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/gateway/route"
)

// agentsTimeout keeps a database that is away from taking the other metrics with it.
const agentsTimeout = 2 * time.Second

// An Endpoint serves /metrics.
type Endpoint struct {
	Metrics *Metrics
	// Tokens are the bearer tokens that may read.
	Tokens []string
	// Agents lists the agents that are not archived. Those of Host are counted.
	Agents  func(context.Context, supervisor.Filter) ([]supervisor.Agent, error)
	Host    string
	Version string
}

func (e Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := []byte(strings.TrimSpace(token))
	matches := func(t string) bool { return t != "" && subtle.ConstantTimeCompare(given, []byte(t)) == 1 }
	if !strings.EqualFold(scheme, "Bearer") || !slices.ContainsFunc(e.Tokens, matches) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "this needs a bearer token: the file `metrics-token` in FINIS_HOME", http.StatusUnauthorized)
		return
	}
	gauges := metrics.NewSet()
	gauge := func(value float64, metric string, pairs ...string) {
		gauges.GetOrCreateGauge(series(metric, pairs...), nil).Set(value)
	}
	gauge(1, "finis_build_info", "version", e.Version)
	gaugeRoutes(gauge, e.Metrics.routes().Models(), time.Now())
	e.gaugeAgents(r.Context(), gauge)

	var page strings.Builder
	e.Metrics.set.WritePrometheus(&page)
	gauges.WritePrometheus(&page)
	metrics.WriteProcessMetrics(&page)
	metrics.WriteFDMetrics(&page)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, helped().Replace(page.String())) // the scraper may have gone
}

// A gaugeFunc sets a gauge for one scrape. It takes labels as [series] does.
type gaugeFunc func(value float64, metric string, pairs ...string)

// gaugeRoutes leaves out the catalog's many models, except while they are in trouble.
func gaugeRoutes(gauge gaugeFunc, models []route.Listing, now time.Time) {
	for _, l := range models {
		for _, r := range l.Routes {
			up := 1.0
			if r.Last.Reason != "" {
				up = 0
			} else if l.Name == r.Provider+"/"+r.Model.Name {
				continue
			}
			gauge(up, "finis_route_up", "provider", r.Provider, "model", r.Model.Name)
			gauge(max(r.CoolingUntil.Sub(now), 0).Seconds(), "finis_route_cooling_seconds", "provider", r.Provider, "model", r.Model.Name)
		}
	}
}

// gaugeAgents gives nothing, not zeros, when it cannot count.
func (e Endpoint) gaugeAgents(ctx context.Context, gauge gaugeFunc) {
	ctx, cancel := context.WithTimeout(ctx, agentsTimeout)
	defer cancel()
	agents, err := e.Agents(ctx, supervisor.Filter{})
	if err != nil {
		return
	}
	counts := map[supervisor.State]float64{}
	for _, a := range agents {
		if a.Host == e.Host {
			counts[a.State]++
		}
	}
	for _, s := range []supervisor.State{supervisor.Starting, supervisor.Running, supervisor.NeedsInput, supervisor.Waiting, supervisor.Idle} {
		gauge(counts[s], "finis_agents", "state", string(s))
	}
}
