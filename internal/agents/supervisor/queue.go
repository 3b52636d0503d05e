package supervisor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/money"
)

// room refuses a prompt that the agent cannot take.
func (a *actor) room() error {
	switch {
	case a.s.closing():
		return ErrClosed
	case a.rec.Archived:
		return fmt.Errorf("%w: %s is archived", ErrRefused, a.rec.ID)
	case len(a.queue) >= MaxQueued:
		return fmt.Errorf("%w: %s has %d prompts queued already", ErrRefused, a.rec.ID, MaxQueued)
	}
	return nil
}

// draft writes a prompt to the transcript, and returns its turn.
func (a *actor) draft(p Prompt, compact bool) (*turnRecord, error) {
	t := &turnRecord{Turn: Turn{ID: newID(TurnPrefix), Agent: a.rec.ID, By: p.By, Compact: compact, QueuedAt: time.Now().UTC()}}
	t.with = p.With
	a.rec.Places++
	if t.Place = a.rec.Places; a.rec.Gateway {
		t.Cost = new(money.USD)
	}
	var err error
	if t.Offset, err = a.log.Append(transcript.Entry{Turn: t.ID, Kind: transcript.Prompt, Name: p.By, Text: p.Text}); err != nil {
		return nil, err
	}
	return t, a.log.Sync()
}

func (p Prompt) check() error {
	if strings.TrimSpace(p.Text) == "" {
		return fmt.Errorf("%w: the prompt is empty", ErrInvalid)
	}
	if len(p.Text) > MaxPrompt {
		return fmt.Errorf("%w: the prompt is over the limit of %d MiB", ErrInvalid, MaxPrompt>>20)
	}
	return nil
}

// enqueue commits drafts to the queue, at index i.
func (a *actor) enqueue(i int, drafts ...*turnRecord) error {
	before, held := a.queue, a.rec.Held
	a.insert(i, drafts)
	a.rec.Held = false
	err := a.commit(drafts[0].alongside, a.queue[i:]...)
	if err != nil {
		a.queue, a.rec.Held = before, held
	}
	return err
}

func (t *turnRecord) alongside(tx *sqldb.Tx) error {
	if t.with == nil {
		return nil
	}
	return t.with(tx, t.Turn)
}

// insert puts drafts in the queue at index i, and gives places to those behind.
func (a *actor) insert(i int, drafts []*turnRecord) {
	behind := a.queue[i:]
	a.queue = slices.Concat(a.queue[:i], drafts, behind)
	for _, t := range behind {
		a.rec.Places++
		t.Place = a.rec.Places
	}
}

// wanted reports whether the agent, which is between turns, should begin one.
func (a *actor) wanted(now time.Time) bool {
	switch {
	case len(a.ending) > 0 || a.process.leaving() || now.Before(a.retryAt) || a.s.held || a.s.closing():
		return false
	case len(a.queue) > 0:
		return !now.Before(a.queue[0].NotBefore)
	}
	return a.listening() && !now.Before(a.noticesDue())
}

// next takes a turn from the queue, or else makes one of the notices, if any.
func (a *actor) next(now time.Time) (t *turnRecord) {
	if len(a.queue) > 0 {
		t, a.queue = a.queue[0], a.queue[1:]
		return t
	}
	t, err := a.draftNotices()
	if err != nil {
		a.retryAt = now.Add(time.Second)
		a.s.cfg.Log.Error("cannot tell an agent of its children yet", "agent", a.rec.ID, "error", err)
		return nil
	}
	a.notified = t != nil // there may be more
	return t
}

// begin starts the next turn, if the agent is free and has a seat.
func (a *actor) begin(now time.Time) {
	if a.current != nil {
		return
	}
	var t *turnRecord
	if a.wanted(now) {
		if !a.seated() {
			return
		}
		t = a.next(now)
	}
	if t == nil {
		a.unseat()
		return
	}
	a.current, a.rec.Turn = &liveTurn{turnRecord: t, calls: map[ledger.ID]openCall{}}, t.ID
	t.StartedAt, t.State.MaxSteps = now.UTC(), a.rec.MaxTurns
	if a.rec.TimeoutMS > 0 {
		t.State.Deadline = now.Add(time.Duration(a.rec.TimeoutMS) * time.Millisecond)
	}
	t.TextAt = a.note(transcript.Entry{Turn: t.ID, Kind: transcript.Began})
	if a.process == nil {
		a.start()
	} else {
		a.prompt()
	}
}
