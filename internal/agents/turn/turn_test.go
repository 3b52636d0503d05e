package turn

import (
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/finis/finis/end"
)

// A play feeds a turn and keeps its clock.
type play struct {
	State
	now time.Time
}

func newPlay() *play { return &play{now: time.Unix(1e9, 0)} }

func (p *play) feed(ins ...Input) *play {
	for _, in := range ins {
		p.now = p.now.Add(time.Millisecond)
		p.State, _ = p.Apply(p.now, in)
	}
	return p
}

func (p *play) call(side bool, r end.Reason, takes time.Duration) *play {
	began := p.feed(CallBegan{Side: side}).now
	return p.pass(takes).feed(CallEnded{Side: side, Began: began, Ending: end.New(r, end.FromProvider)})
}

func (p *play) calls(rs ...end.Reason) *play {
	for _, r := range rs {
		p.call(false, r, 0)
	}
	return p
}

func (p *play) pass(d time.Duration) *play {
	p.now = p.now.Add(d)
	if at := p.Wake(); !at.IsZero() && !at.After(p.now) {
		p.feed(Tick{})
	}
	return p
}

// repeat makes one tool call fail so many times.
func (p *play) repeat(times int) *play {
	for range times {
		p.feed(ToolBegan{}, ToolEnded{Failed: true, Digest: 1})
	}
	return p
}

func said(r end.Reason) Reported { return Reported{end.New(r, end.FromAgent), r == end.Error} }

func asked(r end.Reason) Asked { return Asked{end.New(r, end.FromFinis)} }

func TestVerdict(t *testing.T) {
	done, n := said(end.EndTurn), newPlay
	retry := func(wait time.Duration) Retrying { return Retrying{end.New(end.RateLimit, end.FromAgent), wait} }
	limited := func() *play { p := n(); p.MaxSteps, p.Deadline = 2, p.now.Add(time.Hour); return p }
	loop := n()
	for range MaxFailures {
		loop.calls(end.ContextWindow).call(true, end.EndTurn, 0)
	}
	own := func() *play { p := n(); p.OwnRetries = time.Hour; return p }
	outage, sideLoop, sideNoise := own(), n(), n()
	for range 20 {
		outage.feed(Retrying{end.New(end.Unreachable, end.FromAgent), time.Minute}).pass(time.Minute)
	}
	for range MaxSideFailures {
		sideLoop.call(true, end.InvalidRequest, 0)
		sideNoise.call(true, end.InvalidRequest, 0).calls(end.ToolUse)
	}
	limit := end.Ending{Reason: end.RateLimit, RetryAfterMS: 20_000}.Fill()
	delayed := n().feed(CallBegan{}, CallEnded{Ending: limit}).pass(limit.RetryAfter())
	sub := n().feed(CallBegan{})
	began := sub.now
	sub.calls(end.EndTurn).feed(CallEnded{Began: began, Ending: end.New(end.Overloaded, end.FromProvider)})

	for name, c := range map[string]struct {
		*play
		reason end.Reason
		rule   Rule
	}{
		"the first intent beats success":  {n().feed(asked(end.Reload), asked(end.User), done), end.Reload, ByIntent},
		"a late stop changes nothing":     {n().feed(done, asked(end.User), Exited{1}), end.EndTurn, ByReport},
		"budget is no rate limit":         {n().calls(end.Budget).feed(said(end.RateLimit)), end.Budget, ByRefusal},
		"a hidden cut-off":                {n().calls(end.MaxTokens).feed(done), end.MaxTokens, ByCall},
		"a vague failure":                 {n().calls(end.Refusal).feed(said(end.Error)), end.Refusal, ByCall},
		"a misread failure":               {n().calls(end.UsageLimit).feed(said(end.RateLimit)), end.UsageLimit, ByCall},
		"a specific report":               {n().calls(end.MaxTokens).feed(said(end.MaxTurns)), end.MaxTurns, ByReport},
		"a recovered fault":               {n().calls(end.Overloaded, end.EndTurn).feed(done), end.EndTurn, ByReport},
		"a failed title":                  {n().calls(end.EndTurn).call(true, end.Auth, 0).feed(done), end.EndTurn, ByReport},
		"a refused compaction":            {n().calls(end.ToolUse).call(true, end.Budget, 0).feed(said(end.Error)), end.Budget, ByRefusal},
		"a sub-agent's failure":           {sub.feed(done), end.EndTurn, ByReport},
		"a hang-up is no stop":            {n().calls(end.User).feed(Exited{-1}), end.Crashed, ByExit},
		"exit 0 is no success":            {n().calls(end.EndTurn).feed(Exited{0}), end.Crashed, ByExit},
		"an explained exit":               {n().calls(end.Auth).feed(Exited{1}), end.Auth, ByCall},
		"a compaction loop":               {loop.feed(said(end.Provider)), end.ContextWindow, ByGaveUp},
		"a slow compaction":               {n().calls(end.ContextWindow).call(true, end.EndTurn, time.Minute).pass(time.Second).calls(end.EndTurn).feed(done), end.EndTurn, ByReport},
		"a slow recovery":                 {n().calls(end.Overloaded).call(false, end.EndTurn, time.Minute).feed(done), end.EndTurn, ByReport},
		"a silent wait":                   {n().calls(end.Overloaded).pass(RetryWindow).feed(done), end.Overloaded, ByGaveUp},
		"a long wait":                     {n().calls(end.UsageLimit).feed(retry(time.Hour), done), end.UsageLimit, ByGaveUp},
		"a long wait, no gateway":         {n().feed(retry(time.Hour), done), end.RateLimit, ByGaveUp},
		"an outage, on its own login":     {outage.feed(done), end.EndTurn, ByReport},
		"a long wait, on its own login":   {own().feed(retry(MaxOwnWait+time.Second), done), end.RateLimit, ByGaveUp},
		"retries without end":             {own().feed(retry(0)).pass(time.Hour).feed(retry(0), done), end.RateLimit, ByGaveUp},
		"a delay that the provider named": {delayed.calls(end.EndTurn).feed(done), end.EndTurn, ByReport},
		"side calls that keep failing":    {sideLoop.feed(done), end.InvalidRequest, ByGaveUp},
		"side failures beside progress":   {sideNoise.calls(end.EndTurn).feed(done), end.EndTurn, ByReport},
		"a call repeated without end":     {n().repeat(HaltRepeats).feed(done), end.Stuck, ByIntent},
		"polling":                         {n().repeat(HaltRepeats - 1).feed(ToolEnded{Digest: 2}).repeat(HaltRepeats - 1).feed(done), end.EndTurn, ByReport},
		"short waits far apart":           {n().feed(retry(time.Second), ToolBegan{}).pass(time.Hour).feed(retry(time.Second), done), end.EndTurn, ByReport},
		"steps within the limit":          {limited().feed(Stepped{}).calls(end.ToolUse, end.Overloaded, end.EndTurn).feed(done), end.EndTurn, ByReport},
		"one call too many":               {limited().calls(end.ToolUse, end.ToolUse).feed(CallBegan{}, done), end.MaxTurns, ByIntent},
		"one step too many":               {limited().feed(Stepped{}, Stepped{}, Stepped{}, done), end.MaxTurns, ByIntent},
		"out of time":                     {limited().pass(time.Hour).feed(done), end.Timeout, ByIntent},
	} {
		t.Run(name, func(t *testing.T) {
			if v := c.Verdict; v.Ending.Reason != c.reason || v.Rule != c.rule || v.Rule.Explain() == "" {
				t.Errorf("%s by %s, want %s by %s", v.Ending.Reason, v.Rule, c.reason, c.rule)
			}
		})
	}
}

