package control

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// An AgentQuery chooses agents.
type AgentQuery struct {
	All bool `json:"all,omitzero" jsonschema:"List archived agents too."`
}

// ListAgents returns the agents, those that need attention first.
func (s *Service) ListAgents(ctx context.Context, p Principal, in AgentQuery) ([]supervisor.Agent, error) {
	if err := p.mustBeKnown(); err != nil {
		return nil, err
	}
	agents, err := s.Agents.List(ctx, supervisor.Filter{Under: p.agent, Archived: in.All})
	if err == nil {
		err = s.locate(ctx, agents)
	}
	return agents, err
}

// InspectAgent returns an agent with its turns and its open requests.
func (s *Service) InspectAgent(ctx context.Context, p Principal, in Ref) (supervisor.Inspection, error) {
	id, err := s.findAgent(ctx, p, in.ID)
	if err != nil {
		return supervisor.Inspection{}, err
	}
	a, err := s.Agents.Inspect(ctx, id)
	if err == nil {
		err = s.locateOne(ctx, p, &a)
	}
	return a, s.refusal(err)
}

// GetTurn returns a turn as it is now.
func (s *Service) GetTurn(ctx context.Context, p Principal, in Ref) (supervisor.Result, error) {
	return s.findTurn(ctx, p, in.ID)
}

// A Subject names an agent or one of its turns.
type Subject struct {
	ID string `json:"id" jsonschema:"The beginning of an agent's id, or of a turn's with its turn_."`
}

// An Outcome is how a turn ended.
type Outcome struct {
	Agent      string     `json:"agent"`
	Turn       string     `json:"turn"`
	Ending     end.Ending `json:"ending"`
	Text       string     `json:"text" jsonschema:"The agent's last message."`
	Usage      llm.Usage  `json:"usage"`
	Cost       *money.USD `json:"cost_usd"`
	DurationMS int64      `json:"duration_ms"`
	Detail     string     `json:"detail,omitzero" jsonschema:"The agent's own word on a failure."`
	Advice     string     `json:"advice,omitzero" jsonschema:"How to mend it."`
	ResumedAs  string     `json:"resumed_as,omitzero" jsonschema:"The turn in which finis takes the next step by itself."`
	ResumesAt  time.Time  `json:"resumes_at,omitzero" jsonschema:"When, unless at once."`
}

// Wait returns a turn once it has ended. For an agent, that is the last in its queue.
func (s *Service) Wait(ctx context.Context, p Principal, in Subject) (Outcome, error) {
	if host := s.elsewhere(ctx, p, in.ID); host != "" {
		return forward[Outcome](ctx, s, host, "wait", in)
	}
	which, err := s.findEither(ctx, p, in.ID)
	if err != nil {
		return Outcome{}, err
	}
	if which.Agent == p.agent && which.Ending == nil {
		return Outcome{}, Errorf(Conflict, "an agent that waited for itself would wait for ever")
	}
	t, err := s.Agents.WaitAs(ctx, p.agent, which.Agent, which.ID)
	if err != nil {
		return Outcome{}, s.refusal(err)
	}
	return Outcome{t.Agent, t.ID, *t.Ending, t.Text, t.Usage, t.Cost, t.Duration().Milliseconds(), t.Detail, t.Advice, t.ResumedAs, t.ResumesAt}, nil
}

// An Explanation is a call, or else a turn with its agent.
type Explanation struct {
	Call  *ledger.Call       `json:"call,omitzero"`
	Turn  *supervisor.Result `json:"turn,omitzero"`
	Agent *supervisor.Agent  `json:"agent,omitzero"`
}

