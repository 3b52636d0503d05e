package chat

import (
	"bytes"

	"github.com/go-faster/jx"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/openai"
	"github.com/finis/finis/llm"
)

const terminator = "[DONE]"

func isTerminator(data []byte) bool { return string(bytes.TrimSpace(data)) == terminator }

// NewDecoder implements [wire.Provider].
func (Dialect) NewDecoder(op wire.Op, r *wire.Reading) wire.Decoder {
	if op == wire.Embed {
		return openai.NewEmbeddingsDecoder(r)
	}
	return &decoder{to: r}
}

type decoder struct {
	to       *wire.Reading
	r        jsonx.Reader
	last     jsonx.Template
	buffered bool
	delta    delta
	calls    []indexedCall
	output   int64 // of the choices that were counted one by one

	// The finish is reported once every choice that was seen has one.
	first  progress
	others map[int64]progress
	open   int
	finish finish
}

type progress uint8

const (
	unseen progress = iota
	running
	finished
)

func (d *decoder) Frame(f sse.Frame) error {
	switch {
	case d.last.Match(f.Data):
		d.delta.refresh()
		d.report()
	case isTerminator(f.Data):
		d.to.Done()
	case len(f.Data) > 0:
		return d.read(f.Data)
	}
	return nil
}

func (d *decoder) Body(body []byte) error {
	d.buffered = true
	return d.read(body)
}

// read takes a chunk or a whole answer, which differ only in that one has a
// delta where the other has a message.
func (d *decoder) read(doc []byte) error {
	r := &d.r
	r.Learn(&d.last, doc)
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
				d.to.Usage.Tier = wire.Word(tier)
			}
		case "error":
			failed = failed || !isBlank(r.Raw())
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
	if zero && d.first == finished {
		d.to.Usage.Source = llm.Reported
	}
	if failed {
		d.to.Fail(doc)
	}
	if d.open == 0 && d.finish.value != "" {
		d.to.Finish(d.finish.reason, []byte(d.finish.value))
		d.finish = finish{}
	}
	if chosen && d.first == running && !counted && d.delta.repeatable() {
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
	if misplaced != nil && len(value) > 0 && d.first == unseen && d.delta.empty() {
		d.delta.read(jsonx.Read(misplaced))
	}
	if index != 0 || misplaced != nil {
		r.Unique()
	}
	if index == 0 {
		d.report()
	} else if d.to.Summed = true; !d.delta.empty() {
		d.to.Aside(len(d.delta.text) + len(d.delta.thought()) + len(d.delta.args))
	}
	d.track(index, value)
}

func (d *decoder) report() {
	c := &d.delta
	d.to.Reasoning(c.thought())
	for _, state := range c.states {
		d.to.State(state)
	}
	d.to.Text(c.text)
	d.to.Refusal(c.refusal)
	for i := range c.calls {
		d.call(&c.calls[i])
	}
	for _, kind := range c.others {
		d.to.Other(kind)
	}
}

func (d *decoder) track(index int64, value []byte) {
	was := d.first
	if index != 0 {
		was = d.others[index]
	}
	now := max(was, running)
	if len(value) > 0 {
		now = finished
		if f := readFinish(value); f.origin == aborting {
			d.to.Abort(f.reason, value)
		} else if d.finish.value == "" || d.finish.reason.Group() == end.Finished {
			d.finish = f
		}
	}
	switch {
	case was == now:
		return
	case now == running:
		d.open++
	case was == running:
		d.open--
	}
	switch {
	case index == 0:
		d.first = now
	case d.others == nil:
		d.others = map[int64]progress{index: now}
	default:
		d.others[index] = now
	}
}
