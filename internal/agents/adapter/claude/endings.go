package claude

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
)

// reasons maps each of Claude Code's words that names a cause outright.
var reasons = map[string]end.Reason{
	// a result's subtype
	"error_max_turns":      end.MaxTurns,
	"error_max_budget_usd": end.UsageLimit,

	// terminal_reason
	"max_turns":              end.MaxTurns,
	"budget_exhausted":       end.UsageLimit,
	"five_hour_line_reached": end.UsageLimit,
	"prompt_too_long":        end.ContextWindow,
	"blocking_limit":         end.ContextWindow,
	"rapid_refill_breaker":   end.ContextWindow,
	"image_error":            end.InvalidRequest,
	"aborted_streaming":      end.Provider,
	"aborted_tools":          end.Provider,
	"hook_stopped":           end.Provider,
	"stop_hook_prevented":    end.Provider,
	"tool_deferred":          end.Provider,
	"background_requested":   end.Provider,
	"conversation_ended":     end.Provider,

	// api_error, and what cut the output
	"context_window":      end.ContextWindow,
	"max_output_tokens":   end.MaxTokens,
	"usage_limit_reached": end.UsageLimit,
	"no_credential":       end.Auth,
	"connection_failed":   end.Disconnected,

	// a failed connection's code
	"ECONNREFUSED":      end.Unreachable,
	"ConnectionRefused": end.Unreachable,
	"ENOTFOUND":         end.Unreachable,
	"EAI_AGAIN":         end.Unreachable,
	"ENETUNREACH":       end.Unreachable,
	"EHOSTUNREACH":      end.Unreachable,
	"ETIMEDOUT":         end.Timeout,

	// an assistant message's error
	"authentication_failed":  end.Auth,
	"oauth_org_not_allowed":  end.Auth,
	"cloud_credential_error": end.Auth,
	"account_on_hold":        end.Auth,
	"verification_required":  end.Auth,
	"billing_error":          end.UsageLimit,
	"overloaded":             end.Overloaded,
	"model_not_found":        end.InvalidRequest,
}

// stops maps the stop reason of a turn that reports no error.
var stops = map[string]end.Reason{
	"end_turn":                      end.EndTurn,
	"stop_sequence":                 end.StopSequence,
	"max_tokens":                    end.MaxTokens,
	"pause_turn":                    end.Paused,
	"refusal":                       end.Refusal,
	"model_context_window_exceeded": end.ContextWindow,
}

// A report is what was said before a result, and explains it.
type report struct {
	fault         fault // of the last call
	window        window
	compactFailed bool
	compactError  string
	commandFailed bool // as a skill does whose shell substitution is denied
}

// ended reads a result. Its subtype is "success" for every failure of the
// provider's, and its stop reason is then made up.
func (r *report) ended(subtype string, m *message) agent.Ended {
	switch {
	case m.IsError || subtype != "success":
		return r.failed(subtype, m)
	case m.LocalCommand != "" && r.compactFailed:
		e := agent.Relayed(0, r.compactError)
		e.Ending.Native = "compact_failed"
		return e
	case m.LocalCommand != "" && r.commandFailed:
		return agent.Ended{Ending: end.Ending{Reason: end.Error, Native: "local_command_failed"}, Detail: m.Text}
	case m.LocalCommand != "":
		return agent.Ended{Ending: end.Ending{Reason: end.EndTurn, Native: "local_command"}}
	case m.Terminal != "" && m.Terminal != "completed":
		return agent.Ended{
			Ending: end.Ending{Reason: cmp.Or(reasons[m.Terminal], end.Unknown), Native: m.Terminal},
			Detail: m.Text,
		}
	}
	return agent.Ended{Ending: end.Ending{Reason: cmp.Or(stops[m.Stop], end.Unknown), Native: m.Stop}}
}

func (r *report) failed(subtype string, m *message) agent.Ended {
	f := r.fault
	f.Cause = cmp.Or(m.Cause, f.Cause)
	f.Status = cmp.Or(m.Status, f.Status)
	f.Class = cmp.Or(m.Class, f.Class)
	e := f.ended(m.detail(), m.Terminal, subtype)
	if m.Stop == "refusal" && m.Terminal == "api_error" && f.Status == 0 {
		e.Ending, e.Vague = end.Ending{Reason: end.Refusal, Native: m.Stop}, false
	}
	w := cmp.Or(f.Params.RateLimit, r.window)
	if limited := e.Ending.Reason == end.RateLimit || e.Ending.Reason == end.UsageLimit; limited && w.spent() {
		e.Ending.Reason = end.UsageLimit
		e.Ending.ResetsAt = instant(w.ResetsAt)
		e.Vague = false
	}
	return e
}

// ended reads a fault, unless one of the words about its turn says more.
func (f fault) ended(text string, words ...string) agent.Ended {
	for _, word := range slices.Concat(words, []string{f.Params.Cut, f.Params.ConnectionCode, f.Cause, f.Kind}) {
		if reason, ok := reasons[word]; ok {
			return agent.Ended{
				Ending: end.Ending{Reason: reason, Native: word},
				Vague:  reason == end.Disconnected,
				Detail: text,
			}
		}
	}
	e := agent.Relayed(cmp.Or(f.Status, statuses[f.Class], statuses[f.Kind]), text)
	e.Ending.Native = cmp.Or(f.Class, e.Ending.Native, f.Cause, f.Kind, cmp.Or(words...))
	return e
}

// statuses stand in for a status where a failure came inside a stream.
var statuses = map[string]int{
	"invalid_request": 400, "invalid_request_error": 400, "authentication_error": 401, "billing_error": 402,
	"rate_limit": 429, "rate_limit_error": 429, "timeout_error": 504, "overloaded_error": 529,
}

func retryCause(m *message) end.Ending {
	if m.UsageLimit != nil {
		return end.Ending{Reason: end.UsageLimit, Native: m.Kind, ResetsAt: instant(m.UsageLimit.ResetsAt)}
	}
	if m.RetryStatus == 0 && cmp.Or(m.Kind, "unknown") == "unknown" { // no server has answered
		return end.Ending{Reason: end.Unreachable, Native: m.Kind}
	}
	return fault{Kind: m.Kind, Status: m.RetryStatus}.ended("").Ending
}

// plan returns the windows whose use is known.
func (w window) plan() (p agent.Plan) {
	add := func(name string, u *utilization) {
		if u != nil {
			window := agent.PlanWindow{Name: name, Used: min(u.Used, 1), ResetsAt: instant(u.ResetsAt)}
			p.Windows = append(p.Windows, window)
		}
	}
	add("5h", w.Windows.FiveHours)
	add("week", w.Windows.Week)
	return p
}

// spent reports whether a plan's window is used up. A plain rate limit is
// "rejected" too, but has no reset.
func (w window) spent() bool { return w.Status == "rejected" && w.ResetsAt > 0 && !w.Overage }

func instant(seconds float64) time.Time {
	if seconds <= 0 {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).UTC()
}

func (r *result) detail() string { return cmp.Or(r.Text, strings.Join(r.Errors, "\n")) }
