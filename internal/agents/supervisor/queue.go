package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/money"
)

// The queue has three stretches, any of which may be empty: the turns that go
// first, the prompts in the order in which they came, and one turn that waits for children.

// Send queues a prompt, and returns its turn once that is committed. If the agent
// has asked a question, the prompt answers it instead, and the running turn is returned.
func (s *Supervisor) Send(ctx context.Context, id string, p Prompt) (Turn, error) {
	if err := p.check(); err != nil {
		return Turn{}, err
	}
	// The caller must learn whether the prompt was taken.
	ctx = context.WithoutCancel(ctx)
	if p.Now {
		if t, err := s.sendNow(ctx, id, p); !errors.Is(err, agent.ErrTurnOver) {
			return t, err
		}
	}
	out := s.ask(ctx, id, send{p})
	return out.turn, out.err
}

func (p Prompt) check() error {
	if strings.TrimSpace(p.Text) == "" {
		return fmt.Errorf("%w: the prompt is empty", ErrInvalid)
	}
	if len(p.Text) > MaxPrompt {
		return fmt.Errorf("%w: the prompt is over the limit of %d MiB", ErrInvalid, MaxPrompt>>20)
	}
	if p.Now && (p.Replace || len(p.Images) > 0) {
		return fmt.Errorf("%w: a prompt that joins a turn cannot replace it, or have images", ErrInvalid)
	}
	return checkImages(p.Images)
}

type send struct{ Prompt }

func (c send) run(a *actor) outcome {
	if i := a.openQuestion(); i >= 0 && !c.Replace && !c.Scheduled && c.By != a.id && len(c.Images) == 0 {
		return a.answerQuestion(i, c.Text, c.By)
	}
	if err := a.room(); err != nil {
		return outcome{err: err}
	}
	if limit := a.s.cfg.Limits.NoticeTurns; c.By == a.id && a.rec.NoticeTurns >= limit {
		return refuse("%s has had %d turns that no person asked for (%s)", a.rec.called(), limit, turn.NoticeLimit)
	}
	images, err := a.keepImages(c.Images)
	if err != nil {
		return outcome{err: err}
	}
	t, err := a.draft(transcript.Prompt, c.Text, c.By, images...)
	if err != nil {
		return outcome{err: err}
	}
	t.Scheduled = c.Scheduled
	// A person who sends to an agent that is stuck on a turn is dealing with that turn.
	t.First = c.Replace || !c.Scheduled && a.current == nil && a.rec.QueueHeld && a.upNext() == nil
	var also func(*sqldb.Tx) error
	if c.With != nil {
		also = func(tx *sqldb.Tx) error { return c.With(tx, a.s.turnView(&a.rec, t)) }
	}
	replaced := stopped(end.Replace, c.By)
	err = a.transact(func(s *state) {
		if c.Replace {
			s.cancel(s.waitingForTime(a.now), replaced, a.now)
		}
		s.enqueue(t)
		s.prompted(c.By)
	}, also)
	if err != nil {
		return outcome{err: err}
	}
	a.s.shells.offer(a.id, c.Env, a.s.loginVariables(a.rec.Kind))
	if c.Replace {
		a.halt(replaced)
	}
	return outcome{turn: a.s.turnView(&a.rec, t)}
}

// room refuses a prompt that the agent cannot take.
func (a *actor) room() error {
	switch {
	case a.s.closing():
		return ErrClosed
	case a.rec.Archived:
		return refuse("%s is archived", a.rec.called()).err
	case len(a.queue) >= MaxQueued:
		return refuse("%s has %d prompts queued already", a.rec.called(), MaxQueued).err
	case a.log.Size() >= transcript.MaxBytes:
		return refuse("the transcript of %s is full, at %d GiB; start a new agent",
			a.rec.called(), transcript.MaxBytes>>30).err
	}
	return nil
}

// draft writes a turn's first entry to the transcript, and returns the turn, which is not yet queued.
func (a *actor) draft(kind transcript.Kind, text, by string, images ...string) (*turnRecord, error) {
	t := &turnRecord{ID: newID(TurnPrefix), Agent: a.id, Phase: turn.Queued, By: by, QueuedAt: a.now.UTC()}
	t.Images = images
	if a.rec.Gateway {
		t.Cost = new(money.USD)
	}
	return t, a.writePrompt(t, kind, text)
}

