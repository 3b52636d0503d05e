package wire

import (
	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// The headers that a finis gateway adds, in canonical form. On a stream, the
// reason and the cost are trailers.
const (
	HeaderCallID = "Finis-Call-Id"
	HeaderReason = "Finis-Reason"
	HeaderCost   = "Finis-Cost-Usd"
	// HeaderNotes lists what was done to the request, as "code=param, code".
	HeaderNotes = "Finis-Notes"
	// HeaderAccount holds an [Account], for a request that has the header too. It is a trailer on a stream.
	HeaderAccount = "Finis-Account"
)

// An Account is a call's ending and usage as its record has them. No dialect can
// say all of that: the provider's own finish value, or that a count is an estimate.
type Account struct {
	Ending end.Ending `json:"ending"`
	Usage  llm.Usage  `json:"usage"`
}

// String returns the header's value.
func (a Account) String() string {
	b, _ := json.Marshal(a) // an empty header is no account
	return string(b)
}

// ReadAccount reads the header's value. It trusts no text in it.
func ReadAccount(value string) (a Account, ok bool) {
	if json.Unmarshal([]byte(value), &a) != nil {
		return Account{}, false
	}
	a.Ending, a.Usage.Tier = readEnding(EndingJSON(a.Ending)), Word([]byte(a.Usage.Tier))
	return a, a.Ending.Reason != ""
}
