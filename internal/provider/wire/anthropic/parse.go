package anthropic

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A parser gathers members in whatever order they come; assemble relates them.
type parser struct {
	hosted wire.HostedTools
	r      jsonx.Reader
	req    llm.Request
	notes  llm.Notes
	err    error // the first refusal

	system []llm.Part
	// lastCache is the request's own marker, which stands for one on its last block.
	lastCache llm.Cache
	// turnEffort is the last effort that a system message set.
	turnEffort llm.Effort
	noThinking bool
	// added and withdrawn are the changes to the tools that the history made.
	added     []llm.Tool
	withdrawn map[string]bool
}

// Parse implements [wire.Inbound].
func (in *inbound) Parse() (*wire.Parsed, error) {
	if in.facts.ZeroCeiling && in.op == wire.Generate {
		return nil, wire.Unsupported("max_tokens", "zero only warms an Anthropic cache")
	}
	p := parser{req: llm.Request{Model: in.facts.Model, MaxTokens: in.facts.Ceiling}}
	p.r.Reset(in.body)
	for name := range p.r.Object() {
		if !p.r.Null() {
			p.member(name)
		}
	}
	if err := wire.Strict(&p.r); err != nil {
		return nil, err
	}
	p.assemble()
	if p.err != nil {
		return nil, p.err
	}
	return &wire.Parsed{Request: p.req, Notes: p.notes, Replier: replier{}}, nil
}

func (p *parser) refuse(f *wire.Failure) {
	if p.err == nil {
		p.err = f
	}
}

// drop notes a member of the object at path, which is empty or ends in a dot.
func (p *parser) drop(path string, name []byte) {
	if !p.r.Null() {
		p.notes.Add(llm.Dropped, path+wire.SafeToken(name))
	}
}

func (p *parser) member(name []byte) {
	r, req := &p.r, &p.req
	switch string(name) {
	case "model", "max_tokens", "stream": // the scan has them
	case "system":
		p.readSystem()
	case "messages":
		for range r.Array() {
			p.readMessage()
		}
	case "tools":
		for range r.Array() {
			req.Tools = p.appendTool(req.Tools)
		}
	case "tool_choice":
		p.readToolChoice()
	case "stop_sequences":
		for range r.Array() {
			req.Stop = append(req.Stop, r.String())
		}
	case "temperature":
		req.Temperature = new(r.Float())
	case "top_p":
		req.TopP = new(r.Float())
	case "top_k":
		req.TopK = new(r.Int())
	case "thinking":
		p.readThinking()
	case "output_config":
		req.Reasoning.Effort = p.readOutputConfig()
	case "output_format":
		p.readFormat()
	case "cache_control":
		p.lastCache = readCache(r)
	case "metadata":
		p.readMetadata()
	case "context_management":
		p.readContextManagement()
	case "service_tier", "speed":
		if value := string(r.Word()); value != "auto" && value != "standard" {
			p.notes.Add(llm.Dropped, string(name))
		}
	case "container", "thread", "compaction":
		p.refuse(wire.Unsupported(string(name), "only an Anthropic route keeps this state"))
	case "inference_geo":
		if string(r.Word()) != "global" {
			p.refuse(wire.Unsupported("inference_geo", "this route cannot promise where the model runs"))
		}
	default:
		p.drop("", name)
	}
}

// attribution begins a system block in which Claude Code tells Anthropic about
// itself. It is not for the model, and it differs between conversations and can
// between calls. At the head of the prompt, it would defeat another provider's cache.
const attribution = "x-anthropic-billing-header:"

func (p *parser) readSystem() {
	p.system = slices.DeleteFunc(p.readContent(), func(part llm.Part) bool {
		found := strings.HasPrefix(part.Text, attribution) && !strings.Contains(strings.TrimSpace(part.Text), "\n")
		if found {
			p.notes.Add(llm.Dropped, "system.x-anthropic-billing-header")
		}
		return found
	})
}

