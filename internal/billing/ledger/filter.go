package ledger

import (
	"hash/fnv"
	"math"
	"time"

	"github.com/finis/finis/end"
)

// A Filter chooses calls. Its zero fields choose all.
type Filter struct {
	Reason end.Reason
	Group  end.Group
	// Key is a key's name, and Model the name that the caller used.
	Key, Model  string
	Agent, Turn string
	// A call started at or after Since, and before Until, to the millisecond.
	Since, Until time.Time
}

// filterOf returns the narrowest filter, time apart, that chooses c.
func filterOf(c *Call) Filter {
	reason := reasonOf(c)
	return Filter{Reason: reason, Group: reason.Group(), Key: c.Key, Model: c.Model, Agent: c.Agent, Turn: c.Turn}
}

func reasonOf(c *Call) end.Reason {
	if c.Ending.Reason == "" {
		return end.Unknown
	}
	return c.Ending.Reason
}

func (f *Filter) matches(c *Call) bool {
	since, until := f.span()
	at, reason := c.StartedAt.UnixMilli(), reasonOf(c)
	return allows(f.Reason, reason) && allows(f.Key, c.Key) && allows(f.Model, c.Model) &&
		allows(f.Agent, c.Agent) && allows(f.Turn, c.Turn) && since <= at && at < until &&
		(f.Group == "" || f.Group == reason.Group())
}

func allows[T ~string](want, have T) bool { return want == "" || want == have }

// always is beyond any call's time, either way, and a whole number of days.
const always = math.MaxInt64 / 4 / dayMS * dayMS

// span returns the filter's times in Unix milliseconds.
func (f *Filter) span() (since, until int64) {
	since, until = -always, always
	if !f.Since.IsZero() {
		since = f.Since.UnixMilli()
	}
	if !f.Until.IsZero() {
		until = f.Until.UnixMilli()
	}
	return since, until
}

// terms returns what the index of marks knows of f, the rarest kind first.
// Terms are hashes: they narrow a search, and matches decides.
func (f *Filter) terms() (terms []int64) {
	for kind, value := range [...]string{f.Turn, f.Agent, string(f.Reason), f.Key, f.Model, string(f.Group)} {
		if value != "" {
			h := fnv.New32a()
			h.Write([]byte(value))
			terms = append(terms, int64(kind)<<32|int64(h.Sum32()))
		}
	}
	return terms
}
