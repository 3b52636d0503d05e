package gateway

import (
	"bytes"
	"hash/maphash"
	"maps"
	"math"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/llm"
)

// Many providers have no count. But most of an agent's request was in its last
// one too, and the provider has said how many tokens that had. Only what is new
// then needs the bound of a token for each byte.

const (
	maxOutlines = 512 // conversations
	// An agent's sub-agents and side calls share its session, so a conversation keeps several outlines.
	outlinesPerConversation = 4
	maxPieces               = 4096
	// leastField is the size from which a field that is no list counts as a piece.
	// Smaller ones, such as the id of a stored conversation, are always taken for new.
	leastField = 1 << 10
)

// An outline stands for a request that has been counted. It holds hashes, and nothing of the content.
type outline struct {
	key outlineKey
	// pieces has how often each message, tool and long field occurs.
	pieces map[uint64]uint16
	tokens int64
}

type outlineKey struct {
	conversation uint64
	route        string
}

// outlines remembers the last requests of the conversations that are near a budget's limit.
type outlines struct {
	seed   maphash.Seed
	recent *lru.Cache[outlineKey, []*outline] // newest first; a list is replaced, never changed
}

func newOutlines() outlines {
	recent, _ := lru.New[outlineKey, []*outline](maxOutlines) // fails only for a size below one
	return outlines{seed: maphash.MakeSeed(), recent: recent}
}

// recall tightens the attempt's bound by the earlier requests of its conversation.
// It returns the request's own outline, to be remembered once that has been counted.
func (o *outlines) recall(in *request, a *attempt) *outline {
	own := &outline{key: outlineKey{in.conversation().ID, a.route.String()}, pieces: map[uint64]uint16{}}
	if own.key.conversation == 0 {
		return nil
	}
	body := in.json()
	o.without(body, func(hash uint64) bool {
		if len(own.pieces) < maxPieces && own.pieces[hash] < math.MaxUint16 {
			own.pieces[hash]++
		}
		return false
	})
	earlier, _ := o.recent.Get(own.key)
	for _, old := range earlier {
		unused := maps.Clone(old.pieces)
		patch := o.without(body, func(hash uint64) bool {
			if unused[hash] == 0 {
				return false
			}
			unused[hash]--
			return true
		})
		added := patch.Append(nil)
		scanned, err := in.dialect.Scan(in.endpoint, added)
		if err != nil {
			continue
		}
		facts := scanned.Facts()
		facts.Size = int64(len(added))
		// What translation and the route's params add may be new too.
		facts.AddedBytes = a.facts.AddedBytes + max(a.facts.Size-in.facts.Size, 0)
		a.demand.Counted(old.tokens, facts.Demand(&a.target).Input)
	}
	return own
}

// remember takes the usage that the provider reported for the request.
func (o *outlines) remember(own *outline, usage llm.Usage) {
	if own == nil || usage.Source != llm.Reported || usage.Prompt() == 0 {
		return
	}
	own.tokens = usage.Prompt()
	earlier, _ := o.recent.Get(own.key)
	earlier = earlier[:min(len(earlier), outlinesPerConversation-1)]
	o.recent.Add(own.key, append([]*outline{own}, earlier...))
}

// without returns a patch that takes out of a request the pieces whose hashes known picks.
func (o *outlines) without(body []byte, known func(hash uint64) bool) jsonx.Patch {
	// Some servers leave the tools out of the prompt when none may be called.
	choice := maphash.Bytes(o.seed, jsonx.Member(body, "tool_choice"))
	isKnown := func(field, piece []byte) bool {
		// A deferred tool is in the request and not in the count, until the model asks for it.
		if bytes.Contains(piece, []byte(`"defer_loading"`)) {
			return false
		}
		hashes := [...]uint64{choice, maphash.Bytes(o.seed, field), maphash.Bytes(o.seed, piece)}
		return known(maphash.Comparable(o.seed, hashes))
	}
	patch := jsonx.NewPatch(body)
	patch.Remove(body, func(field, value []byte) bool {
		if value[0] == '[' {
			patch.Remove(value, func(_, piece []byte) bool { return isKnown(field, piece) })
			return false
		}
		return len(value) >= leastField && isKnown(field, value)
	})
	return patch
}
