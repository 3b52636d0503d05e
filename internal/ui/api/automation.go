package api

import "github.com/finis/finis/internal/control"

// Operations for agents that run unattended.
var (
	Poll = op("GET /agents/{id}/poll", control.PollTurn)

	ListDeliveries  = op("GET /hooks/deliveries", control.ListDeliveries)
	RetryDeliveries = op("POST /hooks/retry", control.RetryDeliveries)
	ClearDeliveries = op("POST /hooks/clear", control.ClearDeliveries)
)
