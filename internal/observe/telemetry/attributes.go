package telemetry

import (
	"cmp"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// The names under gen_ai are those of OpenTelemetry's semantic conventions 1.41.

const invokeAgent = "invoke_agent"

// providerNames are the conventions' names for the providers that finis calls otherwise.
var providerNames = map[string]string{
	"google": "gcp.gemini", "gemini": "gcp.gemini", "azure": "azure.ai.openai", "azure-chat": "azure.ai.openai",
	"openai-chat": "openai", "mistral": "mistral_ai", "xai": "x_ai",
}

func operation(c *ledger.Call) string {
	switch {
	case c.Op == wire.Embed.Name:
		return "embeddings"
	case c.Op == wire.Count.Name:
		return "count_tokens"
	case c.Op == "complete":
		return "text_completion"
	case c.Op != "":
		return c.Op
	case c.Dialect == llm.Gemini:
		return "generate_content"
	}
	return "chat"
}

// requested is empty for a name that no route has, which may be a secret in the wrong place.
func requested(c *ledger.Call) string {
	if c.Ending.Code == end.UnknownModel || c.Ending.Code == end.ModelNotAllowed {
		return ""
	}
	return c.Model
}

// validText mends UTF-8, since protobuf would refuse the whole batch for one bad byte.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// texts takes names and values in turn, and leaves out the empty ones.
func texts(pairs ...string) []attribute.KeyValue {
	all := make([]attribute.KeyValue, 0, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			all = append(all, attribute.String(pair[0], validText(pair[1])))
		}
	}
	return all
}

func callAttributes(c *ledger.Call) []attribute.KeyValue {
	provider, served := "finis", ""
	if n := len(c.Attempts); n > 0 {
		last := &c.Attempts[n-1]
		provider, served = cmp.Or(providerNames[last.Provider], last.Provider), last.Model
	}
	all := append(texts(
		"gen_ai.operation.name", operation(c), "gen_ai.provider.name", provider,
		"gen_ai.request.model", requested(c), "gen_ai.response.model", served, "gen_ai.conversation.id", c.Agent,
		"finis.call.id", c.ID.String(), "finis.key", c.Key, "finis.dialect", string(c.Dialect), "finis.turn.id", c.Turn,
	), attribute.Bool("gen_ai.request.stream", c.Stream),
		attribute.StringSlice("gen_ai.response.finish_reasons", []string{string(c.Ending.Reason)}))
	if c.FirstTokenMS > 0 {
		all = append(all, attribute.Float64("gen_ai.response.time_to_first_chunk", float64(c.FirstTokenMS)/1000))
	}
	return append(all, spendingAttributes(c.Usage, c.Cost)...)
}

// attemptAttributes has no tokens, which a backend would add to the call's.
func attemptAttributes(a *ledger.Attempt) []attribute.KeyValue {
	all := texts("finis.provider", a.Provider, "finis.model", a.Model)
	if a.Status != 0 {
		all = append(all, attribute.Int("http.response.status_code", a.Status))
	}
	return all
}

func turnAttributes(a supervisor.Agent, t supervisor.Turn) []attribute.KeyValue {
	all := texts(
		"gen_ai.operation.name", invokeAgent, "gen_ai.provider.name", "finis", "gen_ai.agent.name", a.Kind,
		"gen_ai.agent.id", a.ID, "gen_ai.conversation.id", a.ID, "gen_ai.request.model", a.Model,
		"finis.turn.id", t.ID, "finis.agent.parent", a.Parent,
	)
	if a.Gateway { // its calls have the tokens and the cost
		return all
	}
	return append(all, spendingAttributes(t.Usage, t.Cost)...)
}

func spendingAttributes(u llm.Usage, cost *money.USD) (all []attribute.KeyValue) {
	if u.Source != llm.Absent {
		all = append(all,
			// The conventions count cached tokens as input too.
			attribute.Int64("gen_ai.usage.input_tokens", u.Input+u.CacheRead+u.CacheWrite),
			attribute.Int64("gen_ai.usage.cache_read.input_tokens", u.CacheRead),
			attribute.Int64("gen_ai.usage.cache_creation.input_tokens", u.CacheWrite),
			attribute.Int64("gen_ai.usage.output_tokens", u.Output),
			attribute.Int64("gen_ai.usage.reasoning.output_tokens", u.Reasoning),
			attribute.Bool("finis.usage.estimated", u.Source == llm.Estimated))
	}
	if cost != nil {
		all = append(all, attribute.Float64("finis.cost_usd", dollars(*cost)))
	}
	return all
}

func endingAttributes(e end.Ending) []attribute.KeyValue {
	return texts("finis.reason", string(e.Reason), "finis.group", string(e.Group), "finis.next", string(e.Next),
		"finis.source", string(e.Source), "finis.native", e.Native, "finis.code", string(e.Code))
}
