package anthropic

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A meter follows an answer's usage. Counts are running totals: a member that
// is present replaces its last value, and one that is absent or null keeps it.
type meter struct {
	top llm.Usage
	// beside is what the iterations list and the top level leaves out:
	// compaction and advisors. It is billed all the same.
	beside llm.Usage
	// own adds up the iterations of the answer itself. It exceeds the top level
	// when a model declined and a fallback answered.
	own         llm.Usage
	iterations  int
	tier, speed string
	inUS        bool

	// mixed has the iterations, if another model ran in one.
	mixed []iteration
	// waivers says of each model that handed over to a fallback, and waived of
	// the last model, whether its refusal is free if it had written nothing.
	waivers []bool
	waived  bool
}

type iteration struct {
	kind, model []byte
	llm.Usage
}

func (it *iteration) answers() bool {
	return string(it.kind) == "message" || string(it.kind) == "fallback_message"
}

// read takes a usage object, and reports whether it counted the output.
func (m *meter) read(r *jsonx.Reader) (output bool) {
	for name := range r.Object() {
		if r.Null() {
			continue
		}
		switch string(name) {
		case "service_tier":
			m.tier = wire.SafeToken(r.Word())
		case "speed":
			m.speed = wire.SafeToken(r.Word())
		case "inference_geo":
			m.inUS = string(r.Word()) == "us"
		case "iterations":
			m.readIterations(r)
		default:
			output = output || string(name) == "output_tokens"
			readCount(r, name, &m.top)
		}
	}
	return output
}

func (m *meter) readIterations(r *jsonx.Reader) {
	var room [2]iteration
	all, mixed := room[:0], false
	m.beside = llm.Usage{}
	m.own = llm.Usage{}
	m.mixed = nil
	for range r.Array() {
		var it iteration
		for name := range r.Object() {
			switch string(name) {
			case "type":
				it.kind = r.Word()
			case "model":
				it.model = r.Word()
			default:
				readCount(r, name, &it.Usage)
			}
		}
		if it.answers() {
			m.own = m.own.Add(it.Usage)
		} else {
			m.beside = m.beside.Add(it.Usage)
		}
		all = append(all, it)
		mixed = mixed || string(it.kind) == "fallback_message" || string(it.kind) == "advisor_message"
	}
	m.iterations = len(all)
	if mixed {
		for _, it := range all {
			m.mixed = append(m.mixed, iteration{bytes.Clone(it.kind), bytes.Clone(it.model), it.Usage})
		}
	}
}

func readCount(r *jsonx.Reader, name []byte, u *llm.Usage) {
	switch string(name) {
	case "input_tokens":
		u.Input = wire.ReadCount(r)
		u.Source = llm.Reported
	case "output_tokens":
		u.Output = wire.ReadCount(r)
		u.Source = llm.Reported
	case "cache_read_input_tokens":
		u.CacheRead = wire.ReadCount(r)
	case "cache_creation_input_tokens":
		u.CacheWrite = wire.ReadCount(r)
	case "cache_creation":
		u.CacheWriteLong = wire.CountIn(r, "ephemeral_1h_input_tokens", u.CacheWriteLong)
	case "output_tokens_details":
		u.Reasoning = wire.CountIn(r, "thinking_tokens", u.Reasoning)
	case "server_tool_use":
		u.Searches = wire.CountIn(r, "web_search_requests", u.Searches)
	}
}

// readWaiver reads why a model refused. Before any output, only some categories
// are free, and a new one is taken to be billed.
func readWaiver(r *jsonx.Reader) (free bool) {
	for name := range r.Object() {
		if string(name) == "category" {
			free = r.Null() || slices.Contains([]string{"cyber", "cryptanalysis", "general_harms"}, r.String())
		}
	}
	return free
}

func (m *meter) usage() llm.Usage {
	u := m.top
	u.Input = max(u.Input, m.own.Input)
	u.Output = max(u.Output, m.own.Output)
	u.CacheRead = max(u.CacheRead, m.own.CacheRead)
	u.CacheWrite = max(u.CacheWrite, m.own.CacheWrite)
	u.CacheWriteLong = max(u.CacheWriteLong, m.own.CacheWriteLong)
	u.CacheWriteLong = min(u.CacheWriteLong, u.CacheWrite) // the split may be older than the total
	u = u.Add(m.beside)
	u.Tier = cmp.Or(m.tier, m.speed)
	if m.speed != "" && m.speed != "standard" {
		u.Tier = m.speed
	}
	return u
}

// settle says how an answer that has ended is billed.
func (m *meter) settle(out *wire.Reading) {
	switch {
	case m.mixed != nil:
		out.Extras().Runs = m.runs(out.Usage.Tier)
	case m.waived && out.Usage.Output == 0 && !out.HasContent():
		out.Extras().Waived = true
	}
}

// runs returns the iterations that are billed. Those of the model that was asked
// for get no name, since the route has its price, whatever the provider calls it.
func (m *meter) runs(tier string) []wire.Run {
	runs, waivers := []wire.Run{}, append(slices.Clip(m.waivers), m.waived)
	var last *iteration // of the answer itself
	hop, begun := 0, false
	for i := range m.mixed {
		it := &m.mixed[i]
		run := wire.Run{Model: wire.SafeToken(it.model), Usage: it.Usage}
		if it.answers() {
			if last != nil && !bytes.Equal(it.model, last.model) {
				hop++
				begun = false
			}
			last = it
			begun = begun || it.Output > 0
			if !begun && hop < len(waivers) && waivers[hop] {
				continue
			}
			run.Usage.Tier = tier
			if hop == 0 && string(it.kind) == "message" {
				run.Model = ""
			}
		}
		runs = append(runs, run)
	}
	return runs
}

func putUsage(w *jsonx.Writer, u llm.Usage) {
	w.PutObject("usage", func() {
		w.PutInt("input_tokens", u.Input)
		w.PutInt("cache_creation_input_tokens", u.CacheWrite)
		w.PutInt("cache_read_input_tokens", u.CacheRead)
		w.PutInt("output_tokens", u.Output)
		if u.CacheWrite > 0 {
			w.PutObject("cache_creation", func() {
				w.PutInt("ephemeral_5m_input_tokens", max(u.CacheWrite-u.CacheWriteLong, 0))
				w.PutInt("ephemeral_1h_input_tokens", u.CacheWriteLong)
			})
		}
		if u.Reasoning > 0 {
			w.PutObject("output_tokens_details", func() { w.PutInt("thinking_tokens", u.Reasoning) })
		}
		if u.Searches > 0 {
			w.PutObject("server_tool_use", func() {
				w.PutInt("web_search_requests", u.Searches)
				w.PutInt("web_fetch_requests", 0)
			})
		}
		switch u.Tier { // other providers' tiers are outside the enums
		case "standard", "priority", "batch":
			w.Put("service_tier", u.Tier)
		case "fast":
			w.Put("speed", u.Tier)
		}
	})
}
