package wire

import (
	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// A Reading gathers the facts that a [Decoder] finds in one answer. It decides nothing: [Reading.Judge] turns the
// facts into an ending once the answer is over. Its methods copy what they keep.
type Reading struct {
	// Listener, if set, gets the content as it is read.
	Listener Listener
	// Notes collects what was done once the request was on its way.
	Notes llm.Notes
	// Usage is the provider's count so far. A decoder that sets it also sets its Source to [llm.Reported], and calls
	// [Reading.Counted].
	Usage llm.Usage
	// Stop is the stop sequence that matched, if the provider says.
	Stop string
	// StoredID is the id under which the provider may have stored the answer.
	StoredID string
	// RawType is the media type of an answer that is not JSON.
	RawType string
	// Summed is set if Usage adds up several runs of the model, as with several choices or tools that the provider
	// ran. It then says nothing about ceilings.
	Summed bool
	// FirstChoiceOnly is set if Usage leaves out the output of further choices.
	FirstChoiceOnly bool
	// Thinks is set if the model is seen to reason, though not how much.
	Thinks bool
	// MayBeEmpty is set by a dialect whose models end a turn without a word when they have nothing to add.
	MayBeEmpty bool
	// Searches counts the web searches that were seen to finish. It stands in for a count that never came.
	Searches int64

	// How the answer was framed.
	frames      int
	recognized  bool   // some frame had the dialect's shape
	done        bool   // the terminator came, or the answer was one body
	replacement []byte // what to pass on in place of the last frame's data

	// What the model wrote.
	pieces           int // how many pieces of content came, of any kind
	textBytes        int64
	reasoningBytes   int64
	extraChoiceBytes int64
	text             textShape
	signed           bool // reasoning came with a signature
	reasoningOpen    bool // reasoning has come since the last signature or label
	hasOther         bool // content came that has no neutral form, such as an image
	refused          bool
	calls            []*Call
	released         int // how many of the calls are known to be whole

	// How the provider counted.
	frameHasCount bool // the frame being read has a count
	countIsStale  bool // content came after the last count
	extras        *Extras

	// How the provider says that it ended.
	choices choices
	finish  end.Reason
	native  string
	fault   *Fault
	stated  end.Ending // by a finis gateway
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

// Recognize says that the answer has the dialect's shape. One that never does is from the wrong dialect.
func (r *Reading) Recognize() { r.recognized = true }

// Text reports a piece of the answer's text.
func (r *Reading) Text(delta []byte) {
	if len(delta) == 0 {
		return
	}
	r.pieces++
	r.textBytes += int64(len(delta))
	r.text.add(delta)
	if r.Listener != nil {
		r.releaseWholeCalls()
		r.Listener.Text(delta)
	}
}

// Refusal reports a piece of the text with which the model declines.
func (r *Reading) Refusal(delta []byte) {
	if len(delta) > 0 {
		r.refused = true
		r.Text(delta)
	}
}

// Reasoning reports a piece of reasoning, or of its summary.
func (r *Reading) Reasoning(delta []byte) {
	if len(delta) == 0 {
		return
	}
	r.pieces++
	r.reasoningBytes += int64(len(delta))
	r.reasoningOpen = true
	if r.Listener != nil {
		r.releaseWholeCalls()
		r.Listener.Reasoning(delta)
	}
}

// State reports the whole signature of the reasoning since the last one, or encrypted reasoning that has no text.
// Data is what the dialect wants back in [llm.State].Data.
func (r *Reading) State(data []byte) {
	if len(data) == 0 {
		return
	}
	r.pieces++
	r.signed = true
	r.reasoningOpen = false
	if r.Listener != nil {
		r.releaseWholeCalls()
		r.Listener.State(data)
	}
}

// Label ends a run of unsigned reasoning, if one is open, with what the dialect needs to know to send it back.
func (r *Reading) Label(label string) {
	if r.reasoningOpen && label != "" && r.Listener != nil {
		r.Listener.State([]byte(label))
	}
	r.reasoningOpen = false
}

// Other reports content that has no neutral form, by its [SafeToken]: an image, or a tool that the provider ran.
func (r *Reading) Other(kind string) {
	r.pieces++
	r.hasOther = true
	if r.Listener != nil {
		r.Listener.Other(kind)
	}
}

// ExtraChoice reports how many bytes a choice other than the first wrote.
func (r *Reading) ExtraChoice(size int) {
	r.extraChoiceBytes += int64(size)
	r.Other("choices")
}

// HasContent reports whether the model has written anything.
func (r *Reading) HasContent() bool { return r.pieces > 0 }

// Size returns how many bytes the model has written: of text and reasoning, and of tool calls, which the reading keeps.
func (r *Reading) Size() (text, calls int64) {
	for _, c := range r.calls {
		calls += int64(len(c.Args) + len(c.Name) + len(c.ID) + len(c.State))
	}
	return r.textBytes + r.reasoningBytes, calls
}

// Counted says that Usage has just been read. A count that content follows is not the final one.
func (r *Reading) Counted() { r.frameHasCount = true }

// Extras returns the answer's extras, to be filled in.
func (r *Reading) Extras() *Extras {
	if r.extras == nil {
		r.extras = new(Extras)
	}
	return r.extras
}

// Choice says that a choice, or a candidate, has appeared. The answer is not whole until each one has finished.
func (r *Reading) Choice(index int64) {
	r.choices.advance(index, choiceOpen)
	if index != 0 {
		r.Summed = true
	}
}

// Finish is [Reading.FinishChoice] for a dialect whose answers have one choice.
func (r *Reading) Finish(reason end.Reason, native []byte) { r.FinishChoice(0, reason, native) }

// FinishChoice reports a choice's finish value, and its reason from the dialect's table: [end.Unknown] if that lacks
// it. Do not report an empty or unspecified value. Of several values, one that is not finished prevails.
func (r *Reading) FinishChoice(index int64, reason end.Reason, native []byte) {
	r.choices.advance(index, choiceFinished)
	if r.finish == "" || r.finish.Group() == end.Finished {
		r.finish = reason
		r.native = SafeToken(native)
	}
}

// Done reports the stream's terminator.
func (r *Reading) Done() { r.done = true }

// The methods below are not inlined. An ending is large, so it would widen the stack frames that every event passes
// through, and double the stack of each open stream.

// Abort reports a finish value that is outside the dialect's enum and means that the answer failed. The caller gets
// an error in its place.
//
//go:noinline
func (r *Reading) Abort(reason end.Reason, native []byte) {
	if r.fault == nil {
		e := end.Ending{Reason: reason, Source: end.FromProvider, Native: SafeToken(native)}
		r.fault = &Fault{Stated: e.Fill()}
	}
}

// Fail reports an error inside a successful HTTP answer, by its JSON.
//
//go:noinline
func (r *Reading) Fail(raw []byte) {
	f := ParseFault(raw)
	r.fault = &f
}

// Stated reports a top-level "finis" field: the ending as a finis gateway saw it.
//
//go:noinline
func (r *Reading) Stated(raw []byte) { r.stated = readEnding(raw) }

// Foreign reports that the answer is not in the dialect at all, as a web page or plain text is not.
func (r *Reading) Foreign() { r.reject(end.WrongDialect) }

//go:noinline
func (r *Reading) reject(code end.Code) { r.fault = &Fault{Stated: Broken(code)} }

// Broken returns the ending of an answer that finis cannot use.
func Broken(code end.Code) end.Ending {
	return end.Ending{Reason: end.Error, Source: end.FromFinis, Code: code}.Fill()
}
