package supervisor

import (
	"slices"
	"sync"
)

// seats limits the turns that run at once, first come, first served. An agent
// does not count while one of its descendants runs. So a parent that waits for
// a queued child, by whatever means, cannot keep it from running.
type seats struct {
	mu      sync.Mutex
	limit   int
	taken   int             // running agents with no running descendant
	running map[string]bool // by agent
	below   map[string]int  // running descendants, by agent
	queue   []*seat
}

// A seat is one turn's claim. Its fields are under the lock of seats.
type seat struct {
	agent     string
	ancestors []string
	granted   bool
	wake      func() // must not block
}

func newSeats(limit int) *seats {
	return &seats{limit: limit, running: map[string]bool{}, below: map[string]int{}}
}

// claim queues c, and grants it at once if it fits.
func (s *seats) claim(c *seat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.admit(c) {
		s.queue = append(s.queue, c)
	}
}

func (s *seats) granted(c *seat) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return c.granted
}

// leave gives up c, granted or not.
func (s *seats) leave(c *seat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.granted {
		s.queue = slices.DeleteFunc(s.queue, func(q *seat) bool { return q == c })
		return
	}
	delete(s.running, c.agent)
	for _, id := range c.ancestors {
		if s.below[id]--; s.below[id] == 0 {
			delete(s.below, id)
		}
	}
	s.taken -= s.cost(c)
	// An ancestor that is admitted may make room for one that was passed over.
	for before := -1; before != len(s.queue); {
		before = len(s.queue)
		s.queue = slices.DeleteFunc(s.queue, s.admit)
	}
}

// cost is what running c would add to the count.
func (s *seats) cost(c *seat) int {
	lends := func(id string) bool { return s.running[id] && s.below[id] == 0 }
	if s.below[c.agent] > 0 || slices.ContainsFunc(c.ancestors, lends) {
		return 0
	}
	return 1
}

func (s *seats) admit(c *seat) bool {
	cost := s.cost(c)
	if s.taken+cost > s.limit {
		return false
	}
	s.taken, s.running[c.agent], c.granted = s.taken+cost, true, true
	for _, id := range c.ancestors {
		s.below[id]++
	}
	c.wake()
	return true
}

// seated asks for a seat, if the actor has not yet, and reports whether it has one.
func (a *actor) seated() bool {
	if a.seat == nil {
		a.seat = &seat{agent: a.rec.ID, ancestors: a.rec.ancestors(), wake: a.nudge}
		a.s.seats.claim(a.seat)
	}
	return a.s.seats.granted(a.seat)
}

func (a *actor) unseat() {
	if a.seat != nil {
		a.s.seats.leave(a.seat)
		a.seat = nil
	}
}

// nudge makes the actor look again at what is due. Any goroutine may call it.
func (a *actor) nudge() {
	select {
	case a.nudged <- struct{}{}:
	default:
	}
}
