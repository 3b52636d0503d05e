package wire

import (
	"bytes"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/llm"
)

// A Reading gathers what a [Decoder] finds in one answer. [Reading.Judge] turns
// it into an ending. Its methods copy what they keep.
type Reading struct {
	// Listener, if set, gets the content as it is read.
	Listener Listener
	// Usage is the provider's count so far. A decoder that sets it also sets
	// its Source to [llm.Reported], and calls [Reading.Counted].
	Usage llm.Usage
	// Stop is the stop sequence that matched, if the provider says.
	Stop string
	// Summed is set if Usage adds up several runs of the model, as with several
	// choices or tools that the provider ran. It then says nothing about ceilings.
	Summed bool
	// FirstChoiceOnly is set if Usage leaves out the output of further choices.
	FirstChoiceOnly bool
	// Thinks is set if the model is seen to reason, though not how much.
	Thinks bool

	frames     int
	recognized bool
	content    int   // how many times content was seen
	written    int64 // bytes of text and reasoning
	aside      int64 // bytes of further choices
	counting   bool  // the frame being read has a count
	uncounted  bool  // content has come since the last count
	extras     *Extras
	calls      []*Call
	released   int // how many of the calls the listener has had
	refused    bool
	finish     end.Reason
	native     string
	done       bool
	fault      *Fault
	stated     end.Ending
}

// A Listener gets an answer's content in order. Slices are valid during the call only.
type Listener interface {
	Text(delta []byte)
	Reasoning(delta []byte)
	// State ends a run of reasoning, which may be empty, with its signature.
	State(data []byte)
	// Call gets a tool call once it is known to be whole.
	Call(c *Call)
	// Other hears of content that has no neutral form.
	Other(kind string)
}

// A Call is a tool call as it is being read.
type Call struct {
	ID, Name string
	Args     []byte
	// State is the call's signature.
	State string
	// Freeform is set if Args is not meant to be JSON.
	Freeform bool

	index int64
}

// Recognize says that the answer has the dialect's shape. One that never does
// is from the wrong dialect.
func (r *Reading) Recognize() { r.recognized = true }

// Text reports a piece of the answer's text.
func (r *Reading) Text(delta []byte) {
	if r.write(delta) {
		r.Listener.Text(delta)
	}
}

// Refusal reports a piece of the text with which the model declines.
func (r *Reading) Refusal(delta []byte) {
	r.refused = r.refused || len(delta) > 0
	r.Text(delta)
}

// Reasoning reports a piece of reasoning, or of its summary.
func (r *Reading) Reasoning(delta []byte) {
	if r.write(delta) {
		r.Listener.Reasoning(delta)
	}
}

// State reports the whole signature of the reasoning since the last one, or
// encrypted reasoning that has no text. Data is what the dialect wants back in
// [llm.State].Data.
func (r *Reading) State(data []byte) {
	if r.see(data) {
		r.Listener.State(data)
	}
}

// Other reports content that has no neutral form, by its [Word]: an image, a
// tool that the provider ran, a further choice.
func (r *Reading) Other(kind string) {
	if r.content++; r.Listener != nil {
		r.Listener.Other(kind)
	}
}

// Aside reports the size of what a further choice wrote.
func (r *Reading) Aside(size int) {
	r.aside += int64(size)
	r.Other("choices")
}

// Counted says that Usage has just been read. A count that content follows is not the final one.
func (r *Reading) Counted() { r.counting = true }

// Extras returns the answer's extras, to be filled in.
func (r *Reading) Extras() *Extras {
	if r.extras == nil {
		r.extras = new(Extras)
	}
	return r.extras
}

func (r *Reading) write(delta []byte) bool {
	r.written += int64(len(delta))
	return r.see(delta)
}

// see counts content, and reports whether a listener is to get it.
func (r *Reading) see(b []byte) bool {
	if len(b) == 0 {
		return false
	}
	if r.content++; r.Listener == nil {
		return false
	}
	// Content after a call shows that the call was not cut off.
	for r.released < len(r.calls) && r.calls[r.released].Name != "" && jsonx.Check(r.calls[r.released].Args) == nil {
		r.Listener.Call(r.calls[r.released])
		r.released++
	}
	return true
}

const maxCalls = 4096

