package supervisor

import (
	"cmp"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/ledger"
)

// settleWait is how long an ending waits for the cost of a main call that the
// agent has just dropped. One that takes longer is added afterwards.
const settleWait = 2 * time.Second

// A liveTurn is the turn that has left the queue.
type liveTurn struct {
	*turnRecord
	process  *process // that was started for it or given its prompt
	calls    map[ledger.ID]openCall
	settleBy time.Time
	speaking bool // the last thing that the agent did was to write text
}

func (t *liveTurn) deadline() time.Time {
	if t == nil {
		return time.Time{}
	}
	return cmp.Or(t.settleBy, t.State.Wake())
}

// running reports whether t has no verdict yet.
func (t *liveTurn) running() bool { return t != nil && t.State.Verdict == nil }

// step gives the running turn a fact, and does what that calls for.
func (a *actor) step(in turn.Input) {
	t := a.current
	if t == nil {
		return
	}
	var action turn.Action
	switch t.State, action = t.State.Step(time.Now(), in); action {
	case turn.Halt:
		a.rec.Asks = nil
		a.save() // a stop must work even if this fails
		if t.Sent {
			a.interrupt()
		} else {
			a.step(turn.Abandoned{Ending: t.State.Intent.Ending})
			a.release()
		}
	case turn.End:
		a.rec.Asks, t.settleBy = nil, time.Now()
		if t.calling() {
			t.settleBy = t.settleBy.Add(settleWait)
			a.save()
		}
	}
}

// halt ends the running turn, if there is one, for a reason of finis's own.
func (a *actor) halt(reason end.Reason, by string) {
	a.step(turn.Asked{Ending: stopped(reason, by)})
}

func stopped(reason end.Reason, by string) end.Ending {
	return end.Ending{Reason: reason, Source: end.FromFinis, By: by}
}

// fail ends the running turn on finis's own word, with a sentence on what to do.
func (a *actor) fail(e end.Ending, advice string) {
	if t := a.current; t.running() {
		a.note(transcript.Entry{Turn: t.ID, Kind: transcript.Advice, Text: advice})
		a.step(turn.Abandoned{Ending: e})
	}
}

// abandon ends a turn that no process is working on.
func (a *actor) abandon(t *turnRecord, e end.Ending) {
	t.State, _ = t.State.Step(time.Now(), turn.Abandoned{Ending: e})
	a.ending = append(a.ending, t)
}

// cancel ends the running turn, and the first n in the queue.
func (a *actor) cancel(n int, reason end.Reason, by string) {
	dropped := a.queue[:n]
	a.queue = a.queue[n:]
	for _, t := range dropped {
		a.abandon(t, stopped(reason, by))
	}
	for _, t := range a.ending {
		t.Final = true
	}
	if a.current != nil {
		a.current.Final = true
	}
	// Only a new prompt undoes a stop; a child's ending does not.
	if a.rec.Held = reason != end.Replace; n > 0 || !a.current.running() || a.current.State.Intent != nil {
		a.save(dropped...)
	}
	a.halt(reason, by)
}

// settle commits the endings that are ready, in the order of their turns.
func (a *actor) settle(now time.Time) {
	if t := a.current; t != nil {
		if t.running() || t.calling() && now.Before(t.settleBy) {
			return
		}
		a.current, a.ending = nil, slices.Insert(a.ending, 0, t.turnRecord)
		if t.Sent && len(t.Tells) > 0 { // it ended before told could run
			t.Notices, t.Tells = t.Tells, nil
		}
		a.unseat()
		a.rest(now, t.State.Verdict.Ending)
	}
	if !now.Before(a.retryAt) || a.s.closing() {
		a.commitEndings(now)
	}
}

// commitEndings is the one place where turns end.
func (a *actor) commitEndings(now time.Time) {
	ended := a.ending
	if len(ended) == 0 {
		return
	}
	changed := ended
	for _, t := range ended {
		if v := t.State.Verdict; t.Ending == nil {
			t.Ending, t.Rule, t.Evidence, t.EndedAt = &v.Ending, v.Rule, v.Evidence, now.UTC()
			t.EndAt = a.log.Size()
			if a.rec.Gateway && t.Calls == 0 && t.Ending.Finished() {
				t.Cost = nil // its answer came from somewhere, and may not have been free
			}
			a.followUp(t, now)
			// A parent that cannot be started would be tried for ever.
			a.rec.Held = a.rec.Held || len(t.Tells) > 0 && t.Ending.Group == end.Failed
		}
		if t.ResumedAs != "" {
			changed = slices.Concat(ended, a.queue)
		}
		a.rec.Turn, a.rec.Ending = t.ID, t.Ending
	}
	a.ending = nil
	err := a.commit(func(tx *sqldb.Tx) error {
		for _, t := range ended {
			dropNotices(tx, t.Agent, t.Notices)
			first, err := endTurn(tx, t)
			if first && err == nil {
				err = a.announce(tx, t, nil)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, changed...)
	if err != nil {
		a.ending = ended
		return
	}
	a.announced()
	for _, t := range ended {
		a.note(transcript.Entry{Turn: t.ID, Kind: transcript.Ended, Ending: t.Ending})
		if hear := a.s.cfg.TurnEnded; hear != nil {
			hear(a.rec.Agent, t.Turn)
		}
		a.publish(TurnEnded, t.ID, t.Ending)
	}
}

// open returns a turn whose ending is not committed yet, or nil.
func (a *actor) open(id string) *turnRecord {
	if a.current != nil && a.current.ID == id {
		return a.current.turnRecord
	}
	for _, list := range [][]*turnRecord{a.ending, a.queue} {
		if i := slices.IndexFunc(list, func(t *turnRecord) bool { return t.ID == id }); i >= 0 {
			return list[i]
		}
	}
	return nil
}

// between reports whether the last turn has ended and the next not begun.
func (a *actor) between() bool { return a.current == nil && len(a.ending) == 0 }
