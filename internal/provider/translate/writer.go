package translate

import (
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// longestPackedID keeps an id usable as a file's name, which is what Claude Code makes of it.
const longestPackedID = 160

// A Writer is the [wire.Listener] that writes an answer in the caller's dialect,
// and seals the provider's state into what the caller will send back.
type Writer struct {
	Encoder wire.Encoder
	Carrier wire.Carrier
	// Origin names the provider and its dialect.
	Origin wire.Seal
	// Out returns the buffer to append to.
	Out func() *bufpool.Buffer
	// Usage returns the usage to start with.
	Usage func() llm.Usage

	started  bool
	visible  bool // text or a call has been written
	thought  []byte
	thoughts []wire.Thought // that await a carrier
}

func (w *Writer) out() *bufpool.Buffer {
	out := w.Out()
	if !w.started {
		w.started, out.B = true, w.Encoder.Start(out.B, w.Usage())
	}
	return out
}

// Text implements [wire.Listener].
func (w *Writer) Text(delta []byte) {
	w.endThought()
	out := w.out()
	out.B = w.Encoder.Text(out.B, delta)
	w.visible = true
}

// Reasoning implements [wire.Listener].
func (w *Writer) Reasoning(delta []byte) {
	w.thought = append(w.thought, delta...)
	out := w.out()
	out.B = w.Encoder.Reasoning(out.B, delta)
}

// State implements [wire.Listener].
func (w *Writer) State(data []byte) {
	// Unsigned reasoning goes back to Chat providers only: the others have no use for it.
	if len(data) > 0 || w.Origin.Dialect == llm.Chat {
		leads := !w.visible && w.Carrier != wire.InReasoning
		w.thoughts = append(w.thoughts, wire.Thought{Text: string(w.thought), Data: string(data), Leads: leads})
	}
	w.thought = w.thought[:0]
	if w.Carrier == wire.InReasoning {
		w.writeState(w.seal(""))
	}
}

func (w *Writer) endThought() {
	if len(w.thought) > 0 {
		w.State(nil)
	}
}

func (w *Writer) seal(callState string) wire.Seal {
	s := w.Origin
	s.Thoughts = w.thoughts
	s.Call = callState
	w.thoughts = nil
	return s
}

func (w *Writer) writeState(s wire.Seal) {
	out := w.out()
	out.B = w.Encoder.State(out.B, s.String())
}

// Call implements [wire.Listener].
func (w *Writer) Call(c *wire.Call) {
	w.endThought()
	call, sealed := llm.ToolCall{ID: c.ID, Name: c.Name, Args: c.Args}, ""
	if s := w.seal(c.State); s.Call != "" || len(s.Thoughts) > 0 {
		switch packed := s.Pack(c.ID); {
		case w.Carrier == wire.OnCall:
			sealed = s.String()
		case w.Carrier == wire.InCallID, len(packed) <= longestPackedID:
			call.ID = packed
		default:
			w.writeState(s)
		}
	}
	out := w.out()
	out.B = w.Encoder.Call(out.B, &call, sealed)
	w.visible = true
}

// Other implements [wire.Listener]. A [ResponseMapper] has noted it already.
func (w *Writer) Other(string) {}

// Close ends the answer.
func (w *Writer) Close(c *wire.Closing) {
	w.endThought()
	if len(w.thoughts) > 0 {
		w.writeState(w.seal(""))
	}
	out := w.out()
	out.B = w.Encoder.Close(out.B, c)
}

// NewEncoder returns the writer of an answer to a parsed request, streamed or not.
func NewEncoder(r wire.Replier, h wire.Head, stream bool) wire.Encoder {
	if stream {
		return r.NewEncoder(h)
	}
	return &buffered{replier: r, head: h}
}

// buffered gathers an answer, and writes it when it closes.
type buffered struct {
	replier wire.Replier
	head    wire.Head
	parts   wire.Parts
}

func (b *buffered) Start(dst []byte, _ llm.Usage) []byte { return dst }

func (b *buffered) Text(dst, delta []byte) []byte {
	b.parts.Text(delta)
	return dst
}

func (b *buffered) Reasoning(dst, delta []byte) []byte {
	b.parts.Reasoning(delta)
	return dst
}

func (b *buffered) State(dst []byte, sealed string) []byte {
	b.parts.State([]byte(sealed))
	return dst
}

func (b *buffered) Call(dst []byte, c *llm.ToolCall, sealed string) []byte {
	b.parts.Call(&wire.Call{ID: c.ID, Name: c.Name, Args: c.Args, State: sealed})
	return dst
}

func (b *buffered) Close(dst []byte, c *wire.Closing) []byte {
	return b.replier.AppendAnswer(dst, b.head, b.parts.All(), c)
}
