package responses

import (
	"cmp"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// idMark follows the prefix of each id that finis makes, which no provider knows.
const idMark = "finis"

type replier struct {
	origins map[string]origin
	serial  bool
	mode    llm.ToolMode
}

func (rp *replier) AppendAnswer(dst []byte, h wire.Head, parts []llm.Part, c *wire.Closing) []byte {
	f := finishOf(c.Ending)
	output := func(w *jsonx.Writer) {
		for i := range parts {
			switch p := &parts[i]; p.Kind {
			case llm.TextPart:
				status := completed
				if i == len(parts)-1 && f.status != completed {
					status = incomplete
				}
				writeMessage(w, itemID("msg", h, i), status, jsonx.AppendString(nil, p.Text))
			case llm.ReasoningPart:
				var text []byte
				if p.Text != "" {
					text = jsonx.AppendString(nil, p.Text)
				}
				writeReasoning(w, itemID("rs", h, i), text, cmp.Or(p.State, &llm.State{}).Data)
			case llm.CallPart:
				call := rp.restore(p.Call, h, i)
				call.write(w, completed)
			}
		}
	}
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) {
		rp.putResponse(w, h, f, output)
		putUsage(w, c.Usage)
		wire.PutEnding(w, c.Ending)
	})
}

func itemID(prefix string, h wire.Head, index int) string {
	return prefix + "_" + idMark + h.ID + "_" + strconv.Itoa(index)
}

// putResponse writes the members of a response, but for its usage. Strict
// clients demand those that echo the request; the large ones stay empty.
func (rp *replier) putResponse(w *jsonx.Writer, h wire.Head, f finish, output func(*jsonx.Writer)) {
	w.Put("id", "resp_"+idMark+h.ID)
	w.Put("object", "response")
	w.PutInt("created_at", h.Created)
	w.Put("model", h.Model)
	w.Put("status", f.status)
	w.FieldStart("incomplete_details")
	f.writeDetails(w)
	for _, name := range [...]string{"error", "instructions", "metadata", "temperature", "top_p"} {
		w.PutOrNull(name, "")
	}
	w.PutBool("store", false)
	w.PutBool("parallel_tool_calls", !rp.serial)
	w.Put("tool_choice", cmp.Or(string(rp.mode), "auto"))
	w.PutArray("tools", func() {})
	w.PutArray("output", func() { output(w) })
}

func putUsage(w *jsonx.Writer, u llm.Usage) {
	w.PutObject("usage", func() {
		w.PutInt("input_tokens", u.Prompt())
		w.PutObject("input_tokens_details", func() {
			w.PutInt("cached_tokens", u.CacheRead)
			w.PutInt("cache_write_tokens", u.CacheWrite)
		})
		w.PutInt("output_tokens", u.Output)
		w.PutObject("output_tokens_details", func() { w.PutInt("reasoning_tokens", u.Reasoning) })
		w.PutInt("total_tokens", u.Total())
	})
}

// writeMessage, like the functions below, takes text as a JSON string, or nil for none yet.
func writeMessage(w *jsonx.Writer, id, status string, text []byte) {
	w.Object(func() {
		w.Put("type", "message")
		w.Put("id", id)
		w.Put("status", status)
		w.Put("role", "assistant")
		w.PutArray("content", func() { writePart(w, "output_text", text) })
	})
}

func writeReasoning(w *jsonx.Writer, id string, text []byte, sealed string) {
	w.Object(func() {
		w.Put("type", "reasoning")
		w.Put("id", id)
		w.PutArray("summary", func() { writePart(w, "summary_text", text) })
		w.PutSome("encrypted_content", sealed)
	})
}

func writePart(w *jsonx.Writer, kind string, text []byte) {
	if text == nil {
		return
	}
	w.Object(func() {
		w.Put("type", kind)
		w.PutRaw("text", text)
		if kind == "output_text" {
			w.PutArray("annotations", func() {})
			w.PutArray("logprobs", func() {})
		}
	})
}

// A callForm is how one kind of tool is called.
type callForm struct {
	item, prefix string
	// member holds the payload, and events begins the names of those that stream it.
	member, events string
}

var callForms = map[string]callForm{
	"function": {"function_call", "fc", "arguments", "response.function_call_arguments"},
	"custom":   {"custom_tool_call", "ctc", "input", "response.custom_tool_call_input"},
	searchTool: {"tool_search_call", "tsc", "arguments", ""},
}

// A callItem is a call of one of the caller's own tools.
type callItem struct {
	callForm
	origin
	id, callID string
	payload    []byte // JSON
}

// restore undoes the flattening of a tool.
func (rp *replier) restore(call *llm.ToolCall, h wire.Head, index int) callItem {
	o, offered := rp.origins[call.Name]
	if !offered {
		o = origin{kind: "function", name: call.Name}
	}
	c := callItem{callForm: callForms[o.kind], origin: o, callID: call.ID}
	c.id = itemID(c.prefix, h, index)
	switch o.kind {
	case searchTool: // an object, which must fit on an event's one line
		c.payload = oneLine(call.Args)
	case "custom":
		if input := freeText(call.Args); input != nil {
			c.payload = input
			break
		}
		fallthrough // the model erred, and the tool will tell it so
	default:
		c.payload = jsonx.AppendBytes(nil, call.Args)
	}
	return c
}

// freeText finds a custom tool's input in the arguments of the function that stands for it. Models often give the one
// argument a name of their own, such as "patch".
func freeText(args []byte) []byte {
	fields := jsonx.Split(args)
	input := fields.Get("input")
	if len(fields) == 1 {
		input = fields[0].Value
	}
	if jsonx.KindOf(input) != jx.String {
		return nil
	}
	return input
}

// oneLine works because valid JSON has line ends only between its tokens.
func oneLine(value []byte) (line []byte) {
	for _, c := range value {
		if c != '\n' && c != '\r' {
			line = append(line, c)
		}
	}
	return line
}

func (c *callItem) write(w *jsonx.Writer, status string) {
	w.Object(func() {
		w.Put("type", c.item)
		w.Put("id", c.id)
		w.Put("status", status)
		w.Put("call_id", c.callID)
		if c.kind == searchTool {
			w.Put("execution", "client")
		} else {
			w.Put("name", c.name)
			w.PutSome("namespace", c.namespace)
		}
		if c.secret {
			w.PutArray("encrypted_function_args", func() {}) // or Codex hands its sub-agents plain text as ciphertext
		}
		if status == inProgress && c.events != "" {
			w.Put(c.member, "")
		} else {
			w.PutRaw(c.member, c.payload)
		}
	})
}
