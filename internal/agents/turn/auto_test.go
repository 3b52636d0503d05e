package turn

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
)

func TestAuto(t *testing.T) {
	const never = -1
	now := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		ending end.Ending
		taken  Tally
		after  time.Duration
	}{
		"cut off":               {end.Ending{Reason: end.MaxTokens}, Tally{}, 0},
		"cut off too often":     {end.Ending{Reason: end.MaxTokens}, Tally{Continues: MaxContinues}, never},
		"the agent's own limit": {end.Ending{Reason: end.MaxTurns, Source: end.FromAgent}, Tally{}, 0},
		"--max-turns":           {end.Ending{Reason: end.MaxTurns, Source: end.FromFinis}, Tally{}, never},
		"--timeout":             {end.Ending{Reason: end.Timeout, Source: end.FromFinis, Code: end.TurnTimeout}, Tally{}, never},
		"a reset":               {end.Ending{Reason: end.UsageLimit, ResetsAt: now.Add(time.Second)}, Tally{}, time.Second},
		"a reset that is past":  {end.Ending{Reason: end.UsageLimit, ResetsAt: now.Add(-time.Hour)}, Tally{}, 5 * time.Second},
		"a reset next year":     {end.Ending{Reason: end.UsageLimit, ResetsAt: now.AddDate(1, 0, 0)}, Tally{}, never},
		"no reset":              {end.Ending{Reason: end.UsageLimit}, Tally{}, never},
		"a delay":               {end.Ending{Reason: end.RateLimit, RetryAfterMS: 1000}, Tally{}, time.Second},
		"that delay again":      {end.Ending{Reason: end.RateLimit, RetryAfterMS: 1000}, Tally{Waits: 2}, 20 * time.Second},
		"a long overload":       {end.Ending{Reason: end.Overloaded}, Tally{Waits: 7}, 5 * time.Minute},
		"a restart":             {end.Ending{Reason: end.Shutdown}, Tally{Resends: MaxResends}, 0},
		"a full context":        {end.Ending{Reason: end.ContextWindow}, Tally{}, 0},
		"still full":            {end.Ending{Reason: end.ContextWindow}, Tally{Compactions: 1}, never},
		"the agent's own stop":  {end.Ending{Reason: end.Provider}, Tally{}, never},
	} {
		if at, _, ok := Auto(c.ending.Fill(), now, c.taken); ok != (c.after != never) || ok && at.Sub(now) != c.after {
			t.Errorf("%s: %v at %v", name, ok, at)
		}
	}
}

func TestAutoComesToAnEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var taken Tally
		now, steps := time.Now(), 0
		for _, reason := range rapid.SliceOfN(rapid.SampledFrom(end.Reasons()), 200, 400).Draw(t, "reasons") {
			e := end.Ending{Reason: reason, RetryAfterMS: rapid.Int64Range(0, 1e7).Draw(t, "delay")}.Fill()
			at, after, ok := Auto(e, now, taken)
			if taken = after; !ok {
				continue
			}
			if steps++; e.Next == end.None || e.Next == end.Fix || e.Next == end.Inspect || e.Next == end.Wait && at.Sub(now) < e.RetryAfter() {
				t.Fatalf("went on %v after %#v", at.Sub(now), e)
			}
		}
		if steps > MaxContinues+MaxWaits+MaxResends+MaxRestarts+MaxCompactions {
			t.Fatalf("%d steps", steps)
		}
	})
}