func (p *parser) readMessage() {
	var m llm.Message
	for name := range p.r.Object() {
		switch string(name) {
		case "role":
			m.Role = p.readRole()
		case "content":
			m.Parts = p.readContent()
		case "output_config":
			p.turnEffort = cmp.Or(p.readOutputConfig(), p.turnEffort)
		default:
			p.drop("messages.", name)
		}
	}
	if m.Role == "" {
		p.refuse(wire.Malformed("messages.role", "it must be user, assistant or system"))
	}
	for i := range m.Parts {
		if kind := m.Parts[i].Kind; kind == llm.ResultPart && m.Role != llm.User ||
			kind == llm.CallPart && m.Role != llm.Assistant {
			p.refuse(wire.Malformed("messages.content",
				"tool_use belongs to the assistant, and tool_result to the user"))
		}
	}
	if len(m.Parts) > 0 {
		p.req.Messages = append(p.req.Messages, m)
	}
}

func (p *parser) readRole() llm.Role {
	word := p.r.Word()
	for _, role := range [...]llm.Role{llm.User, llm.Assistant, llm.System} {
		if string(word) == string(role) {
			return role
		}
	}
	return ""
}

func (p *parser) readThinking() {
	r, reasoning := &p.r, &p.req.Reasoning
	var kind, display string
	for name := range r.Object() {
		switch string(name) {
		case "type":
			kind = r.String()
		case "budget_tokens":
			reasoning.BudgetTokens = r.Int()
		case "display":
			display = r.String()
		default:
			p.drop("thinking.", name)
		}
	}
	switch kind {
	case "enabled", "adaptive":
		reasoning.Show = display != "omitted"
	case "disabled":
		p.noThinking = true
	default:
		p.notes.Add(llm.Dropped, "thinking.type")
	}
}

func (p *parser) readOutputConfig() (effort llm.Effort) {
	for name := range p.r.Object() {
		switch string(name) {
		case "effort":
			effort = llm.Effort(p.r.Word())
		case "format":
			p.readFormat()
		default:
			p.drop("output_config.", name)
		}
	}
	if effort != "" && (llm.Reasoning{Effort: effort}).Budget() == 0 {
		p.refuse(wire.Unsupported("output_config.effort", "this level is not known"))
	}
	return effort
}

func (p *parser) readFormat() {
	if p.r.Null() {
		return
	}
	p.req.Format = &llm.Format{Strict: true}
	for name := range p.r.Object() {
		switch string(name) {
		case "schema":
			p.req.Format.Schema = p.readJSON()
		case "type":
			if string(p.r.Word()) != "json_schema" {
				p.refuse(wire.Unsupported("output_config.format.type", "only json_schema can be translated"))
			}
		default:
			p.drop("output_config.format.", name)
		}
	}
}

// readJSON returns a copy of the next value, or nil for null.
func (p *parser) readJSON() []byte {
	if p.r.Null() {
		return nil
	}
	return slices.Clone(p.r.Raw())
}

// readMetadata hashes the user's id, which in Claude Code names a device and
// an account beside the session, and is too long for others' cache keys.
func (p *parser) readMetadata() {
	for name := range p.r.Object() {
		if string(name) != "user_id" {
			p.drop("metadata.", name)
		} else if id := p.r.Text(); len(id) > 0 {
			sum := sha256.Sum256(id)
			p.req.CacheKey = hex.EncodeToString(sum[:16])
		}
	}
}

// readContextManagement notes any edit but one that keeps everything.
func (p *parser) readContextManagement() {
	for range p.r.Object() {
		for range p.r.Array() {
			if string(jsonx.Member(p.r.Raw(), "keep")) != `"all"` {
				p.notes.Add(llm.Dropped, "context_management")
			}
		}
	}
}

func (p *parser) assemble() {
	req := &p.req
	if len(req.Messages) == 0 {
		p.refuse(wire.Refuse(end.MissingParameter, "messages", ""))
		return
	}
	parts := req.Messages[len(req.Messages)-1].Parts
	last := &parts[len(parts)-1]
	last.Cache = cmp.Or(last.Cache, p.lastCache)
	if len(p.system) > 0 {
		req.Messages = slices.Insert(req.Messages, 0, llm.Message{Role: llm.System, Parts: p.system})
	}
	req.Reasoning.Effort = cmp.Or(p.turnEffort, req.Reasoning.Effort)
	if p.noThinking {
		req.Reasoning = llm.Reasoning{Effort: llm.EffortNone}
	}
	p.settleTools()
}
