package control

import (
	"cmp"
	"context"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A Subject names an agent or one of its turns.
type Subject struct {
	ID string `json:"id" jsonschema:"The beginning of an agent's id, or of a turn's with its turn_."`
}

// An Outcome is how a turn ended.
type Outcome struct {
	Agent      string     `json:"agent"`
	Turn       string     `json:"turn"`
	Kind       string     `json:"kind" jsonschema:"The agent that took the turn."`
	Ending     end.Ending `json:"ending"`
	Text       string     `json:"text" jsonschema:"The agent's last message."`
	Usage      llm.Usage  `json:"usage"`
	Cost       *money.USD `json:"cost_usd"`
	DurationMS int64      `json:"duration_ms"`
	Detail     string     `json:"detail,omitzero" jsonschema:"The agent's own word on a failure."`
	Advice     string     `json:"advice,omitzero" jsonschema:"How to mend it."`
	ResumedAs  string     `json:"resumed_as,omitzero" jsonschema:"The turn in which finis takes the next step by itself, or tells the agent of children that were still at work."`
	ResumesAt  time.Time  `json:"resumes_at,omitzero" jsonschema:"When, unless at once."`

	Step        *supervisor.Step  `json:"step,omitzero" jsonschema:"What resuming would do."`
	Check       *turn.Check       `json:"check,omitzero"`
	CheckOutput string            `json:"check_output,omitzero" jsonschema:"The end of what a failed check printed."`
	Touched     []string          `json:"touched,omitempty" jsonschema:"The files that the check names and the agent changed."`
	Changes     *worktree.Changes `json:"changes,omitzero" jsonschema:"What the turn changed, in a git repository."`
}

var Wait = declare(Op[Subject, Outcome]{
	name:    "wait",
	summary: "Wait for an agent's last turn, or for one turn.",
	access:  ownerAndAgents,
	host:    hostOfAgent[Subject],
	run:     (*Service).wait,
})

func (s *Service) wait(ctx context.Context, p Principal, in Subject) (Outcome, error) {
	which, err := s.findAgentOrTurn(ctx, p, in.ID)
	if err != nil {
		return Outcome{}, err
	}
	if which.Agent == p.agent && which.Ending == nil {
		return Outcome{}, Errorf(Conflict, "an agent that waited for itself would wait for ever")
	}
	t, err := s.Agents.WaitAs(ctx, p.agent, which.Agent, which.ID)
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{
		Agent:      t.Agent,
		Turn:       t.ID,
		Kind:       t.Kind,
		Ending:     *t.Ending,
		Text:       t.Text,
		Usage:      t.Usage,
		Cost:       t.Cost,
		DurationMS: t.Duration().Milliseconds(),
		Detail:     t.Detail,
		Advice:     t.Advice,
		ResumedAs:  t.ResumedAs,
		ResumesAt:  t.ResumesAt,

		Step:        t.Step,
		Check:       t.Check,
		CheckOutput: t.CheckOutput,
		Touched:     t.Touched,
		Changes:     t.Changes,
	}, nil
}

const (
	usualPoll   = 50 * time.Second // under the minute that MCP clients give a tool
	longestPoll = 24 * time.Hour
)

// A Poll is a wait with a limit.
type Poll struct {
	Subject
	TimeoutMS int64 `json:"timeout_ms,omitzero" jsonschema:"How long to wait. The default is 50 seconds."`
}

// Progress is how a turn ended, or else what its agent is doing.
type Progress struct {
	Ended    *Outcome             `json:"ended,omitzero"`
	State    supervisor.State     `json:"state,omitzero"`
	Until    time.Time            `json:"until,omitzero" jsonschema:"When a waiting agent goes on."`
	Requests []supervisor.Request `json:"requests,omitempty"`
}

var PollTurn = declare(Op[Poll, Progress]{
	name:    "poll",
	summary: "Wait until a turn ends, its agent needs input, or a timeout.",
	access:  ownerAndAgents,
	run:     (*Service).pollTurn,
})

func (s *Service) pollTurn(ctx context.Context, p Principal, in Poll) (Progress, error) {
	if in.TimeoutMS < 0 || in.TimeoutMS > longestPoll.Milliseconds() {
		return Progress{}, Errorf(Invalid, "the timeout must be between 0 and 24 hours")
	}
	which, err := s.findAgentOrTurn(ctx, p, in.ID)
	if err != nil {
		return Progress{}, err
	}
	limited, giveUp := context.WithTimeout(ctx, cmp.Or(time.Duration(in.TimeoutMS)*time.Millisecond, usualPoll))
	defer giveUp()
	if which.Ending == nil {
		go s.onRequest(limited, which.Agent, giveUp)
	}
	outcome, err := Wait.Do(limited, s, p, in.Subject)
	if err == nil {
		return Progress{Ended: &outcome}, nil
	}
	if limited.Err() == nil {
		return Progress{}, err
	}
	a, err := s.inspectAgent(ctx, p, Ref{which.Agent})
	return Progress{State: a.State, Until: a.Until, Requests: a.Requests}, err
}

// onRequest calls f when an agent needs input, unless ctx ends first.
func (s *Service) onRequest(ctx context.Context, id string, f func()) {
	events := s.Agents.Subscribe(ctx)
	if a, err := s.Agents.Inspect(ctx, id); err == nil && a.State == supervisor.NeedsInput {
		f()
	}
	for e := range events {
		if e.Agent == id && e.Kind == supervisor.PermissionAsked {
			f()
		}
	}
}
