package memory

import (
	"context"
	"errors"
	"math"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

const mib = 1 << 20

func grown(t *testing.T, a *Allowance, owner, size int64) *Lease {
	t.Helper()
	l := a.NewLease(owner)
	if err := l.Grow(t.Context(), size, 0); err != nil {
		t.Fatalf("a lease of %d bytes: %v", size, err)
	}
	return &l
}

func TestWhoWaits(t *testing.T) {
	want := func(t *testing.T, got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	t.Run("one key's requests leave room for another's", func(t *testing.T) {
		a := New(64 * mib)
		grown(t, a, 1, 16*mib)
		second := a.NewLease(1)
		want(t, second.Grow(t.Context(), 2*mib, 0), ErrBusy)
		grown(t, a, 2, 2*mib)
	})
	t.Run("one lease at a time overdraws, and small ones go on", func(t *testing.T) {
		a := New(64 * mib)
		first, second := grown(t, a, 1, 8*mib), grown(t, a, 2, 8*mib)
		want(t, first.Grow(t.Context(), 20*mib, 0), nil)
		want(t, second.Grow(t.Context(), 2*mib, 0), ErrBusy)
		want(t, first.Grow(t.Context(), 20*mib, 0), nil)
		grown(t, a, 3, mib)
	})
	t.Run("an answer does not wait behind its own key's requests", func(t *testing.T) {
		a := New(64 * mib)
		stream := grown(t, a, 1, 100)
		stream.Shrink(100)
		grown(t, a, 1, 16*mib)
		want(t, stream.Grow(t.Context(), 4*mib, 0), nil)
	})
	t.Run("two leases that wait for each other do not wait long", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			a := New(64 * mib)
			second, first := grown(t, a, 2, 10*mib), grown(t, a, 1, 30*mib)
			go func() {
				want(t, first.Grow(t.Context(), 20*mib, time.Hour), ErrBusy)
				first.Shrink(30 * mib)
			}()
			want(t, second.Grow(t.Context(), 20*mib, time.Minute), nil)
		})
	})
	t.Run("what can never fit does not wait", func(t *testing.T) {
		l := New(64 * mib).NewLease(1)
		want(t, l.Grow(t.Context(), 57*mib, time.Hour), ErrTooLarge)
	})
	t.Run("a wait ends with memory or with its context", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			a := New(64 * mib)
			first, second := grown(t, a, 1, 16*mib), a.NewLease(1)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			want(t, second.Grow(ctx, 2*mib, time.Hour), context.DeadlineExceeded)
			time.AfterFunc(time.Second, func() { first.Shrink(16 * mib) })
			want(t, second.Grow(t.Context(), 2*mib, time.Hour), nil)
		})
	})
}

func TestLeasesNeverPassTheAllowance(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const size = 8 * mib
		a := New(size)
		leases := make([]Lease, 6)
		held := make([]int64, len(leases))
		for i := range leases {
			leases[i] = a.NewLease(int64(i % 3))
		}
		for range 40 {
			i := rapid.IntRange(0, len(leases)-1).Draw(t, "lease")
			change := rapid.Int64Range(-held[i], smallLease).Draw(t, "change")
			if change <= 0 {
				leases[i].Shrink(-change)
			} else if leases[i].Grow(t.Context(), change, 0) != nil {
				continue
			}
			held[i] += change
			var all, large int64
			for _, n := range held {
				all += n
				if n > smallLease {
					large += n
				}
			}
			if all != a.Used() || all > size || large > a.Largest() {
				t.Fatalf("the leases hold %v, and the allowance says %d", held, a.Used())
			}
		}
	})
}

func TestTheLimitFollowsGOMEMLIMIT(t *testing.T) {
	defer debug.SetMemoryLimit(math.MaxInt64)
	debug.SetMemoryLimit(100 * mib)
	if got := ForProcess().Size(); got != 50*mib {
		t.Errorf("the allowance is %d bytes", got)
	}
}
