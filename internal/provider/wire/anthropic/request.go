package anthropic

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

const pdf = "application/pdf"

// A requestWriter writes one request, and keeps its first refusal.
type requestWriter struct {
	*jsonx.Writer
	req *llm.Request
	t   *wire.Target
	err error
	// strict counts the tools that the API is to enforce.
	strict int
}

// maxStrictTools is the most that the API enforces in one request.
const maxStrictTools = 20

// AppendRequest implements [wire.Provider]. Cache markers that it adds move
// with the conversation's end; they are no part of what the API caches or signs.
func (Dialect) AppendRequest(dst []byte, req *llm.Request, t *wire.Target) ([]byte, error) {
	if t.Op == wire.Generate && t.Ceiling <= 0 {
		return dst, wire.NoCeiling("max_tokens", "the provider demands an output ceiling")
	}
	schema, instruction, err := planFormat(req.Format, &t.Notes)
	if err != nil {
		return dst, err
	}
	pr, err := layOut(req, instruction, &t.Notes)
	if err != nil {
		return dst, err
	}
	pr.settleMarkers(&t.Notes)
	if req.CacheKey != "" {
		t.Notes.Add(llm.Dropped, "cache_key")
	}
	forced := len(req.Tools) > 0 && req.ToolChoice.Mode == llm.ToolsRequired
	th := planThinking(req.Reasoning, t, forced || pr.prefilled())

	w := requestWriter{req: req, t: t}
	body := jsonx.AppendObject(dst, func(out *jsonx.Writer) {
		w.Writer = out
		w.Put("model", t.Model.Name)
		if t.Op == wire.Generate {
			w.generation(th.on())
		}
		th.put(out)
		w.outputConfig(th.effort, schema)
		w.tools(pr.slots[:pr.systemAt])
		if system := pr.slots[pr.systemAt:pr.messagesAt]; len(system) > 0 {
			w.blocks("system", system)
		}
		w.PutArray("messages", func() {
			for run := range pr.messages {
				w.Object(func() {
					w.Put("role", string(run[0].role))
					w.blocks("content", run)
				})
			}
		})
	})
	if w.err != nil {
		return dst, w.err
	}
	return body, nil
}

func (w *requestWriter) refuse(f *wire.Failure) {
	if w.err == nil {
		w.err = f
	}
}

// generation writes the members that a count does not take.
func (w *requestWriter) generation(thinks bool) {
	w.PutInt("max_tokens", w.t.Ceiling)
	if w.t.Stream {
		w.PutBool("stream", true)
	}
	if slices.ContainsFunc(w.req.Stop, func(s string) bool { return strings.TrimSpace(s) == "" }) {
		w.refuse(wire.Unsupported("stop_sequences", "this route takes no stop sequence that is only white space"))
	}
	w.PutStrings("stop_sequences", w.req.Stop)
	w.sampling(thinks)
}

// sampling writes what the API allows: while the model thinks, only a top_p
// near 1; otherwise a temperature up to 1 or a top_p, but not both.
func (w *requestWriter) sampling(thinks bool) {
	const leastThinkingTopP = 0.95
	req, notes := w.req, &w.t.Notes
	tempered := false
	switch t := req.Temperature; {
	case t == nil, *t == 1:
	case thinks:
		notes.Add(llm.Dropped, "temperature")
	default:
		within := min(max(*t, 0), 1)
		if within != *t {
			notes.Add(llm.Clamped, "temperature")
		}
		w.PutFloat("temperature", &within)
		tempered = true
	}
	switch p := req.TopP; {
	case p == nil, *p == 1:
	case tempered, thinks && *p < leastThinkingTopP:
		notes.Add(llm.Dropped, "top_p")
	default:
		w.PutFloat("top_p", p)
	}
	switch {
	case req.TopK == nil:
	case thinks:
		notes.Add(llm.Dropped, "top_k")
	default:
		w.PutInt("top_k", *req.TopK)
	}
	if req.Seed != nil {
		notes.Add(llm.Dropped, "seed")
	}
}

func (w *requestWriter) outputConfig(effort llm.Effort, schema []byte) {
	if effort == "" && schema == nil {
		return
	}
	w.PutObject("output_config", func() {
		w.PutSome("effort", string(effort))
		if schema != nil {
			w.PutObject("format", func() {
				w.Put("type", "json_schema")
				w.PutRaw("schema", schema)
			})
		}
	})
}

func (w *requestWriter) tools(slots []slot) {
	if len(slots) == 0 {
		return
	}
	w.toolChoice()
	w.PutArray("tools", func() {
		for _, s := range slots {
			w.Object(func() {
				w.tool(s.tool)
				putCache(w.Writer, s.cache)
			})
		}
	})
}