// Call returns the tool call at an index of the decoder's choosing, to be filled
// in, and starts it if it is new. Ask for it each time that more of it arrives.
func (r *Reading) Call(index int64) *Call {
	r.content++
	for i := len(r.calls) - 1; i >= 0; i-- {
		if r.calls[i].index == index {
			return r.calls[i]
		}
	}
	c := &Call{index: index}
	if len(r.calls) < maxCalls {
		r.calls = append(r.calls, c)
	} else {
		r.breakOff(end.ResponseTooLarge)
	}
	return c
}

// Finish reports a finish value, and its reason from the dialect's table:
// [end.Unknown] if that lacks it. Do not report an empty or unspecified value.
// Of several choices' values, one that is not finished prevails.
func (r *Reading) Finish(reason end.Reason, native []byte) {
	if r.finish == "" || r.finish.Group() == end.Finished {
		r.finish, r.native = reason, Word(native)
	}
}

// Abort reports a finish value that is outside the dialect's enum and means that
// the answer failed. The caller gets an error in its place.
func (r *Reading) Abort(reason end.Reason, native []byte) {
	if r.fault == nil {
		r.fault = &Fault{Stated: end.Ending{Reason: reason, Source: end.FromProvider, Native: Word(native)}.Fill()}
	}
}

// Fail reports an error inside a successful HTTP answer, by its JSON.
//
//go:noinline
func (r *Reading) Fail(raw []byte) {
	f := ParseFault(raw)
	r.fault = &f
}

// Stated reports a top-level "finis" member: the ending as a finis gateway saw it.
//
//go:noinline
func (r *Reading) Stated(raw []byte) { r.stated = readEnding(raw) }

// Done reports the stream's terminator.
func (r *Reading) Done() { r.done = true }

// A Stage is the place of a frame in its stream.
type Stage uint8

// The stages.
const (
	Preamble Stage = iota // nothing that the model wrote has come yet
	Content
	Tail  // it carries or follows the finish value, or is the terminator
	Fatal // it is an error, and is not to be passed on
)

// Frame gives f to d, and returns its stage.
func (r *Reading) Frame(d Decoder, f sse.Frame) Stage {
	r.frames++
	content, finish := r.content, r.finish
	switch {
	case string(f.Event) == "error", f.Bare && isErrorBody(f.Data):
		r.Fail(f.Data)
	case f.Bare && r.frames == 1 && jsonx.Check(f.Data) == nil: // the server ignored the request for a stream
		if r.Body(d, f.Data); r.finish == "" && r.fault == nil {
			r.Foreign()
		}
	case f.Bare:
		r.Foreign()
	case d.Frame(f) != nil:
		r.breakOff(end.MalformedResponse)
	}
	r.uncounted, r.counting = !r.counting && (r.uncounted || r.content != content), false
	switch {
	case r.fault != nil:
		return Fatal
	case r.done, r.finish != "" && (finish == "" || r.content == content):
		return Tail
	case r.content > 0:
		return Content
	}
	return Preamble
}

// Body gives a whole buffered answer to d.
func (r *Reading) Body(d Decoder, body []byte) {
	r.frames, r.done = 1, true
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) { // a web page
		r.Foreign()
	} else if d.Body(body) != nil {
		r.breakOff(end.MalformedResponse)
	}
}

// Foreign reports that the answer is not in the dialect at all, as a web page or plain text is not.
func (r *Reading) Foreign() { r.breakOff(end.WrongDialect) }

// breakOff, Fail and Stated are not inlined: their endings would widen the frames
// that every event passes through, and double the stack of each open stream.
//
//go:noinline
func (r *Reading) breakOff(code end.Code) { r.fault = &Fault{Stated: Broken(code)} }

// Over reports whether nothing more is to be read.
func (r *Reading) Over() bool { return r.done || r.fault != nil }

// HasContent reports whether the model has written anything.
func (r *Reading) HasContent() bool { return r.content > 0 }

func isErrorBody(b []byte) bool {
	member := jsonx.Member(b, "error")
	return member != nil && string(member) != "null" || ParseFault(b).Status != 0
}

// Broken returns the ending of an answer that finis cannot use.
func Broken(code end.Code) end.Ending {
	return end.Ending{Reason: end.Error, Source: end.FromFinis, Code: code}.Fill()
}
