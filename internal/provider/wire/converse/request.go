package converse

import (
	"cmp"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A requestWriter writes one request, and keeps its first refusal.
type requestWriter struct {
	*jsonx.Writer
	req    *llm.Request
	target *wire.Target
	family family
	// offersTools is unset if the model may call none. Converse cannot say that
	// of tools that it is given, and takes no tool blocks without them.
	offersTools bool
	documents   int
	err         error
}

// AppendRequest implements [wire.Provider].
func (Dialect) AppendRequest(dst []byte, req *llm.Request, t *wire.Target) ([]byte, error) {
	w := requestWriter{req: req, target: t, family: familyOf(t.Model.Name)}
	w.offersTools = len(req.Tools) > 0 && req.ToolChoice.Mode != llm.ToolsNone
	body := jsonx.AppendObject(dst, func(out *jsonx.Writer) {
		w.Writer = out
		reasoning := w.planReasoning()
		w.inferenceConfig(reasoning)
		w.modelFields(reasoning)
		w.outputConfig()
		w.toolConfig()
		w.conversation()
	})
	if w.err != nil {
		return dst, w.err
	}
	return body, nil
}

func (w *requestWriter) note(code llm.NoteCode, param string) { w.target.Notes.Add(code, param) }

func (w *requestWriter) refuse(f *wire.Failure) {
	if w.err == nil {
		w.err = f
	}
}

func (w *requestWriter) inferenceConfig(r reasoning) {
	temperature := w.req.Temperature
	topP := w.req.TopP
	// Claude takes no sampling while it thinks, and never both of these.
	claudeThinks := w.family == claude && r.on()
	if temperature != nil && claudeThinks {
		temperature = nil
		w.note(llm.Dropped, "temperature")
	}
	if topP != nil && (claudeThinks || w.family == claude && temperature != nil) {
		topP = nil
		w.note(llm.Dropped, "top_p")
	}
	if temperature != nil && *temperature > 1 {
		temperature = new(1.0)
		w.note(llm.Clamped, "temperature")
	}
	w.PutObject("inferenceConfig", func() {
		if w.target.Ceiling > 0 {
			w.PutInt("maxTokens", w.target.Ceiling)
		}
		w.PutFloat("temperature", temperature)
		w.PutFloat("topP", topP)
		w.PutStrings("stopSequences", w.req.Stop)
	})
	if w.req.TopK != nil {
		w.note(llm.Dropped, "top_k")
	}
	if w.req.Seed != nil {
		w.note(llm.Dropped, "seed")
	}
	if w.req.CacheKey != "" {
		w.note(llm.Dropped, "cache_key")
	}
}

func (w *requestWriter) outputConfig() {
	format := w.req.Format
	if format == nil || format.Schema == nil {
		return
	}
	w.PutObject("outputConfig", func() {
		w.PutObject("textFormat", func() {
			w.Put("type", "json_schema")
			w.PutObject("structure", func() {
				w.PutObject("jsonSchema", func() {
					w.Put("name", cmp.Or(format.Name, "answer"))
					w.Put("schema", string(format.Schema))
				})
			})
		})
	})
}

func (w *requestWriter) toolConfig() {
	if !w.offersTools {
		return
	}
	if w.req.SerialTools {
		w.note(llm.Dropped, "parallel_tool_calls")
	}
	w.PutObject("toolConfig", func() {
		w.PutArray("tools", func() {
			for i := range w.req.Tools {
				w.tool(&w.req.Tools[i])
			}
		})
		w.toolChoice()
	})
}

var noArguments = []byte(`{"type":"object","properties":{}}`)

func (w *requestWriter) tool(tool *llm.Tool) {
	schema := tool.Schema
	if len(schema) == 0 {
		schema = noArguments
	}
	if !isObject(schema) {
		w.refuse(wire.Malformed("tools", "a tool's schema must be a JSON object"))
		return
	}
	if tool.Strict { // most models refuse the member
		w.note(llm.Dropped, "tools.strict")
	}
	w.union("toolSpec", func() {
		w.Put("name", tool.Name)
		w.PutSome("description", tool.Description)
		w.PutObject("inputSchema", func() { w.PutRaw("json", schema) })
	})
	w.cachePoint(tool.Cache, w.family == claude)
}

func (w *requestWriter) toolChoice() {
	choice := w.req.ToolChoice
	if choice.Mode != llm.ToolsRequired {
		return
	}
	w.PutObject("toolChoice", func() {
		if choice.Name == "" {
			w.PutObject("any", func() {})
		} else {
			w.PutObject("tool", func() { w.Put("name", choice.Name) })
		}
	})
}

// union writes an element that has one member, which says what kind it is.
func (w *requestWriter) union(kind string, members func()) {
	w.Object(func() { w.PutObject(kind, members) })
}

func (w *requestWriter) cachePoint(cache llm.Cache, served bool) {
	switch {
	case cache == llm.NoCache:
	case !served:
		w.note(llm.Dropped, "cache_control")
	default:
		w.union("cachePoint", func() {
			w.Put("type", "default")
			if cache == llm.CacheLong && w.family == claude {
				w.Put("ttl", "1h")
			}
		})
	}
}
