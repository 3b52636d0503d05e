package agent

import (
	"regexp"
	"sync"

	"github.com/finis/finis/end"
)

// A Turn is one prompt, and the way to report on it. A nil Turn drops events.
//
// Where the protocol says which turn a message is about, keep the Turn beside
// that id; otherwise use [Host.Turn].
type Turn struct {
	ID     string
	Prompt string
	// Images are files that go with the prompt. [ImageType] accepts each.
	Images []string
	// Compact asks to compact the conversation instead. Prompt is then empty.
	Compact bool

	host  *Host
	mu    sync.Mutex // orders events, and guards ended
	ended bool
}

// Emit reports an event of this turn, from any goroutine. It does nothing
// after [Ended], so report usage and marks before that.
func (t *Turn) Emit(e Event) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return
	}
	switch v := e.(type) {
	case Ended:
		t.ended = true
		v.Ending = claimed(v.Ending)
		v.Vague = v.Vague || v.Ending.Reason == end.Error || v.Ending.Reason == end.Unknown
		e = v
	case Retry:
		v.Cause = claimed(v.Cause)
		e = v
	case Permission:
		g := v.grant(t.host.Dir)
		t.host.grants.offer(v.ID, g)
		v.Always = g.words
		e = v
	}
	t.host.sink(t.ID, e)
}

// Open reports whether t still takes events.
func (t *Turn) Open() bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.ended
}

var machineValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\w.:/=+\[\]-]{0,96}$`)
})

// claimed makes an agent's ending fit to store: its own word, with no prose.
func claimed(e end.Ending) end.Ending {
	for _, s := range []*string{&e.Native, &e.Param, (*string)(&e.Code)} {
		if !machineValue().MatchString(*s) {
			*s = ""
		}
	}
	if !e.Reason.Known() || e.Reason == end.ToolUse {
		e.Reason = end.Unknown
	}
	e.Source, e.By = end.FromAgent, ""
	return e.Fill()
}
