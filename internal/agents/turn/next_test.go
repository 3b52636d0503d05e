package turn

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/finis/finis/end"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func after(e end.Ending, taken Tally) Outcome {
	return Outcome{Agent: "agent_a", Ending: e.Fill(), EndedAt: noon, Tally: taken}
}

func (s Step) delay() time.Duration { return max(s.At.Sub(noon), 0) }

func TestWhenAutoGoesOn(t *testing.T) {
	const never = -1
	for name, c := range map[string]struct {
		ending end.Ending
		taken  Tally
		after  time.Duration
	}{
		"cut off":               {end.Ending{Reason: end.MaxTokens}, Tally{}, 0},
		"cut off too often":     {end.Ending{Reason: end.MaxTokens}, Tally{Continues: MaxContinues}, never},
		"the agent's own limit": {end.Ending{Reason: end.MaxTurns, Source: end.FromAgent}, Tally{}, 0},
		"--max-turns":           {end.Ending{Reason: end.MaxTurns, Source: end.FromFinis}, Tally{}, never},
		"--max-turns, in all":   {end.Ending{Reason: end.MaxTokens}, Tally{Steps: 100}, never},
		"--timeout":             {OutOfTime, Tally{}, never},
		"--timeout, in all":     {end.Ending{Reason: end.MaxTokens}, Tally{RanMS: time.Hour.Milliseconds()}, never},
		"a reset":               {end.Ending{Reason: end.UsageLimit, ResetsAt: noon.Add(time.Second)}, Tally{}, time.Second},
		"a reset that is past":  {end.Ending{Reason: end.UsageLimit, ResetsAt: noon.Add(-time.Hour)}, Tally{}, 5 * time.Second},
		"a reset next year":     {end.Ending{Reason: end.UsageLimit, ResetsAt: noon.AddDate(1, 0, 0)}, Tally{}, never},
		"no reset":              {end.Ending{Reason: end.UsageLimit}, Tally{}, never},
		"a delay":               {end.Ending{Reason: end.RateLimit, RetryAfterMS: 1000}, Tally{}, time.Second},
		"that delay again":      {end.Ending{Reason: end.RateLimit, RetryAfterMS: 1000}, Tally{Waits: 2}, 20 * time.Second},
		"a long overload":       {end.Ending{Reason: end.Overloaded}, Tally{Waits: 7}, 5 * time.Minute},
		"a restart":             {end.Ending{Reason: end.Shutdown}, Tally{Resends: MaxResends}, 0},
		"a full context":        {end.Ending{Reason: end.ContextWindow}, Tally{}, 0},
		"still full":            {end.Ending{Reason: end.ContextWindow}, Tally{Compactions: 1}, never},
		"the agent's own stop":  {end.Ending{Reason: end.Provider}, Tally{}, never},
		"a second outage":       {end.Ending{Reason: end.Unreachable}, Tally{Outages: 40}, 2 * time.Second},
		"a bad certificate":     {end.Ending{Reason: end.Unreachable, Code: end.BadCertificate}, Tally{Resends: 3}, never},
		"a failed check":        {end.Ending{Reason: end.FailedCheck}, Tally{Continues: MaxContinues}, 0},
		"too many checks":       {end.Ending{Reason: end.FailedCheck}, Tally{Checks: MaxChecks}, never},
		"stuck":                 {end.Ending{Reason: end.Stuck, Code: end.NoProgress}, Tally{}, never},
	} {
		t.Run(name, func(t *testing.T) {
			step := Next(after(c.ending, c.taken), Policy{Auto: true, CanCompact: true, MaxSteps: 100, Timeout: time.Hour})
			if step.Automatic != (c.after != never) || step.Automatic && step.delay() != c.after {
				t.Errorf("got %+v", step)
			}
		})
	}
}

