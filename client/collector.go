package client

import (
	"errors"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A collector keeps an answer's content and shows it as it comes.
type collector struct {
	wire.Parts
	emit func(Event) bool
	left bool // the caller has stopped listening
}

var errLeft = errors.New("the caller stopped reading")

func (c *collector) show(e Event) { c.left = c.left || !c.emit(e) }

func (c *collector) Text(delta []byte) {
	c.Parts.Text(delta)
	if c.emit != nil {
		c.show(Event{Kind: Text, Text: string(delta)})
	}
}

func (c *collector) Reasoning(delta []byte) {
	c.Parts.Reasoning(delta)
	if c.emit != nil {
		c.show(Event{Kind: Reasoning, Text: string(delta)})
	}
}

func (c *collector) Call(call *wire.Call) {
	c.Parts.Call(call)
	if c.emit != nil {
		c.show(Event{Kind: ToolCall, Call: &llm.ToolCall{ID: call.ID, Name: call.Name, Args: call.Args}})
	}
}

func (c *collector) Unstreamed() {}

func (c *collector) Frame(sse.Frame, wire.Stage) {}

func (c *collector) Flush() error {
	if c.left {
		return errLeft
	}
	return nil
}
