package translate

import "bytes"

// Limits on the stop sequences that finis matches itself.
const (
	maxEmulatedStops = 64
	maxEmulatedStop  = 1024
)

// A stopper cuts text at the stop sequence that is completed first. It holds
// back only what could be the start of one.
type stopper struct {
	stops   []string
	matched string
	text    []byte
	held    int // at the end of text
}

// pass returns the text that can go out. It is valid until the next call.
func (s *stopper) pass(delta []byte) []byte {
	if s.matched != "" {
		return nil
	}
	s.text = append(append(s.text[:0], s.text[len(s.text)-s.held:]...), delta...)
	from, to := 0, len(s.text)+1
	for _, stop := range s.stops {
		if at := bytes.Index(s.text, []byte(stop)); stop != "" && at >= 0 && at+len(stop) < to {
			s.matched = stop
			from = at
			to = at + len(stop)
		}
	}
	s.held = 0
	if s.matched != "" {
		return s.text[:from]
	}
	for _, stop := range s.stops {
		for n := min(len(stop)-1, len(s.text)); n > s.held; n-- {
			if string(s.text[len(s.text)-n:]) == stop[:n] {
				s.held = n
			}
		}
	}
	return s.text[:len(s.text)-s.held]
}

// release returns what is held, at the end of a run of text.
func (s *stopper) release() []byte {
	held := s.text[len(s.text)-s.held:]
	s.held = 0
	return held
}