func (w *requestWriter) tool(tool *llm.Tool) {
	w.Put("name", tool.Name)
	w.PutSome("description", tool.Description)
	schema, ok := inputSchema(tool.Schema)
	if !ok {
		w.refuse(wire.Malformed("tools", "a tool's schema must be a JSON object"))
		return
	}
	schema, flattened := flattenRoot(schema)
	if flattened {
		w.t.Notes.Add(llm.Emulated, "tools.input_schema")
	}
	if tool.Strict && w.strict == maxStrictTools {
		w.t.Notes.Add(llm.Dropped, "tools.strict")
	} else if tool.Strict {
		if narrowed, ok := narrow(schema, "tools.input_schema", &w.t.Notes); ok {
			schema = narrowed
			w.strict++
			w.PutBool("strict", true)
		} else {
			w.t.Notes.Add(llm.Dropped, "tools.strict")
		}
	}
	w.PutRaw("input_schema", schema)
}

func (w *requestWriter) toolChoice() {
	choice := w.req.ToolChoice
	kind := "auto"
	switch {
	case choice.Mode == llm.ToolsNone:
		kind = "none"
	case choice.Mode == llm.ToolsRequired && choice.Name != "":
		kind = "tool"
	case choice.Mode == llm.ToolsRequired:
		kind = "any"
	case !w.req.SerialTools:
		return
	}
	w.PutObject("tool_choice", func() {
		w.Put("type", kind)
		if kind == "tool" {
			w.Put("name", choice.Name)
		}
		if w.req.SerialTools && kind != "none" {
			w.PutBool("disable_parallel_tool_use", true)
		}
	})
}

func (w *requestWriter) blocks(name string, slots []slot) {
	w.PutArray(name, func() {
		for _, s := range slots {
			w.Object(func() {
				w.block(s.part, s.role)
				putCache(w.Writer, s.cache)
			})
		}
	})
}

func (w *requestWriter) block(p *llm.Part, role llm.Role) {
	switch {
	case p.Kind == llm.TextPart, role == llm.Assistant && (p.Kind == llm.ReasoningPart || p.Kind == llm.CallPart):
		if putModelPart(w.Writer, p) {
			w.t.Notes.Add(llm.Emulated, "messages.content.input")
		}
	case role == llm.User && p.Kind == llm.MediaPart:
		w.media(p.Media)
	case role == llm.User && p.Kind == llm.ResultPart:
		w.result(p.Result)
	default:
		w.refuse(wire.Unsupported("messages",
			"this route takes media and tool results only from the user, and calls only from the assistant"))
	}
}

func (w *requestWriter) result(r *llm.ToolResult) {
	w.Put("type", "tool_result")
	w.Put("tool_use_id", r.CallID)
	if r.IsError {
		w.PutBool("is_error", true)
	}
	if r.Quoted != nil {
		w.PutRaw("content", r.Quoted)
		return
	}
	if !slices.ContainsFunc(r.Parts, func(p llm.Part) bool { return !isBlank(&p) }) {
		if r.IsError { // the API rejects an error without content
			w.Put("content", "error")
		}
		return
	}
	w.PutArray("content", func() {
		for i := range r.Parts {
			if p := &r.Parts[i]; !isBlank(p) {
				w.Object(func() { w.block(p, llm.User) })
			}
		}
	})
}

var imageTypes = []string{"image/jpeg", "image/png", "image/gif", "image/webp"}

func (w *requestWriter) media(m *llm.Media) {
	kind := wire.KindOf(m.Type)
	if kind == wire.Image {
		w.Put("type", "image")
	} else {
		w.Put("type", "document")
		w.PutSome("title", m.Name)
	}
	w.PutObject("source", func() {
		switch {
		case m.URL != "" && kind != wire.Recording:
			w.Put("type", "url")
			w.Put("url", m.URL)
		case m.Type == pdf, slices.Contains(imageTypes, m.Type):
			w.inline("base64", m.Type, m.Base64)
		case strings.HasPrefix(m.Type, "text/"), m.Type == "application/json":
			text, err := base64.StdEncoding.DecodeString(m.Base64)
			if err != nil || !utf8.Valid(text) {
				w.refuse(wire.Malformed("messages", "a text file must be UTF-8 in base64"))
			}
			w.inline("text", "text/plain", string(text))
		default:
			w.refuse(wire.Unsupported("messages", "this route takes only JPEG, PNG, GIF, WebP, PDF and text files"))
		}
	})
}

func (w *requestWriter) inline(kind, mediaType, data string) {
	w.Put("type", kind)
	w.Put("media_type", mediaType)
	w.Put("data", data)
}
