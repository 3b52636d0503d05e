package wire

import (
	"hash/maphash"
	"slices"
)

// CallIDs are the ids of the tool calls that a conversation has had. Only their hashes
// are kept, since they outlive the request's body.
type CallIDs []uint64

var callIDSeed = maphash.MakeSeed()

// Add notes an id.
func (c *CallIDs) Add(id []byte) {
	const usual = 128 // spares most conversations the growth
	if *c == nil {
		*c = make(CallIDs, 0, usual)
	}
	*c = append(*c, maphash.Bytes(callIDSeed, id))
}

// Has reports whether an id was added.
func (c CallIDs) Has(id string) bool { return slices.Contains(c, maphash.String(callIDSeed, id)) }
