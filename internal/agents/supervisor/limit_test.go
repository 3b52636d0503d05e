package supervisor

import "testing"

func TestAReaderThatFallsBehindIsDropped(t *testing.T) {
	s := &Supervisor{subscribers: map[chan Event]struct{}{}}
	events := s.Subscribe(t.Context())
	for range 2000 {
		s.publish(Event{})
	}
	kept := 0
	for range events {
		kept++
	}
	if kept != 1024 {
		t.Errorf("it got %d events before the end", kept)
	}
}
