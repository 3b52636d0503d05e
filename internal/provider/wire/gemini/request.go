package gemini

import (
	"cmp"
	"slices"
	"strings"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// maxThinkingBudget is the most that every model with a budget takes.
const maxThinkingBudget = 24576

// A requestWriter writes one request, and keeps the first refusal.
type requestWriter struct {
	*jsonx.Writer
	req    *llm.Request
	target *wire.Target
	calls  map[string]madeCall
	made   int
	err    error
}

// AppendRequest implements [wire.Provider].
func (Dialect) AppendRequest(dst []byte, req *llm.Request, t *wire.Target) ([]byte, error) {
	if t.Op == wire.Embed {
		return dst, errEmbedding()
	}
	w := requestWriter{req: req, target: t, calls: map[string]madeCall{}}
	out := jsonx.AppendObject(dst, func(jw *jsonx.Writer) {
		w.Writer = jw
		if t.Op == wire.Generate {
			w.request()
			return
		}
		w.PutObject("generateContentRequest", func() {
			w.Put("model", resource(t.Model.Name))
			w.request()
		})
	})
	if w.err != nil {
		return dst, w.err
	}
	return out, nil
}

func errEmbedding() error {
	return wire.Unsupported("model", "embeddings are not translated between dialects")
}

func (w *requestWriter) note(code llm.NoteCode, param string) { w.target.Notes.Add(code, param) }

func (w *requestWriter) fail(err error) { w.err = cmp.Or(w.err, err) }

// request ends on the conversation, which is all that grows.
func (w *requestWriter) request() {
	if w.req.CacheKey != "" {
		w.note(llm.Dropped, "cache_key")
	}
	w.PutObject("generationConfig", w.config)
	if len(w.req.Tools) > 0 {
		w.PutArray("tools", func() { w.Object(func() { w.PutArray("functionDeclarations", w.tools) }) })
		w.toolChoice()
	}
	w.conversation()
}

func (w *requestWriter) config() {
	req := w.req
	if w.target.Op == wire.Generate {
		putPositive(w.Writer, "maxOutputTokens", w.target.Ceiling)
	}
	w.PutStrings("stopSequences", req.Stop)
	w.PutFloat("temperature", req.Temperature)
	w.PutFloat("topP", req.TopP)
	if req.TopK != nil {
		w.PutInt("topK", *req.TopK)
	}
	if req.Seed != nil {
		seed := int64(int32(*req.Seed)) //nolint:gosec // Gemini's seed has 32 bits, and any will do
		w.PutInt("seed", seed)
		if seed != *req.Seed {
			w.note(llm.Clamped, "seed")
		}
	}
	if req.Format != nil {
		w.Put("responseMimeType", "application/json")
		w.schema("responseJsonSchema", req.Format.Schema, formatSchema)
	}
	if req.Reasoning != (llm.Reasoning{}) {
		w.PutObject("thinkingConfig", w.thinking)
	}
}

func (w *requestWriter) thinking() {
	asked, traits := w.req.Reasoning, &w.target.Model.Traits
	level := asked.Level()
	if asked.Show && level != llm.EffortNone {
		w.PutBool("includeThoughts", true)
	}
	switch {
	case level == "":
	case traits.Reasoning == llm.ByBudget:
		if asked.Budget() > maxThinkingBudget {
			w.note(llm.Clamped, "reasoning")
		}
		w.PutInt("thinkingBudget", min(asked.Budget(), maxThinkingBudget))
	default:
		sent := level
		switch {
		case level == llm.EffortNone: // a model with levels cannot stop thinking
			sent = llm.EffortMinimal
		case level == llm.EffortMax, level == llm.EffortXHigh && !slices.Contains(traits.Efforts, level):
			sent = llm.EffortHigh
		}
		if sent != level {
			w.note(llm.Clamped, "reasoning")
		}
		if level != asked.Effort {
			w.note(llm.Emulated, "reasoning.budget_tokens")
		}
		w.Put("thinkingLevel", strings.ToUpper(string(sent)))
	}
}

func (w *requestWriter) schema(member string, schema []byte, param string) {
	if len(schema) > 0 {
		w.FieldStart(member)
		s := rewriter{rule: toGemini, param: param, notes: &w.target.Notes}
		w.fail(s.rewrite(w.Writer, schema))
	}
}

func (w *requestWriter) tools() {
	for i := range w.req.Tools {
		tool := &w.req.Tools[i]
		if tool.Strict {
			w.note(llm.Dropped, "tools.strict")
		}
		w.cache(tool.Cache)
		w.Object(func() {
			w.Put("name", tool.Name)
			w.PutSome("description", tool.Description)
			w.schema("parametersJsonSchema", tool.Schema, "tools.schema")
		})
	}
}

// cache notes a marker. Gemini finds a repeated prefix by itself.
func (w *requestWriter) cache(c llm.Cache) {
	if c != llm.NoCache {
		w.note(llm.Dropped, "cache")
	}
}

func (w *requestWriter) toolChoice() {
	if w.req.SerialTools {
		w.note(llm.Dropped, "serial_tools")
	}
	choice, mode := w.req.ToolChoice, "NONE"
	if choice.Mode == llm.ToolsAuto {
		return
	}
	w.PutObject("toolConfig", func() {
		w.PutObject("functionCallingConfig", func() {
			if choice.Mode == llm.ToolsRequired {
				mode = "ANY"
				if choice.Name != "" {
					w.PutStrings("allowedFunctionNames", []string{choice.Name})
				}
			}
			w.Put("mode", mode)
		})
	})
}
