package responses

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

type parser struct {
	hosted  wire.HostedTools
	r       *jsonx.Reader
	req     *llm.Request
	notes   *llm.Notes
	failure error

	instructions string
	// origins says what each function stands for, by its flat name.
	origins map[string]origin
	// allowed, if not nil, names the only tools that may be called.
	allowed []string
	// effort, if set in the course of the conversation, outranks the request's.
	effort llm.Effort
}

func (in *inbound) Parse() (*wire.Parsed, error) {
	out := &wire.Parsed{Request: llm.Request{Model: in.facts.Model, MaxTokens: in.facts.Ceiling}}
	p := parser{r: jsonx.Read(in.body), req: &out.Request, notes: &out.Notes, origins: map[string]origin{}}
	for name := range p.r.Object() {
		if !p.r.Null() {
			p.member(string(name))
		}
	}
	req := p.req
	if p.instructions != "" {
		req.Messages = slices.Insert(req.Messages, 0, llm.Say(llm.System, p.instructions))
	}
	req.Reasoning.Effort = cmp.Or(p.effort, req.Reasoning.Effort)
	p.limitTools()
	if err := cmp.Or(p.failure, wire.Strict(p.r)); err != nil {
		return nil, err
	}
	out.Replier = &replier{origins: p.origins, serial: req.SerialTools, mode: req.ToolChoice.Mode}
	return out, nil
}

const storedByProvider = "only a route that speaks Responses can read what a provider has stored"

const referenceAdvice = storedByProvider +
	`: send whole items, by setting store to false. In the Vercel AI SDK that is ` +
	`providerOptions: {openai: {store: false}}, or use openai.chat(MODEL)`

func (p *parser) refuse(param, why string) { p.fail(wire.Unsupported(safeToken(param), why)) }

func (p *parser) fail(f *wire.Failure) {
	if p.failure == nil {
		p.failure = f
	}
}

func (p *parser) drop(param string) { p.notes.Add(llm.Dropped, safeToken(param)) }

// dropUnless drops the next value, with a note unless it says nothing.
func (p *parser) dropUnless(param string, defaults ...string) {
	if raw := string(p.r.Raw()); raw != "null" && !slices.Contains(defaults, raw) {
		p.drop(param)
	}
}

// dropMember drops a member that has no neutral form, with a note unless it is empty.
func (p *parser) dropMember(parent string, name []byte) {
	p.dropUnless(parent+string(name), "{}", "[]")
}

func safeToken(s string) string { return wire.SafeToken([]byte(s)) }

func (p *parser) member(name string) {
	r, req := p.r, p.req
	switch name {
	case "model", "stream", "background", ceilingParam: // the scan read them
	case "instructions":
		p.instructions = r.String()
	case "input":
		p.input()
	case "tools":
		p.offer(p.readTools(), "", "")
	case "tool_choice":
		p.toolChoice()
	case "parallel_tool_calls":
		req.SerialTools = !r.Bool()
	case "temperature":
		req.Temperature = new(r.Float())
	case "top_p":
		req.TopP = new(r.Float())
	case "prompt_cache_key":
		req.CacheKey = r.String()
	case "reasoning":
		p.reasoning()
	case "text":
		p.text()
	case "include":
		p.include()
	case "previous_response_id", "conversation", "prompt":
		p.refuse(name, storedByProvider)
	case "moderation":
		p.refuse(name, "the route cannot moderate the call")
	case "top_logprobs":
		if r.Int() != 0 {
			p.refuse(name, "log probabilities are not translated")
		}
	case "prompt_cache_options":
		p.drop(name)
		if string(jsonx.Member(r.Raw(), "prewarm")) == "true" {
			p.refuse(name+".prewarm", "the route would write an answer")
		}
	case "store":
		p.dropUnless(name, "false")
	case "truncation":
		p.dropUnless(name, `"disabled"`)
	case "service_tier":
		p.dropUnless(name, `"auto"`, `"default"`)
	default:
		p.dropMember("", []byte(name))
	}
}

func (p *parser) include() {
	for range p.r.Array() {
		switch what := p.r.String(); what {
		case "reasoning.encrypted_content": // it always comes
		case "message.output_text.logprobs":
			p.refuse("include", "log probabilities are not translated")
		default:
			p.drop("include")
		}
	}
}

func (p *parser) reasoning() {
	r := p.r
	for name := range r.Object() {
		switch string(name) {
		case "effort":
			p.req.Reasoning.Effort = p.readEffort()
		case "summary", "generate_summary":
			if summary := r.String(); summary != "" && summary != "none" {
				p.req.Reasoning.Show = true
			}
		default:
			p.dropUnless("reasoning."+string(name), `"auto"`)
		}
	}
}

func (p *parser) readEffort() llm.Effort {
	effort := llm.Effort(p.r.String())
	if effort != "" && effort != llm.EffortNone && (llm.Reasoning{Effort: effort}).Budget() == 0 {
		p.refuse("reasoning.effort", "finis does not know this level")
	}
	return effort
}

func (p *parser) text() {
	for name := range p.r.Object() {
		if string(name) == "format" {
			p.format()
		} else {
			p.dropUnless("text."+string(name), `"medium"`)
		}
	}
}

func (p *parser) format() {
	var f llm.Format
	var kind string
	r := p.r
	for name := range r.Object() {
		switch string(name) {
		case "type":
			kind = r.String()
		case "name":
			f.Name = r.String()
		case "schema":
			f.Schema = p.schema("text.format.schema")
		case "strict":
			f.Strict = r.Bool()
		default:
			p.dropUnless("text.format." + string(name))
		}
	}
	switch {
	case kind == "json_schema" && f.Schema == nil:
		p.fail(wire.Malformed("text.format.schema", "this member is required"))
	case kind == "json_schema", kind == "json_object":
		p.req.Format = &f
	case kind != "" && kind != "text":
		p.refuse("text.format.type", "only text and JSON are translated")
	}
}

func (p *parser) schema(param string) []byte {
	raw := p.r.Raw()
	if bytes.HasPrefix(raw, []byte("{")) {
		return bytes.Clone(raw)
	}
	if string(raw) != "null" {
		p.fail(wire.Malformed(param, "a JSON object was expected"))
	}
	return nil
}
