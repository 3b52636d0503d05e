package daemon

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/config"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/observe/telemetry"
	"github.com/finis/finis/internal/setup/doctor"
	"github.com/finis/finis/internal/ui/api"
)

const daemonTimeout = 10 * time.Second

type examination = func() doctor.Finding

// Examine implements [cli.Backend]. It leaves out the checks whose ground has failed.
func (b backend) Examine(ctx context.Context, named string) []doctor.Finding {
	h, err := home.Find(b.getenv)
	if err != nil {
		return []doctor.Finding{doctor.Finding{Check: "home"}.Found(doctor.Failed, "%v", err)}
	}
	var p *plan
	c, err := b.load(named, h.LastConfig())
	if err == nil {
		p, err = b.plan(h, c, false)
	}
	checks := []examination{
		func() doctor.Finding { return examineConfig(c, err) },
		func() doctor.Finding { return doctor.Home(h) },
		func() doctor.Finding { return b.examineDaemon(ctx, p) },
	}
	if c != nil {
		checks = append(checks, func() doctor.Finding { return b.examineDatabase(ctx, h, c) })
	}
	checks = append(checks, func() doctor.Finding { return examineTraces(ctx) })
	if p != nil {
		checks = append(checks, b.providerChecks(ctx, p)...)
	}
	agents := kinds(cmp.Or(c, config.Default()))
	for _, name := range slices.Sorted(maps.Keys(agents)) {
		checks = append(checks, func() doctor.Finding { return doctor.Agent(ctx, name, agents[name], os.Environ()) })
	}
	findings := make([]doctor.Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { findings[i] = check() })
	}
	running.Wait()
	return findings
}

func examineConfig(c *config.Config, err error) doctor.Finding {
	f := doctor.Finding{Check: "config"}
	if err != nil {
		return f.Found(doctor.Failed, "%v", err).Mend("mend that, and run this again to check the providers")
	}
	return f.Found(doctor.OK, "%s", cmp.Or(c.Path, "the defaults, with no file"))
}

// examineDaemon also compares the daemon's models with those of p, if there is one.
func (b backend) examineDaemon(ctx context.Context, p *plan) doctor.Finding {
	f := doctor.Finding{Check: "daemon"}
	d, err := home.FindDaemon(b.getenv)
	if errors.Is(err, home.ErrNoDaemon) {
		return f.Found(doctor.Warning, "not running").
			Mend("run `finis serve`, or keep it running with `finis service install`")
	}
	ctx, cancel := context.WithTimeout(ctx, daemonTimeout)
	defer cancel()
	var served []route.Listing
	if err == nil {
		served, err = api.ListModels.Call(ctx, api.Remote(d.URL, d.Token), control.None{})
	}
	switch {
	case err != nil:
		return f.Found(doctor.Failed, "%v", err).
			Mend("check FINIS_URL and FINIS_TOKEN if they are set; else read the daemon's log, and restart it")
	case !isReady(ctx, d.URL):
		return f.Found(doctor.Failed, "is stopping, or cannot write its ledger").
			Mend("read its log, and check the database and the room on its disk")
	case d.Home != "" && p != nil && !slices.Equal(routeNames(served), routeNames(p.routes.Models())):
		return f.Found(doctor.Warning, "serves other routes on %s than this configuration and shell give", d.URL).
			Mend("run `finis config reload`; " +
				"a provider's key reaches it only by a restart from a shell that has the key")
	}
	return f.Found(doctor.OK, "ready on %s", d.URL)
}

func isReady(ctx context.Context, url string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/readyz", nil)
	if err != nil {
		return false
	}
	res, err := http.DefaultClient.Do(req)
	return err == nil && res.Body.Close() == nil && res.StatusCode == http.StatusOK
}

// routeNames leaves out the simulator, which a flag may have added.
func routeNames(models []route.Listing) (names []string) {
	for _, l := range models {
		for _, r := range l.Routes {
			if !strings.HasPrefix(l.Name, config.SimProvider+"/") {
				names = append(names, l.Name+" "+r.Provider+" "+r.Model.Name)
			}
		}
	}
	return names
}

// examineDatabase does not open what a daemon uses: a newer finis would migrate it under that daemon.
func (b backend) examineDatabase(ctx context.Context, h home.Home, c *config.Config) doctor.Finding {
	d, err := home.FindDaemon(b.getenv)
	if err != nil {
		return doctor.Database(ctx, cmp.Or(c.DatabaseURL, h.Database()))
	}
	f := doctor.Finding{Check: "database"}
	ctx, cancel := context.WithTimeout(ctx, daemonTimeout)
	defer cancel()
	if !isReady(ctx, d.URL) {
		return f.Found(doctor.Warning, "not checked, since the daemon is not ready")
	}
	return f.Found(doctor.OK, "the daemon can write it")
}

func examineTraces(ctx context.Context) doctor.Finding {
	f := doctor.Finding{Check: "traces"}
	switch collector, err := telemetry.FindCollector(ctx); {
	case err != nil:
		return f.Found(doctor.Warning, "off: %v", err).Mend("correct the variable, and restart the daemon")
	case collector != nil:
		return f.Found(doctor.OK, "set to go to %s", collector.Host)
	}
	return f.Found(doctor.Absent, "off; OTEL_EXPORTER_OTLP_ENDPOINT switches them on")
}

func (b backend) providerChecks(ctx context.Context, p *plan) (checks []examination) {
	for _, provider := range p.providers {
		if provider.Transport == nil { // not the simulator
			checks = append(checks, func() doctor.Finding {
				return doctor.Provider(ctx, provider, p.config.KeySource(provider.Name, b.getenv))
			})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.leftOut)) {
		checks = append(checks, func() doctor.Finding {
			return doctor.Finding{Check: "provider", Name: name}.Found(doctor.Warning, "left out: %v", p.leftOut[name]).
				Mend("correct that and restart the daemon, or unset the provider's key if finis should not use it")
		})
	}
	if len(checks) > 0 {
		return checks
	}
	return []examination{func() doctor.Finding {
		return doctor.Finding{Check: "provider"}.Found(doctor.Warning, "there is none but the simulator").
			Mend("set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, or add one under `providers`")
	}}
}
