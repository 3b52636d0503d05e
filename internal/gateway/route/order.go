package route

import (
	"cmp"
	"hash/fnv"
	"hash/maphash"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// warm is how long a provider's cache may outlast a conversation's last call.
	warm = 10 * time.Minute
	// cacheable is about the smallest request that a provider caches.
	cacheable = 4 << 10
)

// A Conversation identifies the calls that share a provider's cache.
type Conversation struct {
	// ID is zero for a call that belongs to none.
	ID uint64
	// Size is the length of this call's request.
	Size int64
}

// A Choice is the order in which one call tries its routes.
type Choice struct {
	Routes []*Route

	memory       *memory
	conversation Conversation
	// usual is the order in which the routes would come if all were well.
	usual []*Route
}

// Choose orders routes: healthy ones first, and among them the one that has the
// conversation's cache, then by weight, then as configured. Cooling routes come
// last, soonest first, so that one is tried even when all are cooling.
func (t *Table) Choose(routes []*Route, c Conversation, now time.Time) Choice {
	choice := Choice{Routes: routes, usual: routes, memory: t.memory, conversation: c}
	if len(routes) == 1 {
		return choice
	}
	choice.usual = byWeight(routes, cmp.Or(c.ID, rand.Uint64()))

	last, ok := t.memory.stays.Get(c.ID)
	if !ok || now.Sub(last.at) > warm || (c.Size <= last.size && c.Size < cacheable) {
		last.route = "" // a short prompt that is only repeated has no cache to keep
	}
	rank := func(r *Route) int64 {
		left := r.health.left(now)
		if left == 0 && r.name == last.route {
			return -1
		}
		return left
	}
	choice.Routes = slices.Clone(choice.usual)
	slices.SortStableFunc(choice.Routes, func(a, b *Route) int { return cmp.Compare(rank(a), rank(b)) })
	return choice
}

// byWeight is rendezvous hashing: every replica sends a conversation the same
// way, and a route's coming or going moves only its own share.
func byWeight(routes []*Route, conversation uint64) []*Route {
	score := func(r *Route) float64 {
		if r.Weight <= 0 {
			return 0
		}
		h := fnv.New64a()
		h.Write([]byte(r.name))
		var pcg rand.PCG
		pcg.Seed(conversation, h.Sum64())
		return float64(r.Weight) / -math.Log((float64(pcg.Uint64()>>11)+0.5)/(1<<53))
	}
	routes = slices.Clone(routes)
	slices.SortStableFunc(routes, func(a, b *Route) int { return cmp.Compare(score(b), score(a)) })
	return routes
}

// Served remembers the route that answered, unless the conversation would go there anyway.
func (c *Choice) Served(r *Route, now time.Time) {
	if len(c.Routes) == 1 || c.conversation.ID == 0 {
		return
	}
	stays := c.memory.stays
	if r == c.usual[0] {
		stays.Remove(c.conversation.ID)
	} else {
		stays.Add(c.conversation.ID, stay{r.name, c.conversation.Size, now})
	}
	if id, oldest, ok := stays.GetOldest(); ok && now.Sub(oldest.at) > warm {
		stays.Remove(id)
	}
}

// Owners tells apart the signatures of providers that share a dialect. Such
// signatures pass through unmarked, so it has to remember them.
type Owners struct {
	memory          *memory
	provider, usual string
}

// Owners returns r's view of signatures, or nil if no other provider of the
// model speaks its dialect.
func (c *Choice) Owners(r *Route) *Owners {
	speaks := func(o *Route) bool { return o.Upstream.Dialect == r.Upstream.Dialect }
	if !slices.ContainsFunc(c.usual, func(o *Route) bool { return speaks(o) && o.Provider != r.Provider }) {
		return nil
	}
	return &Owners{c.memory, r.Provider, c.usual[slices.IndexFunc(c.usual, speaks)].Provider}
}

// Claim remembers that the provider made a signature.
func (o *Owners) Claim(state []byte) { o.memory.owners.Add(o.hash(state), o.provider) }

// Foreign reports whether another provider made a signature. One that is not
// remembered is taken to come from the conversation's usual route.
func (o *Owners) Foreign(state []byte) bool {
	owner, _ := o.memory.owners.Get(o.hash(state))
	return cmp.Or(owner, o.usual) != o.provider
}

// hash reads the end alone, since a dialect may put a tag of its own in front.
func (o *Owners) hash(state []byte) uint64 {
	return maphash.Bytes(o.memory.seed, state[max(len(state)-32, 0):])
}
