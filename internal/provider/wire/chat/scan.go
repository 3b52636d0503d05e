package chat

import (
	"bytes"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/openai"
	"github.com/finis/finis/llm"
)

// The names under which a ceiling comes. The last is llama.cpp's, and outranks the others there.
const (
	maxTokens = iota
	maxCompletionTokens
	nPredict
)

var ceilingNames = [...]string{"max_tokens", "max_completion_tokens", "n_predict"}

// A ceiling is one of those members. Raw is nil if it is absent.
type ceiling struct {
	raw    []byte
	given  bool // and not null
	tokens int64
}

// An inbound keeps the raw values that Splice replaces.
type inbound struct {
	facts       wire.Facts
	body, model []byte
	ceilings    [len(ceilingNames)]ceiling

	streamOptions, includeUsage, thinkingBudget []byte
	// hasState is set if a message holds a signature, and suspect if one holds something of finis's own.
	hasState, suspect bool
}

func (in *inbound) Facts() *wire.Facts { return &in.facts }

// Scan implements [wire.Caller].
func (Dialect) Scan(_ wire.Endpoint, body []byte) (wire.Inbound, error) {
	in := &inbound{body: body, facts: wire.Facts{Size: int64(len(body)), StopParam: "stop"}}
	r := jsonx.Read(body)
	var failure error
	for name := range wire.Members(r, priced, &failure) {
		failure = in.member(r, name)
		if failure != nil {
			break
		}
	}
	if err := wire.Syntax(r); err != nil {
		return nil, err
	}
	if failure == nil {
		in.facts.Model, failure = openai.ModelName(in.model)
	}
	if failure != nil {
		return nil, failure
	}
	in.facts.WantsUsage = !in.facts.Stream || string(in.includeUsage) == "true"
	in.settleCeiling()
	return in, nil
}

var priced = []string{
	"model", "models", "stream", "stream_options", "n", "n_cmpl", "best_of", "max_tokens", "max_completion_tokens",
	"n_predict", "service_tier",
}

func (in *inbound) member(r *jsonx.Reader, name []byte) (err error) {
	f := &in.facts
	switch string(name) {
	case "model":
		in.model = r.Raw()
	case "messages":
		for range r.Array() {
			in.message(r)
		}
	case "stream":
		if !r.Null() && r.Kind() != jx.Bool {
			return wire.Malformed("stream", "this member must be true or false")
		}
		f.Stream = r.Bool()
	case "stream_options":
		return in.options(r.Raw())
	case "n", "n_cmpl", "best_of": // llama.cpp and vLLM have the others
		var n ceiling
		err = n.read(r, name, 0)
		f.Choices = max(f.Choices, n.tokens)
	case ceilingNames[maxTokens]:
		return in.ceilings[maxTokens].read(r, name, 0)
	case ceilingNames[maxCompletionTokens]:
		return in.ceilings[maxCompletionTokens].read(r, name, 0)
	case ceilingNames[nPredict]:
		return in.ceilings[nPredict].read(r, name, -2) // -1 and -2 mean no limit
	case "stop":
		if r.Kind() == jx.String {
			f.Stops = 1
		}
		for range r.Array() {
			f.Stops++
		}
	case "tools", "functions":
		for range r.Array() {
			f.Tools = true
			in.tool(r)
		}
	case "service_tier":
		f.Tier = wire.SafeToken(r.Word())
	case "prompt_cache_key":
		f.Session(r.Word())
	case "session_id":
		id := r.Word()
		f.Session(id)
		f.SessionID = string(id)
	case "user", "safety_identifier":
		f.NoteUser(name, r.Word())
	case "cache_control", "prompt_cache_options":
		in.cache(r)
	case "reasoning_effort":
		f.Settings.Effort = wire.ReadEffort(r.Word())
	case "temperature", "top_p", "top_k":
		f.Settings.AddSampling(r.Raw())
	case "web_search_options":
		f.Searches = !r.Null()
		f.ToolLoop.Uncapped = f.ToolLoop.Uncapped || f.Searches
	case "search_parameters", "plugins":
		f.ToolLoop.Uncapped = f.ToolLoop.Uncapped || !isBlank(r.Raw())
	case "modalities":
		f.AudioOutput = true
	case "prediction":
		f.PredictedBytes = int64(len(r.Raw()))
	case "reasoning": // OpenRouter's
		in.thinkingBudget = jsonx.Member(r.Raw(), "max_tokens")
	case "models":
		if !isBlank(r.Raw()) {
			return wire.Unsupported("models",
				"the provider could run a model that finis has not allowed or priced; give the model more routes")
		}
	}
	return err
}

func (c *ceiling) read(r *jsonx.Reader, name []byte, least int64) error {
	c.given = !r.Null()
	c.raw = r.Raw()
	var number jsonx.Reader
	number.Reset(c.raw)
	c.tokens = number.Int()
	if _, wrong := number.Mismatch(); wrong || c.tokens < least {
		return wire.Malformed(string(name), "this member must be a whole number, and not negative")
	}
	return nil
}

// settleCeiling prices the call by the largest ceiling, since servers differ in which they obey.
func (in *inbound) settleCeiling() {
	f := &in.facts
	f.CeilingParam = ceilingNames[maxTokens]
	f.Settings.OldCeilingName = in.ceilings[maxTokens].given
	for i, c := range in.ceilings {
		if c.given && c.tokens >= f.Ceiling {
			f.Ceiling = c.tokens
			f.CeilingParam = ceilingNames[i]
			f.ZeroCeiling = c.tokens == 0
		}
	}
}

func (in *inbound) options(raw []byte) (failure error) {
	in.streamOptions = raw
	var r jsonx.Reader
	r.Reset(raw)
	if !r.Null() && r.Kind() != jx.Object {
		return wire.Malformed("stream_options", "this member must be an object")
	}
	for name := range wire.Members(&r, []string{"include_usage"}, &failure) {
		if string(name) == "include_usage" {
			in.includeUsage = r.Raw()
		}
	}
	return failure
}

func (in *inbound) tool(r *jsonx.Reader) {
	for name := range r.Object() {
		switch string(name) {
		case "type":
			if kind := r.Word(); string(kind) != "function" && string(kind) != "custom" {
				in.facts.ToolLoop.Uncapped = true
			}
		case "cache_control":
			in.cache(r)
		}
	}
}

func (in *inbound) cache(r *jsonx.Reader) {
	if readCache(r) == llm.CacheLong {
		in.facts.LongCache = true
	}
}

// readCache reads OpenRouter's cache_control or OpenAI's prompt_cache_breakpoint.
func readCache(r *jsonx.Reader) llm.Cache {
	cache := llm.NoCache
	for name := range r.Object() {
		if string(name) == "ttl" && bytes.HasSuffix(r.Word(), []byte("h")) {
			cache = llm.CacheLong
		} else if cache == llm.NoCache {
			cache = llm.CacheShort
		}
	}
	return cache
}
