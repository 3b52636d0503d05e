package wire

import "github.com/finis/finis/llm"

// Parts is a [Listener] that folds content into the parts of a message.
type Parts struct {
	// Origin is stamped on all state.
	Origin llm.State
	// Notes, if set, hears of content that has no neutral form.
	Notes *llm.Notes

	parts []llm.Part
	kind  llm.Kind // of the open run
	run   []byte
}

// Text implements [Listener].
func (p *Parts) Text(delta []byte) { p.extend(llm.TextPart, delta) }

// Reasoning implements [Listener].
func (p *Parts) Reasoning(delta []byte) { p.extend(llm.ReasoningPart, delta) }

// State implements [Listener].
func (p *Parts) State(data []byte) {
	p.extend(llm.ReasoningPart, nil)
	p.endRun()
	p.parts[len(p.parts)-1].State.Data = string(data)
}

// Call implements [Listener].
func (p *Parts) Call(c *Call) {
	p.endRun()
	part := llm.Part{Kind: llm.CallPart, Call: &llm.ToolCall{ID: c.ID, Name: c.Name, Args: c.Args}}
	if c.State != "" {
		part.State = new(p.Origin)
		part.State.Data = c.State
	}
	p.parts = append(p.parts, part)
}

// Other implements [Listener].
func (p *Parts) Other(kind string) {
	if p.Notes != nil {
		p.Notes.Add(llm.Dropped, "answer."+kind)
	}
}

// All returns the parts so far.
func (p *Parts) All() []llm.Part {
	p.endRun()
	return p.parts
}

func (p *Parts) extend(kind llm.Kind, delta []byte) {
	if kind != p.kind {
		p.endRun()
	}
	p.kind = kind
	p.run = append(p.run, delta...)
}

func (p *Parts) endRun() {
	if p.kind == "" {
		return
	}
	part := llm.Part{Kind: p.kind, Text: string(p.run)}
	if p.kind == llm.ReasoningPart {
		part.State = new(p.Origin)
	}
	p.parts = append(p.parts, part)
	p.kind = ""
	p.run = p.run[:0]
}