func drawInput(t *rapid.T, now time.Time) Input {
	e := end.New(rapid.SampledFrom(end.Reasons()).Draw(t, "reason"), end.FromProvider)
	flag := rapid.Bool().Draw(t, "flag")
	wait := time.Duration(rapid.IntRange(0, 30).Draw(t, "wait")) * time.Second
	return rapid.SampledFrom([]Input{
		CallBegan{Side: flag},
		CallEnded{Side: flag, Began: now.Add(-wait), Ending: e},
		Stepped{}, ToolBegan{}, ToolEnded{flag, 1}, Spoke{}, Tick{},
		Retrying{e, wait}, asked(rapid.SampledFrom(end.Stopped.Reasons()).Draw(t, "stop")), Reported{e, flag}, Exited{1}, nil,
	}).Draw(t, "input")
}

// A nil input is a crash of finis: only what was stored at an action is left.
func endsOnce(t *rapid.T) {
	s, now := State{MaxSteps: rapid.IntRange(0, 3).Draw(t, "steps")}, time.Unix(1e9, 0)
	stored, _ := json.Marshal(s)
	var halts, endings []end.Reason
	success := false
	for left := rapid.IntRange(0, 40).Draw(t, "inputs"); left >= 0; left-- {
		now = now.Add(time.Duration(rapid.IntRange(0, 9).Draw(t, "seconds")) * time.Second)
		in := drawInput(t, now)
		if in == nil || left == 0 {
			s, in = State{}, Abandoned{end.New(end.Shutdown, end.FromFinis)}
			if err := json.Unmarshal(stored, &s); err != nil {
				t.Fatal(err)
			}
		}
		var effect Effect
		s, effect = s.Apply(now, in)
		switch effect {
		case NoEffect:
			if in == (Tick{}) && !s.Wake().IsZero() && !s.Wake().After(now) {
				t.Fatal("a tick left a tick due")
			}
			continue
		case Halt:
			halts = append(halts, s.Intent.Ending.Reason)
		case End:
			r, _ := in.(Reported)
			endings, success = append(endings, s.Verdict.Ending.Reason), r.Ending.Finished() && halts == nil
		}
		stored, _ = json.Marshal(s)
	}
	won := slices.DeleteFunc(slices.Clone(s.Verdict.Evidence), func(c Claim) bool { return !c.Won })
	switch got := s.Verdict.Ending; {
	case len(endings) != 1 || endings[0] != got.Reason || len(won) != 1 || won[0].Ending.Reason != got.Reason:
		t.Fatalf("endings %v, verdict %+v", endings, s.Verdict)
	case len(halts) > 1 || len(halts) == 1 && halts[0] != got.Reason:
		t.Fatalf("halted for %v, ended as %s", halts, got.Reason)
	case got.Finished() && !success:
		t.Fatalf("a success that nobody claimed: %+v", s.Verdict)
	}
}

func TestEveryTurnEndsOnce(t *testing.T) { rapid.Check(t, endsOnce) }

func FuzzEveryTurnEndsOnce(f *testing.F) { f.Fuzz(rapid.MakeFuzz(endsOnce)) }