func TestAnOutageIsWaitedOutForHours(t *testing.T) {
	var waited time.Duration
	var taken Tally
	for {
		step := Next(after(end.Ending{Reason: end.Unreachable}, taken), Policy{Auto: true})
		if !step.Automatic {
			break
		}
		if waited < 5*time.Minute && step.delay() > time.Minute {
			t.Fatalf("after %s it pauses for %s", waited, step.delay())
		}
		waited += step.delay()
		taken = step.Tally
	}
	if waited < 11*time.Hour {
		t.Errorf("it gave up after %s", waited)
	}
}

func TestWhatIsSent(t *testing.T) {
	limit := end.Ending{Reason: end.UsageLimit, ResetsAt: noon.Add(time.Hour)}
	others := func(free time.Duration) Policy {
		return Policy{Auto: true, Others: []Other{{"late", noon.Add(24 * time.Hour)}, {"codex", noon.Add(free)}}}
	}
	for name, c := range map[string]struct {
		ending end.Ending
		begun  bool
		policy Policy
		action Action
		advice string
	}{
		"finished":              {end.Ending{Reason: end.EndTurn}, true, Policy{}, Nothing, "Nothing to do"},
		"not begun":             {limit, false, Policy{}, Resend, "`finis resume agent_a` sends the prompt again at"},
		"begun":                 {limit, true, Policy{}, GoOn, "asks it to go on at"},
		"a failed check":        {end.Ending{Reason: end.FailedCheck}, true, Policy{}, Repair, "the check's output"},
		"it cannot compact":     {end.Ending{Reason: end.ContextWindow}, true, Policy{}, Nothing, "--agent NAME"},
		"no budget":             {end.Ending{Reason: end.Budget}, false, Policy{}, Resend, "--budget USD"},
		"another is free":       {limit, true, others(0), HandOver, "finis gives the task to codex."},
		"another is free first": {limit, true, others(time.Minute), HandOver, "gives the task to codex at"},
		"none is free first":    {limit, true, others(2 * time.Hour), GoOn, "finis asks it to go on at"},
	} {
		t.Run(name, func(t *testing.T) {
			o := after(c.ending, Tally{})
			o.Begun = c.begun
			if step := Next(o, c.policy); step.Action != c.action || !strings.Contains(step.Advice, c.advice) {
				t.Errorf("got %+v", step)
			}
		})
	}
}

func TestAgentsWakeApart(t *testing.T) {
	o := after(end.Ending{Reason: end.UsageLimit, ResetsAt: noon.Add(time.Hour)}, Tally{})
	first, last := Next(o, Policy{Auto: true}), Next(o, Policy{Auto: true, Jitter: 1})
	if first.delay() != time.Hour || last.delay() != time.Hour+longestSpread {
		t.Errorf("from %s to %s", first.delay(), last.delay())
	}
}

func TestAutoComesToAnEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var taken Tally
		steps := 0
		for _, reason := range rapid.SliceOfN(rapid.SampledFrom(end.Reasons()), 200, 400).Draw(t, "reasons") {
			o := after(end.Ending{Reason: reason, RetryAfterMS: rapid.Int64Range(0, 1e7).Draw(t, "delay")}, taken)
			o.Begun = rapid.Bool().Draw(t, "begun")
			e, step := o.Ending, Next(o, Policy{Auto: true, CanCompact: true})
			if o.Begun && step.Action == Resend || step.Advice == "" {
				t.Fatalf("%+v after %#v", step, e)
			}
			if !step.Automatic {
				continue
			}
			taken = step.Tally
			steps++
			tooSoon := e.Next == end.Wait && step.delay() < e.RetryAfter()
			if e.Next == end.None || e.Next == end.Fix || e.Next == end.Inspect || tooSoon {
				t.Fatalf("went on %v after %#v", step.delay(), e)
			}
		}
		if steps > MaxContinues+MaxWaits+MaxResends+MaxRestarts+MaxCompactions+MaxChecks+taken.Outages {
			t.Fatalf("%d steps", steps)
		}
		if taken.Outages > MaxOutages {
			t.Fatalf("%d outages", taken.Outages)
		}
	})
}
