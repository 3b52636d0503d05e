package route

import (
	"hash/maphash"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// memory is what routing has learnt. It is bounded, belongs to one process and
// outlives a reload. Losing it costs a cache at worst.
type memory struct {
	health *lru.Cache[identity, *health]
	stays  *lru.Cache[uint64, stay]
	owners *lru.Cache[uint64, string] // providers, by the hash of a signature
	seed   maphash.Seed
}

// An identity includes the key and the address, so that correcting either clears a route's record.
type identity struct{ name, baseURL, key string }

// A stay is where a conversation was last served.
type stay struct {
	route string
	size  int64
	at    time.Time
}

func newMemory() *memory {
	return &memory{
		health: newCache[identity, *health](1 << 14), stays: newCache[uint64, stay](1 << 13),
		owners: newCache[uint64, string](1 << 18), seed: maphash.MakeSeed(),
	}
}

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	c, _ := lru.New[K, V](size) // fails only for a size below one
	return c
}

func identify(r *Route) identity { return identity{r.name, r.Upstream.BaseURL, r.Upstream.Key} }

func (m *memory) healthOf(r *Route) *health {
	fresh := new(health)
	if known, ok, _ := m.health.PeekOrAdd(identify(r), fresh); ok {
		return known
	}
	return fresh
}
