package supervisor

import (
	"slices"
	"sync"
)

// A turnLimiter limits the turns that run at once, first come, first served. An agent
// does not count while one of its descendants runs. So a parent that waits for
// a queued child, by whatever means, cannot keep it from running.
type turnLimiter struct {
	mu      sync.Mutex
	limit   int
	taken   int             // running agents with no running descendant
	running map[string]bool // by agent
	below   map[string]int  // running descendants, by agent
	queue   []*slot
	// drained is nil until drain is called, and closed once no turn runs.
	drained chan struct{}
}

// A slot is one turn's claim. Its fields are under the limiter's lock.
type slot struct {
	agent     string
	ancestors []string
	granted   bool
	wake      func() // must not block
}

func newTurnLimiter(limit int) *turnLimiter {
	return &turnLimiter{limit: limit, running: map[string]bool{}, below: map[string]int{}}
}

// claim queues c, and grants it at once if it fits.
func (s *turnLimiter) claim(c *slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.admit(c) {
		s.queue = append(s.queue, c)
	}
}

func (s *turnLimiter) granted(c *slot) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return c.granted
}

// leave gives up c, granted or not.
func (s *turnLimiter) leave(c *slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.granted {
		s.queue = slices.DeleteFunc(s.queue, func(q *slot) bool { return q == c })
		return
	}
	delete(s.running, c.agent)
	for _, id := range c.ancestors {
		s.below[id]--
		if s.below[id] == 0 {
			delete(s.below, id)
		}
	}
	s.taken -= s.cost(c)
	// An ancestor that is admitted may make room for one that was passed over.
	for before := -1; before != len(s.queue); {
		before = len(s.queue)
		s.queue = slices.DeleteFunc(s.queue, s.admit)
	}
	if s.drained != nil && len(s.running) == 0 {
		close(s.drained)
	}
}

// drain admits no more turns, except under an agent that runs, which may be
// waiting for them. The channel is closed once no turn runs.
func (s *turnLimiter) drain() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drained == nil {
		s.drained = make(chan struct{})
		if len(s.running) == 0 {
			close(s.drained)
		}
	}
	return s.drained
}

// cost is what running c would add to the count.
func (s *turnLimiter) cost(c *slot) int {
	lends := func(id string) bool { return s.running[id] && s.below[id] == 0 }
	if s.below[c.agent] > 0 || slices.ContainsFunc(c.ancestors, lends) {
		return 0
	}
	return 1
}

func (s *turnLimiter) admit(c *slot) bool {
	if s.drained != nil && !slices.ContainsFunc(c.ancestors, func(id string) bool { return s.running[id] }) {
		return false
	}
	cost := s.cost(c)
	if s.taken+cost > s.limit {
		return false
	}
	s.taken += cost
	s.running[c.agent] = true
	c.granted = true
	for _, id := range c.ancestors {
		s.below[id]++
	}
	c.wake()
	return true
}

// acquireSlot asks for a slot, if the actor has not yet, and reports whether it has one.
func (a *actor) acquireSlot() bool {
	if a.slot == nil {
		a.slot = &slot{agent: a.rec.ID, ancestors: a.rec.ancestors(), wake: a.nudge}
		a.s.limiter.claim(a.slot)
	}
	return a.s.limiter.granted(a.slot)
}

func (a *actor) releaseSlot() {
	if a.slot != nil {
		a.s.limiter.leave(a.slot)
		a.slot = nil
	}
}
