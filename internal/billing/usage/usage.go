// Package usage reads the ledger: calls, their totals, and budgets.
package usage

import "github.com/finis/finis/internal/billing/ledger"

// The reader's types.
type (
	Reader    = ledger.Reader
	Filter    = ledger.Filter
	Row       = ledger.Row
	Dimension = ledger.Dimension
	Ranking   = ledger.Ranking
	Rank      = ledger.Rank
)

// The dimensions.
const (
	ByReason = ledger.ByReason
	ByGroup  = ledger.ByGroup
	ByKey    = ledger.ByKey
	ByModel  = ledger.ByModel
	ByAgent  = ledger.ByAgent
	ByHour   = ledger.ByHour
	ByDay    = ledger.ByDay
)

// The reader's functions and errors.
var (
	NewReader    = ledger.NewReader
	Dimensions   = ledger.Dimensions
	ErrNotFound  = ledger.ErrNotFound
	ErrAmbiguous = ledger.ErrAmbiguous
)
