package opencode

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/provider/wire"
)

// finishes maps how a turn's last step finished. Any other value is unknown.
var finishes = map[string]end.Reason{
	"stop":           end.EndTurn,
	"length":         end.MaxTokens,
	"content-filter": end.Refusal,
	"error":          end.Error,
	"tool-calls":     end.Provider, // the model wanted to go on
}

// rawFinishes are the providers' own values, which version 2 passes on, where they say more.
var rawFinishes = map[string]end.Reason{
	"pause_turn":                    end.Paused,
	"model_context_window_exceeded": end.ContextWindow,
}

// kinds maps OpenCode's names for errors. Any other name is a vague error.
var kinds = map[string]end.Reason{
	// Version 1.
	"MessageAbortedError":      end.Provider,
	"MessageOutputLengthError": end.MaxTokens,
	"ContentFilterError":       end.Refusal,
	"ContextOverflowError":     end.ContextWindow,
	"ProviderAuthError":        end.Auth,

	// Version 2.
	"aborted":                        end.Provider,
	"permission.rejected":            end.Provider,
	"output-limit":                   end.MaxTokens,
	"provider.content-filter":        end.Refusal,
	"provider.auth":                  end.Auth,
	"provider.rate-limit":            end.RateLimit,
	"provider.quota":                 end.UsageLimit,
	"provider.free-limit":            end.UsageLimit,
	"provider.go-limit":              end.UsageLimit,
	"provider.chatgpt-limit":         end.UsageLimit,
	"provider.budget-limit":          end.UsageLimit,
	"provider.model-budget-limit":    end.UsageLimit,
	"provider.timeout":               end.Timeout,
	"provider.transport":             end.Disconnected,
	"provider.invalid-request":       end.InvalidRequest,
	"provider.unsupported-operation": end.InvalidRequest,
	"provider.no-route":              end.InvalidRequest,
}

// phrases are OpenCode's and Bun's words for what has no name of its own.
var phrases = []struct {
	reason end.Reason
	words  *regexp.Regexp
}{
	{end.Unknown, regexp.MustCompile(`unknown finish reason`)},
	{end.Unreachable, regexp.MustCompile(`(?i)(cannot|unable to) connect|connection ?refused|ECONNREFUSED|ENOTFOUND`)},
	{end.Disconnected, regexp.MustCompile(`(?i)connection (reset|lost|was closed)|(stream|response) ended`)},
	{end.Timeout, regexp.MustCompile(`(?i)timed out`)},
	{end.InvalidRequest, regexp.MustCompile(`(?i)model not found`)},
	{end.Auth, regexp.MustCompile(`(?i)api key is missing|no model is available`)},
}

// finished is the ending of a turn that OpenCode reports no error for.
func finished(finish, raw string) agent.Ended {
	return agent.Ended{
		Ending: end.Ending{Reason: cmp.Or(rawFinishes[raw], finishes[finish], end.Unknown), Native: finish},
	}
}

// A failure is an error of either version.
type failure struct {
	kind, message string
	// What the provider answered, as far as OpenCode passes it on.
	status int
	body   string
	header http.Header
}

// ended believes the provider's answer first, then OpenCode's name for it, then its words.
func (f failure) ended(now time.Time) agent.Ended {
	fault := wire.ParseFault([]byte(cmp.Or(f.body, f.message)))
	e, named := fault.Ending(f.status, f.header, now), kinds[f.kind]
	stated := fault.Stated.Reason != ""
	switch {
	case stated:
	case e.Reason == end.Error:
		e.Reason = cmp.Or(f.worded(named), named, agent.Relayed(0, f.message).Ending.Reason)
	case e.Reason == end.InvalidRequest, named == end.UsageLimit:
		e.Reason = cmp.Or(named, e.Reason)
	}
	if e.Reason.Group() == end.Finished { // a body may state anything
		e = end.Ending{Reason: end.Error}
	}
	if e.Reason == end.UsageLimit && e.ResetsAt.IsZero() && e.RetryAfterMS > 0 {
		e.ResetsAt, e.RetryAfterMS = now.Add(e.RetryAfter()+time.Second-1).Truncate(time.Second), 0
	}
	e.Native = cmp.Or(e.Native, f.kind)
	// A bare 429 or 400 has several causes, and words alone are a guess.
	broad := e.Reason == end.RateLimit || e.Reason == end.InvalidRequest ||
		f.status < http.StatusBadRequest && named == ""
	return agent.Ended{Ending: e, Vague: broad && !stated, Detail: f.message}
}

// worded reads the message of a failure whose name is missing or broad.
func (f failure) worded(named end.Reason) end.Reason {
	for _, p := range phrases {
		if (named == "" || named == end.Disconnected || f.kind == "provider.no-route") &&
			p.words.MatchString(f.message) {
			return p.reason
		}
	}
	return ""
}

// retry reports that the failed call is repeated at a time in Unix milliseconds.
func (f failure) retry(at int64, now time.Time) agent.Retry {
	return agent.Retry{Cause: f.ended(now).Ending, Wait: max(0, time.UnixMilli(at).Sub(now))}
}

// delayed is the header with which a provider asked for that many milliseconds.
func delayed(ms int64) http.Header {
	return http.Header{"Retry-After-Ms": {strconv.FormatInt(ms, 10)}}
}