func (a *actor) writePrompt(t *turnRecord, kind transcript.Kind, text string) error {
	offset, err := a.log.Append(transcript.Entry{Turn: t.ID, Kind: kind, Name: t.By, Text: text, Images: len(t.Images)})
	if err == nil {
		err = a.log.Sync()
	}
	if err != nil {
		return fmt.Errorf("finis cannot keep the prompt: %w", err)
	}
	t.Offset = offset
	return nil
}

// enqueue puts turns, which are all alike in this, in their stretch of the queue.
func (s *state) enqueue(turns ...*turnRecord) {
	at := len(s.queue)
	switch {
	case turns[0].First:
		at = 0
	case s.childrensTurn() != nil:
		at--
	}
	s.queue = slices.Concat(s.queue[:at], turns, s.queue[at:])
	for _, t := range s.queue[at:] {
		s.rec.Places++
		t.Place = s.rec.Places
	}
}

// prompted notes that somebody has sent a prompt, or resumed the agent.
func (s *state) prompted(by string) {
	s.rec.Held = false
	switch {
	case by == s.rec.ID:
		s.rec.NoticeTurns++
	case !strings.HasPrefix(by, AgentPrefix):
		s.rec.NoticeTurns = 0
	}
}

// upNext returns the turn that is to begin next, or nil if there is none or the queue is held.
func (s *state) upNext() *turnRecord {
	if len(s.queue) == 0 || s.rec.QueueHeld && !s.queue[0].First {
		return nil
	}
	return s.queue[0]
}

// childrensTurn returns the turn at the end of the queue that waits for children, or nil.
func (s *state) childrensTurn() *turnRecord {
	if n := len(s.queue); n > 0 && s.queue[n-1].ForChildren && !s.queue[n-1].First {
		return s.queue[n-1]
	}
	return nil
}

// prompts counts the queued turns, less the one that waits for children.
func (s *state) prompts() int {
	if s.childrensTurn() != nil {
		return len(s.queue) - 1
	}
	return len(s.queue)
}

// waitingForTime returns 1 if the agent is waiting to take a step later, and else 0.
func (s *state) waitingForTime(now time.Time) int {
	if next := s.upNext(); s.current == nil && next != nil && next.NotBefore.After(now) {
		return 1
	}
	return 0
}

// cancel takes the first n turns out of the queue, to end as e, and lets no automatic step follow the current one.
func (s *state) cancel(n int, e end.Ending, now time.Time) {
	for _, t := range s.queue[:n] {
		t.State, _ = t.State.Apply(now, turn.Abandoned{Ending: e})
		t.Phase = turn.Settling
		s.cancelled = append(s.cancelled, t)
	}
	s.queue = s.queue[n:]
	s.rec.QueueHeld = s.rec.QueueHeld && s.prompts() > 0
	if s.current != nil {
		s.current.Final = true
	}
}

// cancelAll ends the current turn and the queued ones. Only a new prompt undoes that; a child's ending does not.
func (a *actor) cancelAll(e end.Ending) {
	a.cancel(len(a.queue), e, a.now)
	a.rec.Held = true
	a.dirty = true
	a.halt(e)
}

// holdQueue keeps the queued prompts back after t, if that did not finish: they
// were written on the understanding that it would. It lets them go if t finished.
func (a *actor) holdQueue(t *turnRecord) {
	switch group := t.State.Verdict.Ending.Group; {
	case t.Compact, group == end.Stopped: // a compaction is only half of a step
		a.rec.QueueHeld = a.rec.QueueHeld && a.prompts() > 0
	case group == end.Finished:
		a.rec.QueueHeld = false
	default:
		a.rec.QueueHeld = a.prompts() > 0
	}
}

// explainHold tells whoever follows a queued turn that it will not begin by itself.
func (a *actor) explainHold() {
	if a.upNext() != nil {
		return
	}
	for _, t := range a.queue[:a.prompts()] {
		name := a.s.namedView(&a.rec).Handle()
		a.note(transcript.Entry{Turn: t.ID, Kind: transcript.Waiting, Text: "Held, since the turn before it did not " +
			"finish. `finis resume " + name + "` or `finis send " + name + "` goes first, and `finis stop` drops it."})
	}
}