// Why finds the call, the turn or the agent that an id names. An agent is
// explained by its last turn to end, or else by its first.
func (s *Service) Why(ctx context.Context, p Principal, in Ref) (Explanation, error) {
	var found []Explanation
	var missing error
	for _, kind := range []struct {
		prefix  string
		explain func(context.Context, Principal, Ref) (Explanation, error)
	}{{"call_", s.whyCall}, {supervisor.TurnPrefix, s.whyTurn}, {supervisor.AgentPrefix, s.whyAgent}} {
		e, err := kind.explain(ctx, p, in)
		switch {
		case err == nil:
			found = append(found, e)
		case AsError(err).Kind != NotFound:
			return e, err
		case strings.HasPrefix(strings.TrimSpace(in.ID), kind.prefix):
			missing = err
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Explanation{}, Errorf(Conflict, "more than one id begins with %.40q", in.ID)
	case missing != nil:
		return Explanation{}, missing
	}
	return Explanation{}, Errorf(NotFound, "that is not the id of a call, a turn or an agent; `finis calls` and `finis ls` list them")
}

func (s *Service) whyCall(ctx context.Context, p Principal, in Ref) (Explanation, error) {
	call, err := s.GetCall(ctx, p, in)
	return Explanation{Call: call}, err
}

func (s *Service) whyTurn(ctx context.Context, p Principal, in Ref) (Explanation, error) {
	t, err := s.findTurn(ctx, p, in.ID)
	if err != nil {
		return Explanation{}, err
	}
	a, err := s.InspectAgent(ctx, p, Ref{t.Agent})
	return Explanation{Turn: &t, Agent: &a.Agent}, err
}

func (s *Service) whyAgent(ctx context.Context, p Principal, in Ref) (Explanation, error) {
	a, err := s.InspectAgent(ctx, p, in)
	if err != nil {
		return Explanation{}, err
	}
	if len(a.Turns) == 0 {
		return Explanation{}, Errorf(Conflict, "%s has had no turn", a.ID)
	}
	last := slices.MaxFunc(a.Turns, func(x, y supervisor.Turn) int { return x.EndedAt.Compare(y.EndedAt) })
	t, err := s.findTurn(ctx, p, last.ID)
	return Explanation{Turn: &t, Agent: &a.Agent}, err
}

// A LogQuery chooses entries of a transcript.
type LogQuery struct {
	Subject
	From   int64 `json:"from,omitzero" jsonschema:"An entry's offset, or its next."`
	Tail   int   `json:"tail,omitzero" jsonschema:"Begin so many entries before the end."`
	Follow bool  `json:"follow,omitzero" jsonschema:"Wait for more. A turn's entries stop at its end."`
}

// Logs reads the transcript of an agent, or one turn's part of it.
func (s *Service) Logs(ctx context.Context, p Principal, in LogQuery) (iter.Seq2[transcript.Entry, error], error) {
	t, err := s.findEither(ctx, p, in.ID)
	if err != nil {
		return nil, err
	}
	// A turn's last entry is written just after its ending, unless finis dies between the two.
	span := supervisor.Span{From: max(in.From, t.Offset), Tail: in.Tail, Follow: in.Follow && t.Ending == nil}
	entries, err := s.transcript(ctx, p, t.Agent, span)
	if err != nil || t.ID == "" {
		return entries, s.refusal(err)
	}
	return func(yield func(transcript.Entry, error) bool) {
		for e, err := range entries {
			if (err != nil || e.Turn == t.ID) && (!yield(e, err) || e.Kind == transcript.Ended) {
				return
			}
		}
	}, nil
}

// Events gives each change to an agent from now on, until ctx ends or the
// daemon stops, or the reader falls too far behind. It has subscribed when it returns.
func (s *Service) Events(ctx context.Context, p Principal, _ None) (iter.Seq2[supervisor.Event, error], error) {
	if err := p.mustBeKnown(); err != nil {
		return nil, err
	}
	events := s.Agents.Subscribe(ctx)
	return func(yield func(supervisor.Event, error) bool) {
		seen := map[string]bool{} // an agent that was deleted cannot be looked up
		for e := range events {
			if !p.owner && !seen[e.Agent] {
				if !s.sees(ctx, p, e.Agent) {
					continue
				}
				seen[e.Agent] = true
			}
			if !yield(e, nil) {
				return
			}
		}
	}, nil
}
