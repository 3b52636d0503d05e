package responses

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

const (
	minCeiling         = 16
	maxCacheKey        = 64
	encryptedReasoning = "reasoning.encrypted_content"
	noArguments        = `{"type":"object","properties":{},"required":[],"additionalProperties":false}`
)

// AppendRequest implements [wire.Provider]. A ceiling below the API's minimum
// is raised to it, in t as well, with a note.
func (Dialect) AppendRequest(dst []byte, req *llm.Request, t *wire.Target) ([]byte, error) {
	q := requestWriter{req: req, t: t}
	out := jsonx.Append(dst, func(w *jsonx.Writer) {
		q.Writer = w
		w.Object(func() {
			w.Put("model", t.Model.Name)
			if t.Op == wire.Generate {
				q.settings()
			}
			q.reasoning()
			q.format()
			q.tools()
			q.conversation()
		})
	})
	if q.failure != nil {
		return dst, q.failure
	}
	return out, nil
}

type requestWriter struct {
	*jsonx.Writer
	req     *llm.Request
	t       *wire.Target
	failure error
}

func (q *requestWriter) note(applies bool, code llm.NoteCode, param string) {
	if applies {
		q.t.Notes.Add(code, param)
	}
}

// settings writes the members that a count does not take.
func (q *requestWriter) settings() {
	req, t := q.req, q.t
	if t.Stream {
		q.PutBool("stream", true)
	}
	q.PutBool("store", false)
	if t.Model.Traits.Reasoning != llm.NoReasoning {
		q.PutStrings("include", []string{encryptedReasoning})
	}
	if t.Ceiling > 0 {
		q.note(t.Ceiling < minCeiling, llm.Clamped, ceilingParam)
		t.Ceiling = max(t.Ceiling, minCeiling)
		q.PutInt(ceilingParam, t.Ceiling)
	}
	q.PutFloat("temperature", req.Temperature)
	q.PutFloat("top_p", req.TopP)
	q.note(req.TopK != nil, llm.Dropped, "top_k")
	q.note(req.Seed != nil, llm.Dropped, "seed")
	q.note(wire.LongestCache(req) != llm.NoCache, llm.Dropped, "cache_control") // it caches a repeated prefix unasked
	key := req.CacheKey
	if len(key) > maxCacheKey {
		sum := sha256.Sum256([]byte(key))
		key = hex.EncodeToString(sum[:])
	}
	q.PutSome("prompt_cache_key", key)
}

func (q *requestWriter) reasoning() {
	asked := q.req.Reasoning
	effort := asked.Level()
	if effort == "" && !asked.Show {
		return
	}
	q.note(effort != asked.Effort, llm.Emulated, "reasoning.budget_tokens")
	q.PutObject("reasoning", func() {
		q.PutSome("effort", string(effort))
		if asked.Show && effort != llm.EffortNone {
			q.Put("summary", "auto")
		}
	})
}

func (q *requestWriter) format() {
	f := q.req.Format
	if f == nil {
		return
	}
	q.PutObject("text", func() {
		q.PutObject("format", func() {
			if f.Schema == nil {
				q.Put("type", "json_object")
				return
			}
			q.Put("type", "json_schema")
			q.Put("name", cmp.Or(f.Name, "answer"))
			q.PutRaw("schema", f.Schema)
			q.PutBool("strict", f.Strict)
		})
	})
}

func (q *requestWriter) tools() {
	if len(q.req.Tools) == 0 {
		return
	}
	q.PutArray("tools", func() {
		for i := range q.req.Tools {
			q.Object(func() { q.tool(&q.req.Tools[i]) })
		}
	})
	if choice := q.req.ToolChoice; choice.Name != "" {
		q.PutObject("tool_choice", func() {
			q.Put("type", "function")
			q.Put("name", choice.Name)
		})
	} else {
		q.PutSome("tool_choice", string(choice.Mode))
	}
	if q.req.SerialTools {
		q.PutBool("parallel_tool_calls", false)
	}
}

func (q *requestWriter) tool(tool *llm.Tool) {
	q.Put("type", "function")
	q.Put("name", tool.Name)
	q.PutSome("description", tool.Description)
	if tool.Schema == nil {
		q.PutRaw("parameters", []byte(noArguments))
	} else {
		q.PutRaw("parameters", tool.Schema)
	}
	q.PutBool("strict", tool.Strict) // left out, it would be on, and make every argument required
}

func (q *requestWriter) conversation() {
	messages := q.req.Messages
	// The input may not be empty, so a system prompt that stands alone goes there.
	lead := max(slices.IndexFunc(messages, func(m llm.Message) bool { return m.Role != llm.System }), 0)
	var system []string
	for _, m := range messages[:lead] {
		for i := range m.Parts {
			if p := &m.Parts[i]; p.Kind != llm.TextPart {
				q.failure = wire.Unsupported("system", "the route takes only text in a system prompt")
			} else if p.Text != "" {
				system = append(system, p.Text)
			}
		}
	}
	q.PutSome("instructions", strings.Join(system, paragraph))
	q.PutArray("input", func() {
		for _, m := range messages[lead:] {
			q.message(m)
		}
	})
}

