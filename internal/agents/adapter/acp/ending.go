package acp

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/llm"
)

// endingKey is where in _meta a plugin may state its ending; see docs/plugins.md.
const endingKey = "finis/ending"

const authRequired = -32000

var stopReasons = map[string]end.Reason{
	"end_turn":          end.EndTurn,
	"max_tokens":        end.MaxTokens,
	"max_turn_requests": end.MaxTurns,
	"refusal":           end.Refusal,
	"cancelled":         end.Provider,
	"error":             end.Error, // not in the protocol, but sent
}

var errorCodes = map[int]end.Reason{
	authRequired: end.Auth,
	-32003:       end.UsageLimit,
	-32004:       end.Overloaded,
	-32602:       end.InvalidRequest,
	-32800:       end.Provider,
}

// meta is an object whose members anyone may define.
type meta map[string]jsontext.Value

// report ends a turn with the result of its session/prompt.
func (s *session) report(p *progress, result jsontext.Value) {
	members := jsonrpc.Decode[meta](result)
	extra, stop := jsonrpc.Decode[meta](members["_meta"]), jsonrpc.Decode[string](members["stopReason"])
	used := usage(members["usage"], extra["quota"])
	e := agent.Ended{Ending: end.Ending{Reason: stopReasons[stop], Native: stop}}
	if stated, ok := extra.stated(); ok {
		e = stated
	} else if fault := extra.fault(2); fault != "" {
		e = agent.Relayed(0, fault)
		e.Ending.Native = cmp.Or(e.Ending.Native, stop)
	} else if stop == "end_turn" && !p.worked { // agents end so after an error that they swallow
		e.Ending.Reason = end.Unknown
	}
	if s.gemini {
		e, used = s.geminiReport(p, e, geminiUsage(used.Input, used.CacheRead, used.Output, used.Reasoning))
	}
	p.spent(used)
	p.Emit(e)
}

func (p *progress) spent(used llm.Usage) {
	if used.Total() > 0 { // zeros stand for "not counted"
		p.Emit(agent.Usage{Tokens: used})
	}
}

func usage(standard, gemini jsontext.Value) llm.Usage {
	u := jsonrpc.Decode[struct {
		Input      int64 `json:"inputTokens"`
		Output     int64 `json:"outputTokens"`
		Reasoning  int64 `json:"thoughtTokens"`
		CacheRead  int64 `json:"cachedReadTokens"`
		CacheWrite int64 `json:"cachedWriteTokens"`
	}](standard)
	g := jsonrpc.Decode[struct {
		Count struct {
			Input  int64 `json:"input_tokens"`
			Output int64 `json:"output_tokens"`
		} `json:"token_count"`
	}](gemini).Count
	return llm.Usage{
		Input: cmp.Or(u.Input, g.Input), Output: cmp.Or(u.Output, g.Output), Reasoning: u.Reasoning,
		CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Source: llm.Reported,
	}
}

// stated returns the ending that a plugin gave outright.
func (m meta) stated() (agent.Ended, bool) {
	v, ok := m[endingKey]
	members := jsonrpc.Decode[meta](v)
	reason := jsonrpc.Decode[string](members["reason"])
	e := end.Ending{
		Reason: end.Reason(reason),
		Native: cmp.Or(jsonrpc.Decode[string](members["native"]), reason),
		ResetsAt: jsonrpc.Decode[time.Time](
			members["resets_at"],
		),
		RetryAfterMS: max(0, jsonrpc.Decode[int64](members["retry_after_ms"])),
	}
	if e.Reason.Group() == end.Stopped { // only finis knows who asked
		e.Reason = end.Provider
	}
	return agent.Ended{Ending: e, Detail: jsonrpc.Decode[string](members["message"])}, ok && v.Kind() != 'n'
}

var errorKey = regexp.MustCompile(`(?i)(^|[/.:])(is_?)?error(_?(message|kind|code|type))?$`)

// fault returns the errors that vendors put in m, or in objects depth deep in it.
func (m meta) fault(depth int) string {
	var found []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		v, text := m[key], ""
		inner := jsonrpc.Decode[meta](v)
		switch {
		case !errorKey.MatchString(key):
			if depth > 1 {
				text = inner.fault(depth - 1)
			}
		case v.Kind() == '"':
			text = jsonrpc.Decode[string](v)
		case len(inner) > 0:
			text = string(v)
		case v.Kind() == 't', jsonrpc.Decode[float64](v) != 0:
			text = key + ": " + string(v)
		}
		if text != "" {
			found = append(found, text)
		}
	}
	return strings.Join(found, "\n")
}

// refused reads the error with which session/prompt was answered.
func refused(e *jsonrpc.Error) agent.Ended {
	data := jsonrpc.Decode[meta](e.Data)
	if stated, ok := jsonrpc.Decode[meta](data["_meta"]).stated(); ok && !stated.Ending.Finished() {
		stated.Detail = cmp.Or(stated.Detail, e.Message)
		return stated
	}
	message := strings.TrimSpace(e.Message + " " + string(e.Data))
	if e.Code >= 400 && e.Code < 600 { // Gemini CLI gives the HTTP status
		return agent.Relayed(e.Code, message)
	}
	ended := agent.Relayed(0, message)
	// -32000 is also JSON-RPC's code for any failure, so the words count first.
	if reason, ok := errorCodes[e.Code]; ok && (e.Code != authRequired || ended.Ending.Reason == end.Error) {
		ended.Ending.Reason, ended.Vague = reason, e.Code == authRequired
	}
	ended.Ending.Native = strconv.Itoa(e.Code)
	ended.Ending.ResetsAt = cmp.Or(jsonrpc.Decode[time.Time](data["resetsAt"]), ended.Ending.ResetsAt)
	return ended
}
