package control

import (
	"context"

	"github.com/finis/finis/internal/observe/hooks"
)

var ListDeliveries = declare(Op[None, []hooks.Delivery]{
	name:    "listDeliveries",
	summary: "List the events that hooks have not taken.",
	access:  ownerOnly,
	run:     (*Service).listDeliveries,
})

func (s *Service) listDeliveries(ctx context.Context, _ Principal, _ None) ([]hooks.Delivery, error) {
	return s.Hooks.List(ctx)
}

// Deliveries counts those that an operation changed.
type Deliveries struct {
	Count int64 `json:"deliveries"`
}

var RetryDeliveries = declare(Op[None, Deliveries]{
	name:    "retryDeliveries",
	summary: "Try each failed delivery again now.",
	access:  ownerOnly,
	run:     (*Service).retryDeliveries,
})

func (s *Service) retryDeliveries(ctx context.Context, _ Principal, _ None) (Deliveries, error) {
	n, err := s.Hooks.Retry(ctx)
	return Deliveries{n}, err
}

var ClearDeliveries = declare(Op[None, Deliveries]{
	name:    "clearDeliveries",
	summary: "Delete the deliveries that were given up.",
	access:  ownerOnly,
	run:     (*Service).clearDeliveries,
})

func (s *Service) clearDeliveries(ctx context.Context, _ Principal, _ None) (Deliveries, error) {
	n, err := s.Hooks.Clear(ctx)
	return Deliveries{n}, err
}
