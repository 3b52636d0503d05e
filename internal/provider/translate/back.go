package translate

import (
	"crypto/rand"
	"strconv"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A Back is the [wire.Listener] that undoes in an answer what [Request] did to the request.
// The zero Back is for a request that went out as the caller wrote it.
type Back struct {
	to    wire.Listener
	names map[string]string
	ids   map[string]callID // of the conversation's calls
	stops stopper
	notes *llm.Notes
}

// Listen makes b the listener of r. To gets the content as the caller should see it.
func (b *Back) Listen(r *wire.Reading, to wire.Listener) {
	b.to = to
	b.notes = &r.Notes
	r.Listener = b
}

// Text implements [wire.Listener].
func (b *Back) Text(delta []byte) {
	if len(b.stops.stops) > 0 {
		delta = b.stops.pass(delta)
	}
	if len(delta) > 0 {
		b.to.Text(delta)
	}
}

// open ends a run of text, and reports whether the answer goes on.
func (b *Back) open() bool {
	if held := b.stops.release(); len(held) > 0 {
		b.to.Text(held)
	}
	return b.stops.matched == ""
}

// Reasoning implements [wire.Listener].
func (b *Back) Reasoning(delta []byte) {
	if b.open() {
		b.to.Reasoning(delta)
	}
}

// State implements [wire.Listener].
func (b *Back) State(data []byte) {
	if b.open() {
		b.to.State(data)
	}
}

// Call implements [wire.Listener].
func (b *Back) Call(c *wire.Call) {
	if b.open() {
		b.restore(c)
		b.to.Call(c)
	}
}

// Other implements [wire.Listener].
func (b *Back) Other(kind string) { b.notes.Add(llm.Dropped, "answer."+kind) }

func (b *Back) restore(c *wire.Call) {
	if name, ok := b.names[c.Name]; ok {
		c.Name = name
	}
	if c.ID == "" {
		c.ID = "call_" + rand.Text()[:20]
	}
	// Some servers number calls anew in each answer, and Claude Code drops the result of a call whose id it has seen.
	isUsed := func(id string) bool { return b.ids[id].uses > 0 }
	if isUsed(c.ID) {
		c.ID = FreshCallID(c.ID, len(b.ids), isUsed)
		b.ids[c.ID] = callID{uses: 1}
	}
}

// FreshCallID returns id with the first number from n on that makes it unused.
func FreshCallID(id string, n int, isUsed func(string) bool) string {
	for ; ; n++ {
		if fresh := id + "_" + strconv.Itoa(n); !isUsed(fresh) {
			return fresh
		}
	}
}

// Finish passes on any text that was held back and corrects the outcome. It
// returns the stop sequence that finis matched, if any.
//
// The provider's answer was read to its end even after a match: that is the
// only way to learn what it cost.
func (b *Back) Finish(o *wire.Outcome) (stop string) {
	if b.open() {
		for _, c := range o.Cut {
			b.restore(c)
		}
	} else if o.Ending.Reason.Group() != end.Stopped && o.Ending.Code != end.SlowCaller {
		o.Ending = end.Ending{Reason: end.StopSequence, Source: end.FromFinis, Native: o.Ending.Native}.Fill()
		o.Answered = true
		o.Cut = nil
	}
	return b.stops.matched
}
