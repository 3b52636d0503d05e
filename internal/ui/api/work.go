package api

import "github.com/finis/finis/internal/control"

// Operations on an agent's work.
var (
	Diff  = op("GET /agents/{id}/diff", control.Diff)
	Merge = op("POST /agents/{id}/merge", control.Merge)
)
