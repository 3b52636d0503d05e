package api

import "github.com/finis/finis/internal/control"

// Operations on agents. An agent's own token serves for them too.
var (
	Run         = op("POST /agents", control.Run)
	Send        = op("POST /agents/{id}/send", control.Send)
	Resume      = op("POST /agents/{id}/resume", control.Resume)
	Stop        = op("POST /agents/{id}/stop", control.Stop)
	ReloadAgent = op("POST /agents/{id}/reload", control.ReloadAgent)
	Rewind      = op("POST /agents/{id}/rewind", control.Rewind)
	Permit      = op("POST /agents/{id}/permit", control.Permit)
	Attach      = op("POST /agents/{id}/attach", control.Attach)
	Archive     = op("POST /agents/{id}/archive", control.Archive)

	ListAgents   = op("GET /agents", control.ListAgents)
	InspectAgent = op("GET /agents/{id}", control.InspectAgent)
	Wait         = op("GET /agents/{id}/wait", control.Wait)
	GetTurn      = op("GET /turns/{id}", control.GetTurn)
	Why          = op("GET /why/{id}", control.Why)
	ListPlans    = op("GET /plans", control.ListPlans)
	OwnUsage     = op("GET /usage/own", control.OwnUsage)

	Logs   = stream("/agents/{id}/logs", control.Logs)
	Events = stream("/events", control.Events)
)
