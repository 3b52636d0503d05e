package agent

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
)

// phrases are how agents and their runtimes word failures that have no status.
var phrases = []struct {
	reason end.Reason
	words  *regexp.Regexp
}{
	{end.RateLimit, regexp.MustCompile(`(?i)rate.?limit|too many requests`)},
	{end.UsageLimit, regexp.MustCompile(`(?i)quota|usage.limit`)},
	{end.Overloaded, regexp.MustCompile(`(?i)overloaded`)},
	{end.Unreachable, regexp.MustCompile(`ECONNREFUSED|ENOTFOUND|EAI_AGAIN|fetch failed`)},
	{
		end.Disconnected,
		regexp.MustCompile(`^terminated|ECONNRESET|UND_ERR_SOCKET|socket hang up|stream ended (before|without)`),
	},
}

// Relayed reads a provider's failure as an agent passes it on: the HTTP status,
// or zero, and a message that may have the provider's JSON body inside it.
func Relayed(status int, message string) Ended {
	fault := wire.ParseFault(RelayedBody(message))
	e := fault.Ending(status, nil, time.Now())
	if e.Finished() { // whatever the body states, this is a failure
		e.Reason = end.Error
	}
	for _, p := range phrases {
		if e.Reason == end.Error && p.words.MatchString(message) {
			e.Reason = p.reason
		}
	}
	if status != 0 {
		e.Native = cmp.Or(e.Native, strconv.Itoa(status))
	}
	// Unless finis wrote the body, what the headers said has been lost.
	return Ended{Ending: e, Vague: fault.Stated.Reason == "", Detail: message}
}

// RelayedBody returns the JSON body inside an agent's message, or else all of it.
func RelayedBody(message string) []byte {
	if i := strings.IndexByte(message, '{'); i >= 0 {
		if v, err := jsontext.NewDecoder(strings.NewReader(message[i:])).ReadValue(); err == nil {
			return v
		}
	}
	return []byte(message)
}
