package gemini

import "strconv"

// A pairing gives each call an id of its own, and finds the call that a result
// answers. Gemini's ids are optional, and the other dialects' are not. An id
// depends only on what came before, so it stays as the conversation grows.
type pairing struct {
	used  map[string]bool
	open  map[callKey][]*openCall // the calls of the model's last turn
	stale bool                    // that turn is over
}

// A callKey is a call's id or its name.
type callKey struct{ id, name string }

type openCall struct {
	id       string
	answered bool
}

func (p *pairing) endTurn() { p.stale = true }

func (p *pairing) call(given, name string) (id string) {
	if p.used == nil {
		p.used = map[string]bool{}
	}
	if p.stale || p.open == nil {
		p.open = map[callKey][]*openCall{}
		p.stale = false
	}
	id = given
	if id == "" || p.used[id] {
		id = "call_" + strconv.Itoa(len(p.used)+1)
	}
	for p.used[id] {
		id += "_"
	}
	p.used[id] = true
	c := &openCall{id: id}
	p.open[callKey{name: name}] = append(p.open[callKey{name: name}], c)
	if given != "" {
		p.open[callKey{id: given}] = append(p.open[callKey{id: given}], c)
	}
	return id
}

// answer returns the id of the first open call with the given id, or else with
// the name, or nothing.
func (p *pairing) answer(given, name string) string {
	for _, key := range [...]callKey{{id: given}, {name: name}} {
		for i, c := range p.open[key] {
			if !c.answered {
				c.answered = true
				p.open[key] = p.open[key][i+1:]
				return c.id
			}
		}
		delete(p.open, key)
	}
	return ""
}
