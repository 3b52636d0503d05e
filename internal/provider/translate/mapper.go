package translate

import (
	"crypto/rand"
	"strconv"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A ResponseMapper is the [wire.Listener] that undoes in an answer what [Request] did to the request.
// The zero ResponseMapper is for a request that went out as the caller wrote it.
type ResponseMapper struct {
	to    wire.Listener
	names map[string]string
	ids   map[string]callID // of the conversation's calls
	stops stopper
	notes *llm.Notes
}

// Listen makes m the listener of r. To gets the content as the caller should see it.
func (m *ResponseMapper) Listen(r *wire.Reading, to wire.Listener) {
	m.to = to
	m.notes = &r.Notes
	r.Listener = m
}

// Text implements [wire.Listener].
func (m *ResponseMapper) Text(delta []byte) {
	if len(m.stops.stops) > 0 {
		delta = m.stops.pass(delta)
	}
	if len(delta) > 0 {
		m.to.Text(delta)
	}
}

// open ends a run of text, and reports whether the answer goes on.
func (m *ResponseMapper) open() bool {
	if held := m.stops.release(); len(held) > 0 {
		m.to.Text(held)
	}
	return m.stops.matched == ""
}

// Reasoning implements [wire.Listener].
func (m *ResponseMapper) Reasoning(delta []byte) {
	if m.open() {
		m.to.Reasoning(delta)
	}
}

// State implements [wire.Listener].
func (m *ResponseMapper) State(data []byte) {
	if m.open() {
		m.to.State(data)
	}
}

// Call implements [wire.Listener].
func (m *ResponseMapper) Call(c *wire.Call) {
	if m.open() {
		m.restore(c)
		m.to.Call(c)
	}
}

// Other implements [wire.Listener].
func (m *ResponseMapper) Other(kind string) { m.notes.Add(llm.Dropped, "answer."+kind) }

func (m *ResponseMapper) restore(c *wire.Call) {
	if name, ok := m.names[c.Name]; ok {
		c.Name = name
	}
	if c.ID == "" {
		c.ID = "call_" + rand.Text()[:20]
	}
	// Some servers number calls anew in each answer, and Claude Code drops the result of a call whose id it has seen.
	isUsed := func(id string) bool { return m.ids[id].uses > 0 }
	if isUsed(c.ID) {
		c.ID = FreshCallID(c.ID, len(m.ids), isUsed)
		m.ids[c.ID] = callID{uses: 1}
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
func (m *ResponseMapper) Finish(o *wire.Outcome) (stop string) {
	if m.open() {
		for _, c := range o.Cut {
			m.restore(c)
		}
	} else if o.Ending.Reason.Group() != end.Stopped && o.Ending.Code != end.SlowCaller {
		o.Ending = end.Ending{Reason: end.StopSequence, Source: end.FromFinis, Native: o.Ending.Native}.Fill()
		o.Answered = true
		o.Cut = nil
	}
	return m.stops.matched
}
