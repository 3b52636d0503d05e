package openai

import (
	"math"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// ReadUsage reads a usage object of either dialect into the reading, whose tier
// stays, as do its searches if the object has none. One that is null or counts
// nothing changes nothing, since servers send those as placeholders. Zero reports
// one that says so in figures, which is a count if it comes at the answer's end.
func ReadUsage(r *jsonx.Reader, to *wire.Reading) (zero bool) {
	m, u := meter{to: to}, &to.Usage
	for name := range r.Object() {
		switch string(name) {
		case "prompt_tokens", "input_tokens":
			zero = !r.Null()
			m.Prompt = max(m.Prompt, wire.ReadCount(r))
		case "completion_tokens", "output_tokens":
			m.Completion = max(m.Completion, wire.ReadCount(r))
		case "total_tokens":
			m.Total = wire.ReadCount(r)
		case "prompt_tokens_details", "input_tokens_details", "completion_tokens_details", "output_tokens_details":
			m.output = name[0] == 'c' || name[0] == 'o'
			for name := range r.Object() {
				m.detail(r, name)
			}
		case "server_tool_use": // OpenRouter
			u.Searches = wire.CountIn(r, "web_search_requests", u.Searches)
		case "cost", "cost_in_usd_ticks", "cost_details", "is_byok":
			m.cost(r, name)
		default:
			m.detail(r, name)
		}
	}
	if m.Totals == (wire.Totals{}) {
		if zero {
			to.Counted()
		}
		return zero
	}
	tier, searches := u.Tier, u.Searches
	*u = m.Usage()
	u.Tier = tier
	u.Searches = searches
	to.Counted()
	if m.stated && m.ownKey {
		to.Extras().Stated = new(m.billed.Add(m.upstream))
	} else if m.stated {
		to.Extras().Stated = new(m.billed)
	}
	return false
}

type meter struct {
	wire.Totals
	to     *wire.Reading
	output bool // the details being read are the output's

	// With a key of the customer's own, OpenRouter bills a fee, and the model's maker the rest.
	billed, upstream money.USD
	stated, ownKey   bool
}

// detail takes the greatest of a count's names, since some servers give several.
func (m *meter) detail(r *jsonx.Reader, name []byte) {
	switch string(name) {
	case "cached_tokens", "prompt_cache_hit_tokens", "num_cached_tokens": // OpenAI, DeepSeek, Mistral
		m.CacheRead = max(m.CacheRead, wire.ReadCount(r))
	case "cache_write_tokens":
		m.CacheWrite = max(m.CacheWrite, wire.ReadCount(r))
	case "cache_write_tokens_details":
		m.CacheWriteLong = wire.CountIn(r, "ttl_12h_tokens", 0)
	case "reasoning_tokens":
		m.Reasoning = max(m.Reasoning, wire.ReadCount(r))
	case "audio_tokens":
		m.share(llm.Audio, wire.ReadCount(r))
	case "image_tokens":
		m.share(llm.Image, wire.ReadCount(r))
	}
}

func (m *meter) share(medium llm.Medium, tokens int64) {
	switch {
	case tokens == 0:
	case m.output:
		m.to.Extras().Share(medium).Output = tokens
	default:
		m.to.Extras().Share(medium).Input = tokens
	}
}

// cost reads what OpenRouter and xAI say that the call cost.
func (m *meter) cost(r *jsonx.Reader, name []byte) {
	const tick = 1e-10
	switch string(name) {
	case "cost":
		m.billed, m.stated = readDollars(r, 1)
	case "cost_in_usd_ticks":
		m.billed, m.stated = readDollars(r, tick)
	case "is_byok":
		m.ownKey = r.Bool()
	default:
		m.upstream, _ = readDollars(jsonx.Read(jsonx.Member(r.Raw(), "upstream_inference_cost")), 1)
	}
}

func readDollars(r *jsonx.Reader, unit float64) (_ money.USD, ok bool) {
	const most = 1e6
	if r.Kind() != jx.Number {
		return 0, false
	}
	if dollars := r.Float() * unit; dollars >= 0 && dollars <= most {
		return money.USD(math.Round(dollars * float64(money.Dollar))), true
	}
	return 0, false
}
