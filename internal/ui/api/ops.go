package api

import "github.com/finis/finis/internal/control"

// Operations on keys.
var (
	CreateKey = op("createKey", "POST /keys", "Make a key. Its secret is in this answer only.", (*control.Service).CreateKey)
	ListKeys  = op("listKeys", "GET /keys", "List the keys, with their budgets.", (*control.Service).ListKeys)
	SetKey    = op("setKey", "POST /keys/{name}", "Change a key's limits.", (*control.Service).SetKey)
	RevokeKey = op("revokeKey", "DELETE /keys/{name}", "End a key. Its records stay.", (*control.Service).RevokeKey)
	AskKey    = op("askKey", "POST /ask-key", "Get the gateway key that `finis ask` uses.", (*control.Service).AskKey)

	keyOps = []endpoint{CreateKey, ListKeys, SetKey, RevokeKey, AskKey}
)

// Operations on calls.
var (
	ListCalls = op("listCalls", "GET /calls", "List calls that have ended, newest first.", (*control.Service).ListCalls)
	GetCall   = op("getCall", "GET /calls/{id}", "Read a call's record.", (*control.Service).GetCall)
	Usage     = op("usage", "GET /usage", "Sum calls, tokens and cost.", (*control.Service).Usage)

	callOps = []endpoint{ListCalls, GetCall, Usage}
)

// Operations on the daemon and its routes.
var (
	ListModels   = op("listModels", "GET /models", "List the models that callers can name.", (*control.Service).ListModels)
	UpdateModels = op("updateModels", "PUT /catalog", "Replace the imported limits and prices.", (*control.Service).UpdateModels)
	Reload       = op("reload", "POST /reload", "Read the configuration again.", (*control.Service).Reload)
	Shutdown     = op("shutdown", "POST /shutdown", "Begin to stop.", (*control.Service).Shutdown)
	CreateLink   = op("createLink", "POST /links", "Make a link that signs one browser in.", (*control.Service).CreateLink)

	daemonOps = []endpoint{ListModels, UpdateModels, Reload, Shutdown, CreateLink}
)
