package api

import "github.com/finis/finis/internal/control"

// Operations on calls.
var (
	ListCalls = op("GET /calls", control.ListCalls)
	GetCall   = op("GET /calls/{id}", control.GetCall)
	GetSaid   = op("GET /calls/{id}/said", control.GetSaid)
	Usage     = op("GET /usage", control.Usage)
)

// Operations on the daemon and its routes.
var (
	ListModels   = op("GET /models", control.ListModels)
	UpdateModels = op("PUT /catalog", control.UpdateModels)
	Reload       = op("POST /reload", control.Reload)
	Shutdown     = op("POST /shutdown", control.BeginShutdown)
	CreateLink   = op("POST /links", control.CreateLink)
)
