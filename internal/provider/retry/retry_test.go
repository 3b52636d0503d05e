package retry

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
)

func TestAPlanKeepsItsPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan := Plan{Backoff: Default, Attempts: rapid.IntRange(1, 6).Draw(t, "attempts")}
		plan.PerRoute = rapid.IntRange(0, 3).Draw(t, "per route")
		tries := map[int]int{}
		for _, window := range rapid.SliceOfN(rapid.Int64Range(0, 3), 1, 4).Draw(t, "windows") {
			plan.Routes = append(plan.Routes, Route{Window: window})
		}
		now, left, tooSmall := time.Unix(1, 0), plan.Attempts, int64(-1)
		last, notBefore := map[int]Attempt{}, map[int]time.Time{}
		for over := false; ; left-- {
			i, wait, ok := plan.Next(now)
			if !ok {
				return
			}
			now = now.Add(wait)
			earlier, repeated := last[i]
			tries[i]++
			switch {
			case plan.PerRoute > 0 && tries[i] > plan.PerRoute:
				t.Fatalf("route %d was tried %d times", i, tries[i])
			case over, left == 0:
				t.Fatal("an attempt after the end")
			case repeated && Decide(earlier) != Anywhere:
				t.Fatalf("route %d was repeated after %s", i, earlier.Ending.Reason)
			case now.Before(notBefore[i]), wait > Default.Max+Default.First:
				t.Fatalf("waited %s", wait)
			case plan.Routes[i].Window <= tooSmall:
				t.Fatal("a window that is no larger was tried")
			}
			a := Attempt{
				Ending: end.Ending{
					Reason:       rapid.SampledFrom(end.Reasons()).Draw(t, "reason"),
					RetryAfterMS: rapid.SampledFrom([]int64{0, 50, 7000, 60_000}).Draw(t, "delay"),
				},
				Delivered: rapid.IntRange(0, 9).Draw(t, "delivered") == 9,
			}
			over = a.Delivered || a.Ending.Reason.Group() != end.Failed || a.Ending.Reason == end.InvalidRequest
			if last[i], notBefore[i] = a, now.Add(a.Ending.RetryAfter()); a.Ending.Reason == end.ContextWindow {
				tooSmall = plan.Routes[i].Window
			}
			plan.Failed(i, a, now, rapid.Float64Range(0, 1).Draw(t, "jitter"))
		}
	})
}
