package supervisor

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/sqldb"
)

// Inspect returns an agent with its turns.
func (s *Supervisor) Inspect(ctx context.Context, id string) (Inspection, error) {
	rec, err := s.store.agent(ctx, id)
	if err != nil {
		return Inspection{}, err
	}
	turns, err := s.store.history(ctx, id)
	in := Inspection{Agent: rec.Agent}
	for _, t := range turns {
		in.Turns = append(in.Turns, t.Turn)
	}
	for _, k := range rec.Asks {
		e, _ := s.logs.At(id, k.Offset) // another host's words are out of reach
		in.Requests = append(in.Requests, Request{ID: k.ID, Tool: e.Name, Detail: e.Text})
	}
	return in, err
}

// HostOf returns the daemon that runs an agent.
func (s *Supervisor) HostOf(ctx context.Context, id string) (string, error) {
	hosts, err := s.store.strings(ctx, `SELECT host FROM agents WHERE id = ?`, id)
	return only(hosts, err, "agent", id)
}

// Turn returns a turn as it is now, with its words if it has ended on this host.
func (s *Supervisor) Turn(ctx context.Context, id string) (Result, error) {
	t, err := s.store.turn(ctx, id)
	if err != nil {
		return Result{}, err
	}
	return s.result(t), nil
}

func (s *Supervisor) result(t *turnRecord) Result {
	r := Result{Turn: t.Turn}
	if t.Ending == nil || t.StartedAt.IsZero() {
		return r
	}
	var text strings.Builder
	for e, err := range s.logs.Read(t.Agent, t.TextAt) {
		if err != nil || e.Offset >= t.EndAt { // the ending holds without its transcript
			break
		}
		switch e.Kind {
		case transcript.Text:
			text.WriteString(e.Text)
		case transcript.Detail:
			r.Detail = e.Text
		case transcript.Advice:
			r.Advice = e.Text
		}
	}
	r.Text = text.String()
	return r
}

// Wait returns one of an agent's turns once it has ended. With no turn given it
// waits for the last in the queue, or returns the last that ended.
func (s *Supervisor) Wait(ctx context.Context, id, turn string) (Result, error) {
	t, err := s.store.awaitable(ctx, id, turn)
	if err == nil && t.Ending == nil {
		err = s.command(ctx, id, func(a *actor) (<-chan error, error) {
			return a.await(func() bool { return a.open(t.ID) == nil }, nil), nil
		})
	}
	if err != nil {
		return Result{}, err
	}
	return s.Turn(ctx, t.ID)
}

// A Span selects entries of a transcript.
type Span struct {
	// From is an offset. If Tail is positive, the last so many are read instead.
	From int64
	Tail int
	// Follow waits for more until the context ends or the Supervisor is closed.
	Follow bool
}

// Logs reads an agent's transcript.
func (s *Supervisor) Logs(ctx context.Context, id string, span Span) (iter.Seq2[transcript.Entry, error], error) {
	rec, err := s.store.agent(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case rec.Host != s.cfg.Host:
		return nil, fmt.Errorf("%w, %s", ErrElsewhere, rec.Host)
	case span.From < 0:
		return nil, fmt.Errorf("%w: the offset is negative", ErrInvalid)
	case span.Tail > 0:
		span.From, err = s.logs.Tail(id, span.Tail)
	}
	if span.Follow {
		return func(yield func(transcript.Entry, error) bool) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(s.life, cancel)()
			s.logs.Follow(ctx, id, span.From)(yield)
		}, err
	}
	return s.logs.Read(id, span.From), err
}

// Authenticate returns the agent whose process was given token, or
// [ErrNotFound]. Give that agent as under, to keep the caller in its own tree.
func (s *Supervisor) Authenticate(ctx context.Context, token string) (string, error) {
	ids, err := s.store.strings(ctx, `SELECT id FROM agents WHERE token_hash = ?`, hash(token))
	return only(ids, err, "agent", "with this token")
}

// Resolve returns the one agent whose id begins with prefix, with or without
// [AgentPrefix]. If under is set, it sees only that agent and its descendants.
func (s *Supervisor) Resolve(ctx context.Context, under, prefix string) (string, error) {
	return s.resolve(ctx, `SELECT id FROM agents WHERE id`, AgentPrefix, under, prefix)
}

// ResolveTurn is [Supervisor.Resolve] for a turn.
func (s *Supervisor) ResolveTurn(ctx context.Context, under, prefix string) (string, error) {
	return s.resolve(ctx, `SELECT turns.id FROM turns JOIN agents ON agents.id = turns.agent WHERE turns.id`, TurnPrefix, under, prefix)
}

func (s *Supervisor) resolve(ctx context.Context, selectByID, kind, under, prefix string) (string, error) {
	noun, rest := strings.TrimSuffix(kind, "_"), strings.TrimPrefix(strings.ToLower(strings.TrimSpace(prefix)), kind)
	if strings.TrimSpace(prefix) == "" {
		return "", fmt.Errorf("%w: no %s was named", ErrInvalid, noun)
	}
	match, value := ` LIKE ? ESCAPE '!'`, literal(kind+rest)+"%"
	if len(rest) == idLength { // the index serves this
		match, value = ` = ?`, sqldb.Text(kind+rest)
	}
	ids, err := s.store.strings(ctx, selectByID+match+` AND lineage LIKE ? ESCAPE '!' LIMIT 2`, value, tree(under))
	return only(ids, err, noun, prefix)
}
