package api

import "github.com/finis/finis/internal/control"

// Operations for agents that run unattended.
var (
	Poll = op("poll", "GET /agents/{id}/poll", "Wait until a turn ends, its agent needs input, or a timeout.", (*control.Service).Poll)

	ListDeliveries  = op("listDeliveries", "GET /hooks/deliveries", "List the events that hooks have not taken.", (*control.Service).ListDeliveries)
	RetryDeliveries = op("retryDeliveries", "POST /hooks/retry", "Try each failed delivery again now.", (*control.Service).RetryDeliveries)
	ClearDeliveries = op("clearDeliveries", "POST /hooks/clear", "Delete the deliveries that were given up.", (*control.Service).ClearDeliveries)

	automationOps = []endpoint{Poll, ListDeliveries, RetryDeliveries, ClearDeliveries}
)
