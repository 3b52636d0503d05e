package supervisor

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/home"
)

// A Plan says how much of a subscription is used, as an agent of that kind last reported it.
type Plan struct {
	Kind       string       `json:"kind"`
	Windows    []PlanWindow `json:"windows"`
	ReportedAt time.Time    `json:"reported_at"`
}

// A PlanWindow is one of a subscription's limits.
type PlanWindow struct {
	// Name is its length, as in "5h" and "week".
	Name        string    `json:"name"`
	UsedPercent float64   `json:"used_percent"`
	ResetsAt    time.Time `json:"resets_at,omitzero"`
}

// Bounds on what an agent may report of its plan.
const (
	maxPlanWindows = 8
	maxWindowName  = 40
)

// plans is what this host has heard of its agents' subscriptions. It has figures and times, and never a login.
type plans struct {
	path string
	log  *slog.Logger

	mu     sync.Mutex
	known  []Plan // by kind
	limits map[account]end.Ending
}

func openPlans(path string, log *slog.Logger) *plans {
	p := &plans{path: path, log: log, limits: map[account]end.Ending{}}
	stored, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(stored, &p.known)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // the agents' next turns report it all again
		log.Warn("cannot read what agents reported of their plans", "error", err)
	}
	return p
}

// Plans returns what this host's agents last reported of their subscriptions.
// A window whose reset has passed since then reads as unused.
func (s *Supervisor) Plans() []Plan {
	s.plans.mu.Lock()
	defer s.plans.mu.Unlock()
	all := make([]Plan, len(s.plans.known))
	for i, plan := range s.plans.known {
		plan.Windows = slices.Clone(plan.Windows)
		for j, w := range plan.Windows {
			if !w.ResetsAt.IsZero() && w.ResetsAt.Before(time.Now()) {
				plan.Windows[j] = PlanWindow{Name: w.Name}
			}
		}
		all[i] = plan
	}
	return all
}

func (p *plans) report(kind string, reported agent.Plan, now time.Time) {
	plan := Plan{Kind: kind, ReportedAt: now.UTC()}
	for _, w := range reported.Windows[:min(len(reported.Windows), maxPlanWindows)] {
		percent := float64(int64(w.Used*1000+0.5)) / 10
		plan.Windows = append(plan.Windows, PlanWindow{head(w.Name, maxWindowName), percent, w.ResetsAt.UTC()})
	}
	if len(plan.Windows) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	at, found := slices.BinarySearchFunc(p.known, plan, func(a, b Plan) int { return cmp.Compare(a.Kind, b.Kind) })
	if !found {
		p.known = slices.Insert(p.known, at, Plan{})
	}
	same := slices.Equal(p.known[at].Windows, plan.Windows)
	p.known[at] = plan
	if same {
		return
	}
	stored, err := encode(p.known)
	if err == nil {
		err = home.Home(filepath.Dir(p.path)).WriteFile(filepath.Base(p.path), stored)
	}
	if err != nil {
		p.log.Warn("cannot store what an agent reported of its plan", "error", err)
	}
}

// noteEnding remembers a usage limit that has a reset, until then or until a turn on that account finishes.
func (p *plans) noteEnding(on account, e end.Ending) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case e.Reason == end.UsageLimit && !e.ResetsAt.IsZero():
		p.limits[on] = end.Ending{Reason: end.UsageLimit, Source: end.FromFinis, ResetsAt: e.ResetsAt}
	case e.Finished():
		delete(p.limits, on)
	}
}

// limitOn returns the usage limit that a turn on an account would meet, or nil if none is known.
func (p *plans) limitOn(on account, now time.Time) *end.Ending {
	p.mu.Lock()
	defer p.mu.Unlock()
	limit, known := p.limits[on]
	if known && limit.ResetsAt.After(now) {
		return &limit
	}
	delete(p.limits, on)
	return nil
}
