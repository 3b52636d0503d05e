package gemini

import (
	"cmp"
	"slices"
	"strings"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A parser reads one request into the neutral form, and keeps the first refusal.
type parser struct {
	hosted wire.HostedTools
	wire.Parsed
	r       jsonx.Reader
	system  []llm.Part
	allowed []string // the only tools that may be called
	pairs   pairing
	err     error
}

// Parse implements [wire.Inbound].
func (in *inbound) Parse() (*wire.Parsed, error) {
	if in.op == wire.Embed {
		return nil, errEmbedding()
	}
	p := new(parser)
	p.r.Reset(in.body)
	p.request(in.op == wire.Count)
	p.restrictTools()
	if f := p.hosted.Check(&p.Request); f != nil {
		p.fail(f)
	}
	if err := cmp.Or(wire.Strict(&p.r), p.err); err != nil {
		return nil, err
	}
	out := p.Parsed
	req := &out.Request
	req.Model = in.facts.Model
	req.MaxTokens = in.facts.Ceiling
	joinStreamed(req.Messages)
	if len(p.system) > 0 {
		req.Messages = slices.Insert(req.Messages, 0, llm.Message{Role: llm.System, Parts: p.system})
	}
	out.Replier = replier{thoughts: req.Reasoning.Show}
	return &out, nil
}

func (p *parser) fail(err error) { p.err = cmp.Or(p.err, err) }

func (p *parser) refuse(param, why string) { p.fail(wire.Unsupported(param, why)) }

func (p *parser) drop(within string, name []byte) {
	p.Notes.Add(llm.Dropped, within+wire.SafeToken(name))
}

// keyword reads a value of an enum, which Google takes in any case.
func (p *parser) keyword() string { return strings.ToLower(p.r.String()) }

func (p *parser) request(wrapper bool) {
	r := &p.r
	for name := range fields(r) {
		switch string(name) {
		case "model":
		case "generateContentRequest":
			if !wrapper {
				p.drop("", name)
				continue
			}
			p.request(false)
		case "contents":
			for range repeated(r) {
				p.message()
			}
		case "systemInstruction":
			_, p.system = p.content()
		case "tools":
			for range repeated(r) {
				p.tool()
			}
		case "toolConfig":
			p.toolConfig()
		case "generationConfig":
			p.config()
		case "cachedContent", "continuationToken":
			if len(r.Word()) > 0 {
				p.refuse(string(name), "only Google has what it refers to")
			}
		case "serviceTier":
			if tier := tierOf(r.Word()); tier != "" && tier != "standard" {
				p.drop("", name)
			}
		case "safetySettings":
			for range repeated(r) {
				p.drop("", name)
			}
		default:
			p.drop("", name)
		}
	}
}

func (p *parser) config() {
	const within = "generationConfig."
	r, req := &p.r, &p.Request
	for name := range fields(r) {
		switch string(name) {
		case "maxOutputTokens":
		case "temperature":
			req.Temperature = new(r.Float())
		case "topP":
			req.TopP = new(r.Float())
		case "topK":
			req.TopK = new(r.Int())
		case "seed":
			req.Seed = new(r.Int())
		case "stopSequences":
			for range repeated(r) {
				req.Stop = append(req.Stop, r.String())
			}
		case "thinkingConfig":
			p.thinking()
		case "responseSchema", "responseJsonSchema":
			req.Format = &llm.Format{Schema: p.schema(within+string(name), string(name) == "responseSchema")}
		case "presencePenalty", "frequencyPenalty":
			if r.Float() != 0 {
				p.drop(within, name)
			}
		default:
			if !p.output(name) {
				p.refuse(within+string(name),
					"a translated answer is one candidate of text or JSON, without probabilities")
			}
		}
	}
}

// output reads a setting that may ask for another kind of answer, and reports whether it can be had.
func (p *parser) output(name []byte) bool {
	r, ok := &p.r, true
	switch string(name) {
	case "candidateCount":
		return r.Int() <= 1
	case "responseLogprobs":
		return !r.Bool()
	case "logprobs":
		return r.Int() == 0
	case "speechConfig", "imageConfig", "responseFormat":
		return false
	case "responseModalities":
		for range repeated(r) {
			ok = p.keyword() == "text" && ok
		}
	case "responseMimeType":
		mediaType := p.keyword()
		if mediaType != "application/json" {
			return mediaType == "" || mediaType == "text/plain"
		}
		p.Request.Format = cmp.Or(p.Request.Format, &llm.Format{})
	default:
		p.drop("generationConfig.", name)
	}
	return ok
}

func (p *parser) thinking() {
	const within = "generationConfig.thinkingConfig."
	reasoning := &p.Request.Reasoning
	for name := range fields(&p.r) {
		switch string(name) {
		case "includeThoughts":
			reasoning.Show = p.r.Bool()
		case "thinkingBudget":
			budget := p.r.Int()
			reasoning.BudgetTokens = max(budget, 0)
			if budget == 0 { // -1 leaves it to the model
				reasoning.Effort = llm.EffortNone
			}
		case "thinkingLevel":
			switch level := llm.Effort(p.keyword()); level {
			case llm.EffortMinimal, llm.EffortLow, llm.EffortMedium, llm.EffortHigh, llm.EffortXHigh:
				reasoning.Effort = level
			case "thinking_level_unspecified":
			default:
				p.drop(within, name)
			}
		default:
			p.drop(within, name)
		}
	}
}
