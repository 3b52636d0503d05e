package chat

import (
	"bytes"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/openai"
	"github.com/finis/finis/llm"
)

const terminator = "[DONE]"

func isTerminator(data []byte) bool { return string(bytes.TrimSpace(data)) == terminator }

// NewDecoder implements [wire.Provider].
func (Dialect) NewDecoder(_ wire.Operation, r *wire.Reading) wire.Decoder {
	return &decoder{to: r}
}

type decoder struct {
	to       *wire.Reading
	r        jsonx.Reader
	last     jsonx.Template
	buffered bool
	delta    delta
	calls    []*wire.Call
	output   int64 // of the choices that were counted one by one

	// Of the first choice.
	begun, finished bool
	tags            tagSplitter
	label           string // of the form in which its reasoning came
	// finishes are those of the chunk being read. They are reported once it proves whole.
	finishes  []choiceFinish
	numbering numbering
}

type choiceFinish struct {
	finish
	index int64
}

func (d *decoder) Frame(f sse.Frame) error {
	switch {
	case d.last.Match(f.Data):
		d.delta.refresh()
		d.report()
	case isTerminator(f.Data):
		d.endText()
		d.to.Done()
	case len(f.Data) > 0:
		return d.read(f.Data)
	}
	return nil
}

func (d *decoder) Body(body []byte) error {
	d.buffered = true
	defer d.endText()
	return d.read(body)
}

// read takes a chunk or a whole answer, which differ only in that one has a
// delta where the other has a message.
func (d *decoder) read(doc []byte) error {
	r := &d.r
	r.Learn(&d.last, doc)
	d.finishes = d.finishes[:0]
	d.numbering.corrections = nil
	var failed, chosen, counted, zero, timed bool
	for name := range r.Object() {
		switch string(name) {
		case "choices":
			for i := range r.Array() {
				if chosen {
					r.Unique()
				}
				chosen = true
				d.choice(int64(i))
			}
		case "object":
			object := r.Word()
			failed = failed || string(object) == "error" // Mistral's errors are flat
			if bytes.HasPrefix(object, []byte("chat.completion")) {
				d.to.Recognize()
			}
		case "usage":
			counted = !r.Null()
			zero = openai.ReadUsage(r, d.to)
		case "obfuscation":
			r.Vary()
		case "timings":
			timed = true
		case "x_groq":
			for name := range r.Object() {
				if string(name) == "usage" {
					openai.ReadUsage(r, d.to)
				}
			}
		case "service_tier":
			if tier := r.Word(); len(tier) > 0 && string(tier) != d.to.Usage.Tier {
				d.to.Usage.Tier = wire.SafeToken(tier)
			}
		case "error":
			failed = failed || !isBlank(r.Raw())
		case "base_resp": // MiniMax's errors can come in a 200
			failed = failed || jsonx.Read(jsonx.Member(r.Raw(), "status_code")).Int() != 0
		case "finis":
			d.to.Stated(r.Raw())
		}
	}
	if err := r.End(); err != nil {
		return err
	}
	if counted && timed && !chosen { // llama.cpp streams a count for each choice, and no sum
		d.output += d.to.Usage.Output
		d.to.Usage.Output = d.output
	}
	d.to.FirstChoiceOnly = timed && d.buffered && d.to.Summed // and buffered, it counts the first alone
	if zero && d.finished {
		d.to.Usage.Source = llm.Reported
	}
	if failed {
		d.to.Fail(doc)
	}
	for _, f := range d.finishes {
		d.to.FinishChoice(f.index, f.reason, []byte(f.value))
	}
	corrected := len(d.numbering.corrections) > 0
	if corrected && !d.buffered {
		d.to.Replace(d.numbering.correct(doc))
	}
	if chosen && !corrected && d.begun && !d.finished && !counted && d.delta.repeatable() {
		d.last.Keep()
	}
	return nil
}

// isBlank reports whether a raw value says nothing.
func isBlank(raw []byte) bool {
	if len(raw) > 1 && (raw[0] == '{' || raw[0] == '[') {
		return len(bytes.TrimSpace(raw[1:len(raw)-1])) == 0
	}
	return len(raw) == 0 || string(raw) == "null" || string(raw) == "false" || string(raw) == `""`
}

// choice reports only after the whole object, because its index may come last.
func (d *decoder) choice(index int64) {
	r := &d.r
	d.delta.reset()
	var value, misplaced []byte
	for name := range r.Object() {
		switch string(name) {
		case "index":
			index = r.Int()
		case "delta", "message":
			d.to.Recognize()
			if isMessage := string(name) == "message"; isMessage == d.buffered {
				d.delta.read(r)
			} else {
				misplaced = r.Raw()
			}
		case "usage": // Kimi's is in the choice
			r.Unique()
			openai.ReadUsage(r, d.to)
		case "finish_reason":
			if r.Kind() == jx.String {
				value = r.Word()
			}
		case "error":
			if raw := r.Raw(); !isBlank(raw) {
				d.to.Fail(raw)
			}
		}
	}
	// A message in a stream repeats the deltas, unless it is all that comes.
	if misplaced != nil && len(value) > 0 && !d.begun && d.delta.empty() {
		d.delta.read(jsonx.Read(misplaced))
	}
	if index != 0 || misplaced != nil {
		r.Unique()
	}
	if index == 0 {
		d.report()
	} else if !d.delta.empty() {
		d.to.ExtraChoice(len(d.delta.text) + len(d.delta.thought()) + len(d.delta.args))
	}
	d.track(index, value)
}

func (d *decoder) report() {
	c := &d.delta
	if thought := c.thought(); len(thought) > 0 {
		d.tags.flush(d.to)
		d.to.Reasoning(thought)
		d.label = c.label()
	}
	for _, state := range c.states {
		d.to.State(state)
	}
	if len(c.text) > 0 {
		if d.tags.place != insideTags {
			d.to.Label(d.label)
		}
		d.tags.add(c.text, d.to)
	}
	if len(c.refusal)+len(c.calls) > 0 {
		d.endText()
	}
	d.to.Refusal(c.refusal)
	for i := range c.calls {
		d.call(&c.calls[i])
	}
	for _, kind := range c.others {
		d.to.Other(kind)
	}
}

// endText reports what was held back of the text or the reasoning.
func (d *decoder) endText() {
	d.tags.flush(d.to)
	if d.tags.place == insideTags {
		d.label = asTags
	}
	d.to.Label(d.label)
}

func (d *decoder) track(index int64, value []byte) {
	d.to.Choice(index)
	if index == 0 {
		d.begun = true
		d.finished = d.finished || len(value) > 0
	}
	if len(value) == 0 {
		return
	}
	if index == 0 {
		d.endText()
	}
	if f := readFinish(value); f.origin == aborting {
		d.to.Abort(f.reason, value)
	} else {
		d.finishes = append(d.finishes, choiceFinish{f, index})
	}
}
