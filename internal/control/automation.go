package control

import (
	"cmp"
	"context"
	"time"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/observe/hooks"
)

const (
	usualPoll   = 50 * time.Second // under the minute that MCP clients give a tool
	longestPoll = 24 * time.Hour
)

// A Poll is a wait with a limit.
type Poll struct {
	Subject
	TimeoutMS int64 `json:"timeout_ms,omitzero" jsonschema:"How long to wait. The default is 50 seconds."`
}

// Progress is how a turn ended, or else what its agent is doing.
type Progress struct {
	Ended    *Outcome             `json:"ended,omitzero"`
	State    supervisor.State     `json:"state,omitzero"`
	Until    time.Time            `json:"until,omitzero" jsonschema:"When a waiting agent goes on."`
	Requests []supervisor.Request `json:"requests,omitempty"`
}

// Poll is [Service.Wait] that also returns at a timeout, or when the agent needs input.
func (s *Service) Poll(ctx context.Context, p Principal, in Poll) (Progress, error) {
	if in.TimeoutMS < 0 || in.TimeoutMS > longestPoll.Milliseconds() {
		return Progress{}, Errorf(Invalid, "the timeout must be between 0 and 24 hours")
	}
	which, err := s.findEither(ctx, p, in.ID)
	if err != nil {
		return Progress{}, err
	}
	limited, giveUp := context.WithTimeout(ctx, cmp.Or(time.Duration(in.TimeoutMS)*time.Millisecond, usualPoll))
	defer giveUp()
	if which.Ending == nil {
		go s.onRequest(limited, which.Agent, giveUp)
	}
	outcome, err := s.Wait(limited, p, in.Subject)
	if err == nil {
		return Progress{Ended: &outcome}, nil
	} else if limited.Err() == nil {
		return Progress{}, err
	}
	a, err := s.InspectAgent(ctx, p, Ref{which.Agent})
	return Progress{State: a.State, Until: a.Until, Requests: a.Requests}, err
}

// onRequest calls f when an agent needs input, unless ctx ends first.
func (s *Service) onRequest(ctx context.Context, id string, f func()) {
	events := s.Agents.Subscribe(ctx)
	if a, err := s.Agents.Inspect(ctx, id); err == nil && a.State == supervisor.NeedsInput {
		f()
	}
	for e := range events {
		if e.Agent == id && e.Kind == supervisor.PermissionAsked {
			f()
		}
	}
}

// ListDeliveries returns the events that hooks have not taken.
func (s *Service) ListDeliveries(ctx context.Context, p Principal, _ None) ([]hooks.Delivery, error) {
	if err := p.mustOwn(); err != nil {
		return nil, err
	}
	return s.Hooks.List(ctx)
}

// Deliveries counts those that an operation changed.
type Deliveries struct {
	Count int64 `json:"deliveries"`
}

// RetryDeliveries makes each delivery that has failed due now.
func (s *Service) RetryDeliveries(ctx context.Context, p Principal, _ None) (Deliveries, error) {
	if err := p.mustOwn(); err != nil {
		return Deliveries{}, err
	}
	n, err := s.Hooks.Retry(ctx)
	return Deliveries{n}, err
}

// ClearDeliveries deletes the deliveries that were given up.
func (s *Service) ClearDeliveries(ctx context.Context, p Principal, _ None) (Deliveries, error) {
	if err := p.mustOwn(); err != nil {
		return Deliveries{}, err
	}
	n, err := s.Hooks.Clear(ctx)
	return Deliveries{n}, err
}
