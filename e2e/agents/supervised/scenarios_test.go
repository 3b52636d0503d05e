package supervised

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/sim"
)

// A scenario is a row of the matrix.
type scenario struct {
	name  string
	truth end.Reason
	// quick is set for those that run by default, which all fit in one start of the agent.
	quick bool
	play  func(t *testing.T, s *stage) outcome
}

// The order is that of one conversation. What may cost it its history or its budget comes last.
var scenarios = []scenario{
	{"normal end", end.EndTurn, true, normalEnd},
	{"stop", end.User, true, halted("stop")},
	{"replace", end.Replace, true, replaced},
	{"reload", end.Reload, false, halted("reload")},
	{"rewind", end.Rewind, false, rewound},
	{"killed agent", end.Crashed, false, killed},
	{"restarted daemon", end.Shutdown, false, restarted},
	{"max turns", end.MaxTurns, false, tooManyTurns},
	{"recovered fault", end.EndTurn, false, recovered},
	{"max tokens", end.MaxTokens, true, lasting(end.MaxTokens)},
	{"refusal", end.Refusal, false, lasting(end.Refusal)},
	{"cut stream", end.Disconnected, false, lasting(end.Disconnected)},
	{"rate limit", end.RateLimit, false, lasting(end.RateLimit)},
	{"overload", end.Overloaded, false, lasting(end.Overloaded)},
	{"bad credential", end.Auth, false, lasting(end.Auth)},
	{"context overflow", end.ContextWindow, false, lasting(end.ContextWindow)},
	{"usage limit", end.UsageLimit, true, lasting(end.UsageLimit)},
	{"budget", end.Budget, true, overspent},
}

// patience is how long a failure that lasts may hold a turn, behind the gateway.
const patience = 30 * time.Second

// reset is when the provider's usage limit ends.
var reset = time.Now().Add(3 * time.Hour).Truncate(time.Minute)

const answer = "All is well."

func normalEnd(t *testing.T, s *stage) outcome {
	const prompt = "Remember the heron."
	o := s.wait(t, s.begin(t, always(agenttest.Saying(answer)), prompt))
	if s.kept = prompt; o.Text != answer {
		t.Errorf("the text is %q", o.Text)
	}
	// 100 tokens in and 10 out, and as much again for a title.
	if s.gateway && (o.Cost == nil || *o.Cost != "0.0101" && *o.Cost != "0.0202") {
		t.Errorf("the cost is wrong: %s", s.Run(t, "calls").Stdout)
	}
	return o
}

func halted(command string) func(*testing.T, *stage) outcome {
	return func(t *testing.T, s *stage) outcome {
		turn := s.busy(t, "Work until the "+command+".")
		s.do(t, command, s.agent)
		return s.byOwner(t, turn)
	}
}

func (s *stage) byOwner(t *testing.T, turn string) outcome {
	o := s.wait(t, turn)
	if o.Ending.By != end.Owner {
		t.Errorf("it was stopped by %q", o.Ending.By)
	}
	return o
}

func replaced(t *testing.T, s *stage) outcome {
	turn := s.busy(t, "Work until there is other work.")
	if next := s.wait(t, s.begin(t, always(agenttest.Saying(answer)), "Do this instead.", "--replace")); !next.Ending.Finished() || next.Text != answer {
		t.Errorf("the new prompt gave %+v", next)
	}
	return s.byOwner(t, turn)
}

// rewound leaves it to the next scenario to see that the prompt is forgotten.
func rewound(t *testing.T, s *stage) outcome {
	const prompt = "Forget the walrus."
	turn := s.busy(t, prompt)
	if r := s.Run(t, "rewind", s.agent); r.Status != 0 {
		s.stillRuns(t)
		s.do(t, "stop", s.agent)
		s.wait(t, turn)
		return outcome{Ending: end.Ending{Reason: refused}, Detail: r.Stderr}
	}
	s.dropped = prompt
	return s.byOwner(t, turn)
}

func (s *stage) stillRuns(t *testing.T) {
	var a struct{ State string }
	if s.JSON(t, &a, "inspect", s.agent); a.State != "running" {
		t.Errorf("a refusal left the agent %s", a.State)
	}
}

func killed(t *testing.T, s *stage) outcome {
	turn := s.busy(t, "Work until you are killed.")
	p, err := os.FindProcess(s.process(t))
	check(t, err)
	check(t, p.Kill())
	return s.wait(t, turn)
}

func restarted(t *testing.T, s *stage) outcome {
	turn := s.busy(t, "Work until finis is killed.")
	pid := s.process(t)
	s.Stop(syscall.SIGKILL)
	s.Serve(t)
	if _, alive := parentOf(pid); alive {
		t.Error("the agent outlived the restart")
	}
	return s.wait(t, turn)
}

func tooManyTurns(t *testing.T, s *stage) outcome {
	o := s.wait(t, s.begin(t, s.reading(t, 10), "Read every file."))
	s.checkMemory(t)
	// Without the gateway, finis hears of a call only once it is under way.
	if calls, _ := s.heard(); len(calls) < maxTurns || s.gateway && len(calls) > maxTurns {
		t.Errorf("the provider got %d calls", len(calls))
	}
	return o
}

func recovered(t *testing.T, s *stage) outcome {
	o := s.wait(t, s.begin(t, func(n int) sim.Reply {
		if n == 0 {
			return sim.Reply{Reason: end.Overloaded}
		}
		return agenttest.Saying(answer)
	}, "Try twice."))
	if o.Text != answer {
		t.Errorf("the text is %q", o.Text)
	}
	return o
}

func lasting(fault end.Reason) func(*testing.T, *stage) outcome {
	return func(t *testing.T, s *stage) outcome {
		reply := agenttest.Failing(fault)
		if fault == end.UsageLimit {
			reply.ResetsAt = reset
		}
		o := s.wait(t, s.begin(t, always(reply), "Meet "+string(fault)+"."))
		calls, since := s.heard()
		t.Logf("%d calls in %s", len(calls), time.Since(since).Round(time.Second/10))
		if len(calls) == 0 {
			t.Error("the provider got no call")
		} else if s.gateway && time.Since(since) > patience {
			t.Errorf("the turn outlasted %s", patience)
		}
		return o
	}
}

func overspent(t *testing.T, s *stage) outcome {
	o := s.wait(t, s.begin(t, s.reading(t, 7000), "Spare no expense."))
	var keys []struct {
		Budget struct {
			Limit float64 `json:"limit_usd,string"`
			Spent float64 `json:"spent_usd,string"`
		}
	}
	if s.JSON(t, &keys, "keys", "ls"); len(keys) != 1 {
		t.Fatalf("the keys are %+v", keys)
	}
	calls, _ := s.heard()
	var ceilings []int64
	for _, c := range calls {
		ceilings = append(ceilings, c.MaxTokens)
	}
	// Four answers fit whole. The fifth fits only below a lowered ceiling, of at least 4,096 tokens, which is $4.
	b := keys[0].Budget
	t.Logf("$%v of $%v was spent, with the ceilings %v", b.Spent, b.Limit, ceilings)
	switch {
	case b.Spent > b.Limit:
		t.Error("the budget did not hold")
	case b.Spent < b.Limit-4:
		t.Error("the agent was stopped with room for another call")
	}
	return o
}
