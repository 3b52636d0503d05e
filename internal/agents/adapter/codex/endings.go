package codex

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// reasons maps the values of codexErrorInfo that name a cause.
var reasons = map[string]end.Reason{
	"contextWindowExceeded":          end.ContextWindow,
	"usageLimitExceeded":             end.UsageLimit,
	"sessionBudgetExceeded":          end.UsageLimit,
	"apiKeySpendLimitExceeded":       end.UsageLimit,
	"projectSpendLimitExceeded":      end.UsageLimit,
	"organizationSpendLimitExceeded": end.UsageLimit,
	"rateLimitExceeded":              end.RateLimit,
	"serverOverloaded":               end.Overloaded,
	"flexUnavailable":                end.Overloaded,
	"policyCapacityUnavailable":      end.Overloaded,
	"unauthorized":                   end.Auth,
	"badRequest":                     end.InvalidRequest,
	"modelNotFound":                  end.InvalidRequest,
	"cyberPolicy":                    end.Refusal,
	"bioPolicy":                      end.Refusal,
	"misalignmentPolicyViolation":    end.Refusal,
	"tooManyDenials":                 end.Provider,
	"inferenceHookDenied":            end.Provider,
}

// connections maps the values that name a cause only if no status or message does.
var connections = map[string]end.Reason{
	"httpConnectionFailed":           end.Unreachable,
	"responseStreamConnectionFailed": end.Unreachable,
	"responseStreamDisconnected":     end.Disconnected,
}

// phrases are Codex's own words for what it reports as "other", most exact first.
var phrases = []struct {
	words  string
	reason end.Reason
	vague  bool
}{
	{"reason: max_output_tokens", end.MaxTokens, false},
	{"reason: content_filter", end.Refusal, false},
	{"Incomplete response returned", end.Unknown, true},
	{"Missing environment variable", end.Auth, false},
	{"idle timeout", end.Timeout, true},
	{"request timed out", end.Timeout, true},
	{"Connection failed", end.Unreachable, true},
	{"error sending request", end.Unreachable, true},
	{"stream disconnected before completion", end.Disconnected, true},
}

// ended reads a finished turn. Codex drops a refusal and calls the turn
// completed, so one that does not end on a message is not known to be done.
func (t *turnState) ended(answered bool, p plan) agent.Ended {
	reason := end.Unknown
	switch {
	case t.Error != nil:
		return t.Error.ended(p)
	case t.Status == "interrupted":
		reason = end.Provider
	case t.Status == "failed":
		reason = end.Error
	case t.Status == "completed" && answered:
		reason = end.EndTurn
	}
	return agent.Ended{Ending: end.Ending{Reason: reason, Native: t.Status}}
}

func (e *turnError) ended(p plan) agent.Ended {
	name, status := e.info()
	text := strings.TrimSpace(e.Message + "\n" + e.Details)
	ended := agent.Relayed(status, text)
	if reason, ok := reasons[name]; ok {
		ended.Ending, ended.Vague = end.Ending{Reason: reason}, false
	} else if ended.Ending.Reason == end.Error && status == 0 {
		ended = worded(ended)
	}
	if reason, ok := connections[name]; ok && ended.Ending.Reason == end.Error && status < 400 {
		ended.Ending, ended.Vague = end.Ending{Reason: reason}, true
	}
	ended.Ending.Native = cmp.Or(ended.Ending.Native, name)
	if ended.Ending.Reason == end.UsageLimit && ended.Ending.ResetsAt.IsZero() {
		ended.Ending.ResetsAt = p.reset(text, time.Now())
	}
	return ended
}

// worded reads a failure that has neither a name nor a status.
func worded(e agent.Ended) agent.Ended {
	if strings.HasPrefix(e.Detail, "{") { // only the body of a 400 is passed on bare
		return agent.Relayed(400, e.Detail)
	}
	for _, p := range phrases {
		if strings.Contains(e.Detail, p.words) {
			return agent.Ended{Ending: end.Ending{Reason: p.reason}, Vague: p.vague, Detail: e.Detail}
		}
	}
	return e
}

func (e *turnError) info() (name string, status int) {
	if jsonrpc.Unmarshal(e.Info, &name) == nil {
		return name, 0
	}
	var named map[string]struct {
		Status int `json:"httpStatusCode"`
	}
	_ = jsonrpc.Unmarshal(e.Info, &named) // any other shape names nothing
	for name, v := range named {
		return name, v.Status
	}
	return "", 0
}

// A plan is what it takes to tell when a usage limit resets.
type plan struct {
	windows [2]window
	zone    *time.Location // in which Codex writes times
}

var tryAgain = regexp.MustCompile(`(?i)try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)`)

// reset is when every window that is used up will have reset. Without windows,
// Codex says so only in its message: to the minute, with no date if it is today.
func (p plan) reset(message string, now time.Time) (at time.Time) {
	for _, w := range p.windows {
		if t := time.Unix(w.ResetsAt, 0).UTC(); w.UsedPercent >= 100 && w.ResetsAt > 0 && t.After(at) {
			at = t
		}
	}
	m := tryAgain.FindStringSubmatch(message)
	if !at.IsZero() || m == nil || p.zone == nil {
		return at
	}
	day := m[1] + " " + m[2]
	if m[1] == "" {
		day = now.In(p.zone).Format("Jan 2 2006")
	}
	at, err := time.ParseInLocation("Jan 2 2006 3:04 PM", day+" "+m[3], p.zone)
	if err == nil && at.Before(now) { // it falls in what is left of this minute
		at = at.Add(time.Minute)
	}
	return at.UTC()
}

// zone returns the agent's time zone, or nil if it is not one that Go knows.
func zone(tz string) *time.Location {
	if tz == "" {
		return time.Local
	}
	z, _ := time.LoadLocation(strings.TrimPrefix(tz, ":"))
	return z
}

// refused reads Codex's refusal to begin a turn.
func refused(e *jsonrpc.Error) agent.Ended {
	const invalidParams, busy = -32602, -32001
	reason := cmp.Or(map[int]end.Reason{invalidParams: end.InvalidRequest, busy: end.Overloaded}[e.Code], end.Error)
	return agent.Ended{Ending: end.Ending{Reason: reason, Native: strconv.Itoa(e.Code)}, Detail: e.Message}
}
