package translate

import (
	"strconv"
	"strings"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Names and ids are rewritten from their own text and from what came before
// them, never from what follows, so a longer conversation keeps its prefix.

// takesName also wants a letter or an underscore first, as Gemini does.
func (f *fitter) takesName(name string) bool {
	return wire.IsName(name, f.limits.ToolName) && name[0] > '9'
}

func (f *fitter) toolName(name string) string {
	if f.takesName(name) {
		return name
	}
	plain := strings.Map(func(r rune) rune {
		if wire.IsName(string(r), 1) {
			return r
		}
		return '_'
	}, name)
	if plain == "" || plain[0] <= '9' {
		plain = "_" + plain
	}
	const suffix = 8
	sent := plain[:min(len(plain), f.limits.ToolName-suffix-1)] + "_" + wire.Digest(name, suffix)
	if f.names == nil {
		f.names = map[string]string{}
	}
	f.names[sent] = name
	f.note(llm.Renamed, "tools")
	return sent
}

// A callID is what an id was last sent as, and how many calls have had it.
type callID struct {
	sent string
	uses int
}

// newCallID makes ids unique too: some servers number calls anew in each answer.
func (f *fitter) newCallID(id string) string {
	if f.ids == nil {
		f.ids = make(map[string]callID, len(f.Messages)/2)
	}
	c := f.ids[id]
	c.uses++
	if c.uses == 1 {
		c.sent = f.fitID(id)
	} else {
		c.sent = f.fitID(id + "#" + strconv.Itoa(c.uses))
	}
	f.ids[id] = c
	return c.sent
}

func (f *fitter) resultID(id string) string {
	if c, ok := f.ids[id]; ok {
		return c.sent
	}
	return f.fitID(id)
}

func (f *fitter) fitID(id string) string {
	switch _, sealed := wire.Unpack(id); {
	case f.target.Model.Traits.ShortCallIDs:
		return wire.ShortCallID(id)
	case wire.IsName(id, f.limits.CallID), sealed != "": // a finis gateway wants its seal back
		return id
	}
	return "call_" + wire.Digest(id, 24)
}
