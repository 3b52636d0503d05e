package daemon

import (
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/gateway"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/observe/telemetry"
)

// watchers are what reports a daemon's calls and turns.
type watchers struct {
	endpoint telemetry.Endpoint
	traces   *telemetry.Traces // nil when they are off
}

// watch comes before the supervisor opens, which ends the turns that a crash left.
func (d *daemon) watch() error {
	token, err := d.claim.MetricsToken()
	if err != nil {
		return err
	}
	d.watchers.endpoint = telemetry.Endpoint{
		Metrics: telemetry.NewMetrics(func() *route.Table { return d.current.Load().routes }),
		Tokens:  []string{token, d.claim.Token}, Version: control.Version(),
	}
	// The variables may be meant for other programs, so they never keep finis from serving.
	if collector, err := telemetry.FindCollector(d.draining); err != nil {
		d.log.Error("traces are off", "error", err)
	} else if collector != nil {
		d.watchers.traces = telemetry.NewTraces(collector, control.Version(), d.log)
		d.log.Info("sending traces", "collector", collector.Host)
	}
	return nil
}

// observers puts w after the others, where a call gets its turn.
func (w *watchers) observers(all []gateway.Observer) []gateway.Observer {
	all = append(all, w.endpoint.Metrics)
	if w.traces != nil {
		all = append(all, w.traces)
	}
	return all
}

func (w *watchers) turnEnded(a supervisor.Agent, t supervisor.Turn) {
	w.endpoint.Metrics.TurnEnded(a, t)
	if w.traces != nil {
		w.traces.TurnEnded(a, t)
	}
}

func (w *watchers) metrics(s *control.Service) telemetry.Endpoint {
	e := w.endpoint
	e.Agents, e.Host = s.Agents.List, s.Agents.Host()
	e.Accounts, e.Records = s.Keys, s.Records
	e.Admits = s.MayScrape
	return e
}

func (w *watchers) close() {
	if w.traces != nil {
		w.traces.Close()
	}
}
