package control

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
)

func TestARequestThatIsSentTwiceActsOnce(t *testing.T) {
	w := newWorld(t)
	replica := &Service{DB: w.DB}
	var acts atomic.Int64
	act := func() (string, error) { return fmt.Sprint("act ", acts.Add(1)), nil }

	t.Run("at the same time, on two replicas", func(t *testing.T) {
		var copies sync.WaitGroup
		for _, s := range []*Service{w.Service, replica, w.Service, replica} {
			copies.Go(func() {
				if result, _, err := s.Once(t.Context(), Owner(), "a", act); result != "act 1" || err != nil {
					t.Errorf("got %q, %v", result, err)
				}
			})
		}
		copies.Wait()
	})
	t.Run("but another caller's is its own", func(t *testing.T) {
		if result, repeated, _ := w.Once(t.Context(), w.credentials["admin"], "a", act); result != "act 2" || repeated {
			t.Errorf("got %q", result)
		}
	})
	t.Run("and one that was refused may be sent again", func(t *testing.T) {
		_, _, err := w.Once(t.Context(), Owner(), "b",
			func() (string, error) { return "", Errorf(Conflict, "not now") })
		if result, _, _ := w.Once(t.Context(), Owner(), "b", act); err == nil || result != "act 3" {
			t.Errorf("got %v, and then %q", err, result)
		}
	})
}
