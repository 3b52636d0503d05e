package chat

import (
	"bytes"
	"slices"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A parser keeps its first failure and reads on, as its reader does.
type parser struct {
	hosted  wire.HostedTools
	r       jsonx.Reader
	req     *llm.Request
	notes   *llm.Notes
	failure error
}

func (in *inbound) Parse() (*wire.Parsed, error) {
	out := &wire.Parsed{Request: llm.Request{Model: in.facts.Model, MaxTokens: in.facts.Ceiling}, Replier: replier{}}
	p := &parser{req: &out.Request, notes: &out.Notes}
	if in.facts.Choices > 1 {
		p.refuse("n", "only one choice can be translated")
	}
	p.r.Reset(in.body)
	for name := range p.r.Object() {
		if !p.r.Null() {
			p.member(name)
		}
	}
	if err := wire.Strict(&p.r); err != nil {
		return nil, err
	}
	if len(p.req.Messages) == 0 {
		p.fail(wire.Malformed("messages", "the request has no messages"))
	}
	if f := p.hosted.Check(p.req); f != nil {
		p.fail(f)
	}
	if p.failure != nil {
		return nil, p.failure
	}
	return out, nil
}

func (p *parser) fail(f *wire.Failure) {
	if p.failure == nil {
		p.failure = f
	}
}

func (p *parser) refuse(param, why string) { p.fail(wire.Unsupported(param, why)) }

// drop notes a member that has no neutral form, unless it says nothing.
func (p *parser) drop(parent string, name []byte) {
	if !isBlank(p.r.Raw()) {
		p.notes.Add(llm.Dropped, parent+wire.SafeToken(name))
	}
}

// only notes the members of a small object that are not known, and returns the object.
func (p *parser) only(parent string, object []byte, known ...string) []byte {
	for name := range jsonx.Read(object).Object() {
		if !slices.Contains(known, string(name)) {
			p.notes.Add(llm.Dropped, parent+wire.SafeToken(name))
		}
	}
	return object
}

func (p *parser) cache() llm.Cache {
	return readCache(jsonx.Read(p.only("cache_control.", p.r.Raw(), "type", "ttl")))
}

func (p *parser) member(name []byte) {
	r, req := &p.r, p.req
	switch string(name) {
	case "model", "stream", "stream_options", "n", "n_cmpl", "best_of", "max_tokens", "max_completion_tokens",
		"n_predict":
		// Scan has read these.
	case "messages":
		for range r.Array() {
			req.Messages = append(req.Messages, p.message())
		}
	case "tools":
		for range r.Array() {
			p.tool()
		}
	case "tool_choice":
		p.toolChoice()
	case "parallel_tool_calls":
		req.SerialTools = !r.Bool()
	case "stop":
		p.stop()
	case "temperature":
		req.Temperature = new(r.Float())
	case "top_p":
		req.TopP = new(r.Float())
	case "top_k":
		if k := r.Int(); k > 0 { // zero and -1 turn it off
			req.TopK = &k
		}
	case "seed":
		req.Seed = new(r.Int())
	case "reasoning_effort":
		p.effort("reasoning_effort")
	case "reasoning":
		p.reasoning()
	case "response_format":
		p.format()
	case "web_search_options":
		p.hosted.Drop("web_search_options", p.notes)
	case "prompt_cache_key":
		req.CacheKey = r.String()
	default:
		p.setting(name)
	}
}

// defaults holds the value that asks for nothing, of settings that have no neutral form.
var defaults = map[string]string{
	"frequency_penalty": "0", "presence_penalty": "0", "top_logprobs": "0", "store": "false", "logprobs": "false",
	"service_tier": `"auto"`, "verbosity": `"medium"`, "modalities": `["text"]`, "function_call": `"none"`,
}

const (
	noLogprobs = "log probabilities cannot be translated"
	noAudio    = "only text can be asked of a translated route"
	noLegacy   = "the deprecated functions cannot be translated; use tools"
	noGrammar  = "this constraint cannot be translated; use response_format"
	noCustom   = "custom tools cannot be translated; use function tools"
)

// refused holds the settings without which the answer would not be what was asked for.
var refused = map[string]string{
	"logprobs": noLogprobs, "top_logprobs": noLogprobs,
	"audio": noAudio, "modalities": noAudio,
	"functions": noLegacy, "function_call": noLegacy,
	"grammar": noGrammar, "json_schema": noGrammar, "structured_outputs": noGrammar,
	"guided_json": noGrammar, "guided_regex": noGrammar, "guided_choice": noGrammar, "guided_grammar": noGrammar,
	"logit_bias": "token ids belong to one model",
	"moderation": "only OpenAI can moderate the call",
}

func (p *parser) setting(name []byte) {
	raw := p.r.Raw()
	usual, known := defaults[string(name)]
	if known && string(bytes.TrimSuffix(bytes.Join(bytes.Fields(raw), nil), []byte(".0"))) == usual {
		return
	}
	if why, ok := refused[string(name)]; !ok {
		p.notes.Add(llm.Dropped, wire.SafeToken(name))
	} else if !isBlank(raw) {
		p.refuse(string(name), why)
	}
}

func (p *parser) stop() {
	add := func() {
		if s := p.r.String(); s != "" {
			p.req.Stop = append(p.req.Stop, s)
		}
	}
	if p.r.Kind() != jx.Array {
		add()
		return
	}
	for range p.r.Array() {
		add()
	}
}

func (p *parser) effort(param string) {
	switch e := llm.Effort(p.r.Word()); {
	case e == "", e == "default": // Groq's word
	case e == llm.EffortNone, llm.Reasoning{Effort: e}.Budget() > 0:
		p.req.Reasoning.Effort = e
	default:
		p.fail(wire.Malformed(param, "this is not a level of effort"))
	}
}

// reasoning reads OpenRouter's object, which shows the reasoning unless told not to.
func (p *parser) reasoning() {
	r, want := &p.r, &p.req.Reasoning
	enabled, exclude := false, false
	for name := range r.Object() {
		switch {
		case r.Null():
		case string(name) == "effort":
			p.effort("reasoning.effort")
		case string(name) == "max_tokens":
			want.BudgetTokens = max(r.Int(), 0)
		case string(name) == "exclude":
			exclude = r.Bool()
		case string(name) == "enabled":
			enabled = r.Bool()
			if !enabled {
				want.Effort = llm.EffortNone
			}
		default:
			p.drop("reasoning.", name)
		}
	}
	if enabled && want.Level() == "" {
		want.Effort = llm.EffortMedium
	}
	want.Show = !exclude && want.Budget() > 0
}
