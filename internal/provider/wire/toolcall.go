package wire

import (
	"bytes"
	"errors"
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
)

const maxCalls = 4096

// A Call is a tool call as it is being read.
type Call struct {
	ID, Name string
	Args     []byte
	// State is the call's signature.
	State string
	// Freeform is set if Args is not meant to be JSON.
	Freeform bool
	// Slot is the provider's own number for the call, in a dialect where only that tells two calls apart.
	Slot int64

	index int64
}

// Call returns the tool call at an index of the decoder's choosing, to be filled in, and starts it if it is new. Ask
// for it each time that more of it arrives.
func (r *Reading) Call(index int64) *Call {
	r.pieces++
	for _, c := range slices.Backward(r.calls) {
		if c.index == index {
			return c
		}
	}
	c := &Call{index: index}
	if len(r.calls) < maxCalls {
		r.calls = append(r.calls, c)
	} else {
		r.reject(end.ResponseTooLarge)
	}
	return c
}

var errNameless = errors.New("the call names no tool")

// check returns what keeps the call from being run. A tool that takes no arguments may be called with none at all.
func (c *Call) check() error {
	switch {
	case c.Name == "":
		return errNameless
	case c.Freeform, c.lacksArgs():
		return nil
	}
	return jsonx.Check(c.Args)
}

func (c *Call) lacksArgs() bool { return len(bytes.TrimSpace(c.Args)) == 0 }

// repeats reports whether c is an earlier call over again. Calls without an id may be alike on purpose.
func (c *Call) repeats(earlier *Call) bool {
	sameCall := c.ID != "" && c.ID == earlier.ID && c.Slot == earlier.Slot
	return sameCall && c.Name == earlier.Name && bytes.Equal(c.Args, earlier.Args)
}

// checkCalls returns the first flaw in the calls that are not yet known to be whole.
func (r *Reading) checkCalls() error {
	for _, c := range r.calls[r.released:] {
		if err := c.check(); err != nil {
			return err
		}
	}
	return nil
}

// releaseWholeCalls runs when other content comes, which shows that the calls before it were not cut off.
func (r *Reading) releaseWholeCalls() {
	for r.released < len(r.calls) {
		c := r.calls[r.released]
		if c.Name == "" || jsonx.Check(c.Args) != nil {
			return
		}
		r.release(r.released)
		r.released++
	}
}

// release gives the listener a whole call, unless the provider sent the same one before: it would be run twice.
func (r *Reading) release(i int) {
	c := r.calls[i]
	if r.Listener == nil {
		return
	}
	if c.lacksArgs() {
		c.Args = []byte("{}")
	}
	if !slices.ContainsFunc(r.calls[:i], c.repeats) {
		given := *c // the listener may rename it, and later calls are compared with it as it came
		r.Listener.Call(&given)
	}
}

// settleCalls releases the remaining calls that are whole, and returns the others. A call that was cut off can be
// valid JSON with fields missing, so the ending decides as well as the syntax.
func (r *Reading) settleCalls(o *Outcome) (cut []*Call) {
	reason := o.Ending.Reason
	ranToItsEnd := o.Ending.Finished() || reason == end.Unknown
	ranOutOfTokens := o.Answered && (reason == end.MaxTokens || reason == end.ContextWindow)
	for i := r.released; i < len(r.calls); i++ {
		isLast := i == len(r.calls)-1
		if r.calls[i].check() == nil && (ranToItsEnd || ranOutOfTokens && !isLast) {
			r.release(i)
		} else {
			cut = append(cut, r.calls[i])
		}
	}
	r.released = len(r.calls)
	return cut
}