func isContent(p *llm.Part) bool { return p.Kind == llm.TextPart || p.Kind == llm.MediaPart }

// message writes one item for each run of content, and one for each other part.
func (q *requestWriter) message(m llm.Message) {
	lastCall := -1
	for i := range m.Parts {
		switch p := &m.Parts[i]; p.Kind {
		case llm.CallPart:
			lastCall = i
		case llm.ResultPart: // some servers want results straight after their calls
			q.Object(func() { q.result(p.Result) })
		}
	}
	for i := 0; i < len(m.Parts); i++ {
		switch p := &m.Parts[i]; {
		case isContent(p):
			from := i
			for i+1 < len(m.Parts) && isContent(&m.Parts[i+1]) {
				i++
			}
			q.said(m.Role, m.Parts[from:i+1], i < lastCall)
		case p.Kind == llm.ReasoningPart:
			q.thought(p)
		case p.Kind == llm.CallPart:
			q.Object(func() {
				q.Put("type", "function_call")
				q.Put("call_id", p.Call.ID)
				q.Put("name", p.Call.Name)
				putArguments(q.Writer, p.Call.Args)
			})
		}
	}
}

func putArguments(w *jsonx.Writer, args []byte) {
	if len(args) == 0 {
		args = []byte("{}")
	}
	w.FieldStart("arguments")
	w.ByteStr(args)
}

func (q *requestWriter) said(role llm.Role, parts []llm.Part, beforeCall bool) {
	if role == llm.Assistant &&
		!slices.ContainsFunc(parts, func(p llm.Part) bool { return p.Text != "" || p.Media != nil }) {
		return
	}
	q.Object(func() {
		q.Put("type", "message")
		q.Put("role", string(role))
		if beforeCall {
			q.Put("phase", "commentary") // or the model reads it as a final answer, and learns to stop early
		}
		q.PutArray("content", func() { q.content(role, parts) })
	})
}

func (q *requestWriter) content(role llm.Role, parts []llm.Part) {
	for i := range parts {
		q.Object(func() {
			switch p := &parts[i]; {
			case p.Kind == llm.MediaPart:
				q.media(role, p.Media)
			case role == llm.Assistant:
				q.Put("type", "output_text")
				q.Put("text", p.Text)
			default:
				q.Put("type", "input_text")
				q.Put("text", p.Text)
			}
		})
	}
}

func (q *requestWriter) media(role llm.Role, m *llm.Media) {
	switch kind := wire.KindOf(m.Type); {
	case role == llm.Assistant:
		q.failure = wire.Unsupported("messages", "the route takes no media in an assistant's message")
	case kind == wire.Recording:
		q.failure = wire.Unsupported("messages", "the route takes no audio or video")
	case kind == wire.Image:
		q.Put("type", "input_image")
		q.Put("image_url", wire.MediaURL(m))
		q.Put("detail", "auto")
	case m.URL != "":
		q.Put("type", "input_file")
		q.Put("file_url", m.URL)
	default:
		name := "document.pdf" // the API demands a name
		if strings.HasPrefix(m.Type, "text/") {
			name = "document.txt"
		}
		q.Put("type", "input_file")
		q.Put("filename", cmp.Or(m.Name, name))
		q.Put("file_data", wire.MediaURL(m))
	}
}

func (q *requestWriter) result(res *llm.ToolResult) {
	q.Put("type", "function_call_output")
	q.Put("call_id", res.CallID)
	q.note(res.IsError, llm.Dropped, "is_error")
	switch {
	case res.Quoted != nil:
		q.PutRaw("output", res.Quoted)
	case len(res.Parts) == 0:
		q.Put("output", "")
	case len(res.Parts) == 1 && res.Parts[0].Kind == llm.TextPart:
		q.Put("output", res.Parts[0].Text)
	default:
		q.PutArray("output", func() { q.content(llm.User, res.Parts) })
	}
}

func (q *requestWriter) thought(p *llm.Part) {
	switch {
	case p.State != nil && p.State.Data != "":
		id, encrypted := splitState(p.State.Data)
		q.Object(func() {
			q.Put("type", "reasoning")
			q.PutSome("id", id)
			q.putText("summary", "summary_text", p.Text)
			q.Put("encrypted_content", encrypted)
		})
	case q.t.Model.Traits.ReasoningContent && p.Text != "":
		q.Object(func() {
			q.Put("type", "reasoning")
			q.putText("summary", "summary_text", "")
			q.putText("content", "reasoning_text", p.Text)
		})
	default:
		q.t.Notes.Add(llm.StateDropped, "reasoning")
	}
}

// putText writes a list of one part, or of none if there is no text.
func (q *requestWriter) putText(name, kind, text string) {
	q.PutArray(name, func() {
		if text != "" {
			q.Object(func() {
				q.Put("type", kind)
				q.Put("text", text)
			})
		}
	})
}
