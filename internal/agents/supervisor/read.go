package supervisor

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/money"
)

// Inspect returns an agent with its turns.
func (s *Supervisor) Inspect(ctx context.Context, id string) (Inspection, error) {
	s.catchUp(ctx, id)
	rec, err := s.store.agent(ctx, id)
	if err != nil {
		return Inspection{}, err
	}
	turns, err := s.store.history(ctx, id)
	if err != nil {
		return Inspection{}, err
	}
	review, err := s.reviewOf(ctx, rec)
	if err != nil {
		return Inspection{}, err
	}
	in := Inspection{Agent: review.complete(s.agentView(rec)), Requests: s.requests(rec)}
	s.addWords(&in.Agent, rec)
	for _, t := range turns {
		view := s.turnView(rec, t)
		view.Step = in.stepByName(view.Step)
		in.Turns = append(in.Turns, view)
	}
	in.Budget, err = s.budget(ctx, rec)
	return in, err
}

// catchUp lets an agent's actor finish the message in hand. Whoever has just read
// of a request in the transcript then finds it in the database too.
func (s *Supervisor) catchUp(ctx context.Context, id string) {
	s.mu.Lock()
	_, active := s.actors[id]
	s.mu.Unlock()
	if active {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		s.ask(ctx, id, noCommand{})
	}
}

type noCommand struct{}

func (noCommand) run(*actor) outcome { return outcome{} }

// budget returns an agent's budget, which is its key's until that is revoked.
func (s *Supervisor) budget(ctx context.Context, rec *agentRecord) (*money.USD, error) {
	if !rec.Gateway {
		return nil, nil
	}
	key, err := s.cfg.Keys.Get(ctx, rec.ID)
	if errors.Is(err, keys.ErrNotFound) {
		return rec.Budget, nil
	}
	if err != nil {
		return nil, err
	}
	return key.Budget, nil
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
	rec, err := s.store.agent(ctx, t.Agent)
	if err != nil {
		return Result{}, err
	}
	return s.result(rec, t), nil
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

// Resolve returns the agent that is called prefix, or else the one whose id begins with it, with or without
// [AgentPrefix]. If under is set, it sees only that agent and its descendants.
func (s *Supervisor) Resolve(ctx context.Context, under, prefix string) (string, error) {
	if id, err := s.byName(ctx, under, prefix); id != "" || err != nil {
		return id, err
	}
	return s.resolve(ctx, `SELECT id FROM agents WHERE id`, AgentPrefix, under, prefix)
}

// ResolveTurn is [Supervisor.Resolve] for a turn.
func (s *Supervisor) ResolveTurn(ctx context.Context, under, prefix string) (string, error) {
	const selectByID = `SELECT turns.id FROM turns JOIN agents ON agents.id = turns.agent WHERE turns.id`
	return s.resolve(ctx, selectByID, TurnPrefix, under, prefix)
}

func (s *Supervisor) resolve(ctx context.Context, selectByID, kind, under, prefix string) (string, error) {
	noun := strings.TrimSuffix(kind, "_")
	rest := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(prefix)), kind)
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
