package wire

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// The headers that a finis gateway adds, in canonical form. On a stream, the
// reason and the cost are trailers.
const (
	HeaderCallID = "Finis-Call-Id"
	HeaderReason = "Finis-Reason"
	HeaderCost   = "Finis-Cost-Usd"
	// HeaderNotes lists what was done to the request, as "code=param, code".
	HeaderNotes = "Finis-Notes"
	// HeaderAccount holds an [Account], for a request that has the header too. A stream
	// has it twice: as a trailer, and as an [AccountEvent] for proxies that drop trailers.
	HeaderAccount = "Finis-Account"
)

// AccountEvent names the event that holds a stream's [Account]. It comes before the dialect's last events.
const AccountEvent = "finis.account"

// An Account is a call's ending and usage as its record has them. No dialect can
// say all of that: the provider's own finish value, or that a count is an estimate.
type Account struct {
	Ending end.Ending `json:"ending"`
	Usage  llm.Usage  `json:"usage"`
	// Cost is nil if it is unknown.
	Cost *money.USD `json:"cost_usd,omitzero"`
}

// String returns the header's value.
func (a Account) String() string {
	b, _ := json.Marshal(a) // an empty header is no account
	return string(b)
}

// AppendEvent writes a as an [AccountEvent]. It stands under a name that no
// dialect has, so that a reader who does not know the event finds nothing in it.
func (a Account) AppendEvent(dst []byte) []byte {
	return fmt.Appendf(dst, "event: %s\ndata: {\"finis_account\":%s}\n\n", AccountEvent, a)
}

// AccountInEvent returns what [ReadAccount] reads, from the data of an [AccountEvent].
func AccountInEvent(data []byte) string { return string(jsonx.Member(data, "finis_account")) }

// ReadAccount reads the header's value. It trusts no text in it.
func ReadAccount(value string) (a Account, ok bool) {
	if json.Unmarshal([]byte(value), &a) != nil {
		return Account{}, false
	}
	a.Ending = readEnding(EndingJSON(a.Ending))
	a.Usage.Tier = SafeToken([]byte(a.Usage.Tier))
	return a, a.Ending.Reason != ""
}
