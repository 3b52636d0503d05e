package api

import "github.com/finis/finis/internal/control"

// Operations on keys.
var (
	CreateKey = op("POST /keys", control.CreateKey)
	ListKeys  = op("GET /keys", control.ListKeys)
	GetKey    = op("GET /keys/{name}", control.GetKey)
	SetKey    = op("POST /keys/{name}", control.SetKey)
	RotateKey = op("POST /keys/{name}/rotate", control.RotateKey)
	RevokeKey = op("DELETE /keys/{name}", control.RevokeKey)
	AskKey    = op("POST /ask-key", control.AskKey)
)

// Operations on teams.
var (
	CreateTeam = op("POST /teams", control.CreateTeam)
	ListTeams  = op("GET /teams", control.ListTeams)
	GetTeam    = op("GET /teams/{name}", control.GetTeam)
	SetTeam    = op("POST /teams/{name}", control.SetTeam)
	DeleteTeam = op("DELETE /teams/{name}", control.DeleteTeam)
)

// Operations on tokens, and on the log of changes to all three.
var (
	CreateToken = op("POST /tokens", control.CreateToken)
	ListTokens  = op("GET /tokens", control.ListTokens)
	RevokeToken = op("DELETE /tokens/{name}", control.RevokeToken)
	Audit       = op("GET /audit", control.Audit)
)
