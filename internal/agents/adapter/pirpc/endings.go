package pirpc

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/provider/wire"
)

// stops maps the agent's stop reason. Any other, toolUse included, is unknown.
var stops = map[string]end.Reason{"stop": end.EndTurn, "length": end.MaxTokens, "aborted": end.Provider}

// rawStops maps the provider's own, where the agent folds it into another.
var rawStops = map[string]end.Reason{
	"stop_sequence":                 end.StopSequence,
	"pause_turn":                    end.Paused,
	"model_context_window_exceeded": end.ContextWindow,
	"refusal":                       end.Refusal,
	"sensitive":                     end.Refusal,
	"content_filter":                end.Refusal,
	"incomplete.content_filter":     end.Refusal,
	"content_filtered":              end.Refusal,
	"guardrail_intervened":          end.Refusal,
	"SAFETY":                        end.Refusal,
	"RECITATION":                    end.Refusal,
	"BLOCKLIST":                     end.Refusal,
	"PROHIBITED_CONTENT":            end.Refusal,
	"SPII":                          end.Refusal,
}

// flags maps the bits of OMP's errorId. They decide only what its message does not.
var flags = []struct {
	bit    int64
	reason end.Reason
}{
	{0x8000, end.Refusal}, {0x80_0000, end.ContextWindow}, {0x100_0000, end.Auth}, {0x4000_0000, end.Auth},
	{0x8_0000, end.UsageLimit}, {0x4_0000, end.Timeout},
}

// phrases are the agents' own words for failures that have no status.
var phrases = []struct {
	reason end.Reason
	words  *regexp.Regexp
}{
	{end.Unreachable, regexp.MustCompile(`^Connection error|Unable to connect`)},
	{end.Disconnected, regexp.MustCompile(`(?i)stream (ended|closed) (before|without)|socket connection was closed`)},
	{end.Timeout, regexp.MustCompile(`(?i)timed out|stream stalled`)},
}

// NoRetry is the status that package omp gives the gateway's failures, since OMP
// would repeat the call on their own.
const NoRetry = http.StatusFailedDependency

var (
	signedOut    = regexp.MustCompile(`No API key|No models? (available|selected)|Authentication failed for`)
	nothingToDo  = regexp.MustCompile(`^(Nothing to compact|Already compacted)`)
	statusPrefix = regexp.MustCompile(`^(?:[\w -]+ \(|[\w ]+ failed: )?([45]\d\d)\b`)
	retryAfter   = regexp.MustCompile(`\bretry-after-ms=(\d+)`)
	errorType    = regexp.MustCompile(`\(type=(\w+)`)
	// OMP reports a refusal in other dialects than Anthropic's by these words alone.
	refusedStop = regexp.MustCompile(`(?:finish[_ ]reason|incomplete): ([\w.]+)`)
)

var compacted = said(end.EndTurn, "compact", "")

func said(reason end.Reason, native, detail string) agent.Ended {
	return agent.Ended{Ending: end.Ending{Reason: reason, Native: native}, Detail: detail}
}

// ending reads the last answer of a turn, and the provider's headers for it.
func ending(m message, answer note, aborted bool) agent.Ended {
	if aborted {
		return said(end.Provider, "aborted", "")
	}
	raw := cmp.Or(m.RawStopReason, m.StopDetails.Type, submatch(refusedStop, m.ErrorMessage))
	if reason, ok := rawStops[raw]; ok && (m.StopReason == "stop" || reason != end.StopSequence) {
		return said(reason, raw, m.ErrorMessage)
	}
	if m.StopReason == "error" || m.StopReason == "stop" && m.ErrorMessage != "" {
		e := failure(m, answer)
		e.Ending.Native = cmp.Or(e.Ending.Native, raw, "error")
		return e
	}
	return said(cmp.Or(stops[m.StopReason], end.Unknown), m.StopReason, m.ErrorMessage)
}

// failure reads a failed model call.
func failure(m message, answer note) agent.Ended {
	text := m.ErrorMessage
	status, _ := strconv.Atoi(submatch(statusPrefix, text))
	status = cmp.Or(m.ErrorStatus, status)
	if status == NoRetry {
		status = 0
	}
	e := agent.Relayed(status, text)
	if !e.Vague { // the gateway's own word
		return e
	}

	header := http.Header{}
	if ms := submatch(retryAfter, text); ms != "" {
		header.Set("Retry-After-Ms", ms)
	}
	if answer.Status == status {
		e.Vague = status == http.StatusTooManyRequests && len(answer.Headers) == 0
		for name, value := range answer.Headers {
			header.Set(name, value)
		}
	}
	fault := wire.ParseFault(agent.RelayedBody(text))
	fault.Type = cmp.Or(fault.Type, submatch(errorType, text))
	// OMP has seen the headers of a spent plan, but takes each of Google's 429s for one.
	if status == http.StatusTooManyRequests && fault.State == "" && flagged(m.ErrorFlags) == end.UsageLimit {
		header.Set("Anthropic-Ratelimit-Unified-Status", "rejected")
	}
	switch exact := fault.Ending(status, header, time.Now()); {
	case exact.Reason != end.Error:
		exact.Native = cmp.Or(exact.Native, e.Ending.Native)
		e.Ending = exact
	case status == 0 && worded(text) != "":
		e.Ending = end.Ending{Reason: worded(text)}
	case e.Ending.Reason == end.Error && flagged(m.ErrorFlags) != "":
		e.Ending = end.Ending{Reason: flagged(m.ErrorFlags), Native: e.Ending.Native}
	}
	return e
}

func flagged(bits int64) end.Reason {
	for _, f := range flags {
		if bits&f.bit != 0 {
			return f.reason
		}
	}
	return ""
}

func worded(text string) end.Reason {
	for _, p := range phrases {
		if p.words.MatchString(text) {
			return p.reason
		}
	}
	return ""
}

// refused reads the error with which the agent answered a prompt or a compaction.
func refused(text string, compact bool) agent.Ended {
	switch {
	case compact && nothingToDo.MatchString(text):
		return said(end.EndTurn, "nothing_to_compact", text)
	case compact && strings.HasPrefix(text, "Compaction cancelled"):
		return said(end.Provider, "aborted", text)
	case signedOut.MatchString(text):
		e := said(end.Auth, "", text)
		e.Ending.Code = end.AgentSignedOut
		return e
	}
	return failure(message{ErrorMessage: text}, note{})
}

// handled is the end of a prompt that started no run: a command of the agent's
// own, or else one that a hook held back.
func handled(prompt string) agent.Ended {
	if strings.HasPrefix(prompt, "/") {
		return said(end.EndTurn, "handled", "")
	}
	return said(end.Provider, "handled", "")
}

func submatch(re *regexp.Regexp, s string) string {
	if m := re.FindStringSubmatch(s); m != nil {
		return m[1]
	}
	return ""
}
