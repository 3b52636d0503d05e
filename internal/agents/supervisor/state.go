package supervisor

import (
	"context"
	"slices"
	"time"

	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/sqldb"
)

const (
	// commitTimeout keeps a database that hangs from holding up a stop for long.
	commitTimeout = 5 * time.Second
	// retryPause is how long an actor waits after the database or the disk has failed.
	retryPause = time.Second
)

// A state is all that an actor commits. It changes in one of two ways:
//
//   - A fact, such as the agent's report, is true whether or not it can be stored.
//     It changes the state in place and sets dirty, and [actor.flush] keeps trying.
//   - A decision, such as to take a prompt or to send one, holds only once it is
//     stored. [actor.transact] makes it on a copy, which is dropped if the commit fails.
//
// So nothing is ever undone. A copy shares the slices and maps inside the
// records: replace those, and never change them in place.
type state struct {
	rec     agentRecord
	current *turnRecord
	queue   []*turnRecord
	// cancelled have left the queue without running, and end after the current turn.
	cancelled []*turnRecord

	// The rest is emptied by each commit.
	ended     []*turnRecord // whose endings nobody has heard
	amended   []*turnRecord // ended earlier, and read back to be changed
	told      []string      // the notices to drop
	slowSince []time.Time   // of the tool calls to report as slow
}

// storage is what an actor knows of its rows in the database.
type storage struct {
	dirty   bool
	retryAt time.Time // after a failure
	// rows has each open turn as it was last stored, or unknownRow after a commit
	// that reported a failure, and may yet have happened.
	rows map[string]string
}

const unknownRow = ""

func (s *state) clone() *state {
	next := *s
	if s.current != nil {
		next.current = new(*s.current)
	}
	for _, list := range []*[]*turnRecord{&next.queue, &next.cancelled, &next.ended, &next.amended} {
		*list = slices.Clone(*list)
		for i, t := range *list {
			(*list)[i] = new(*t)
		}
	}
	return &next
}

// open returns the turns that have not ended.
func (s *state) open() []*turnRecord {
	if s.current == nil {
		return slices.Concat(s.cancelled, s.queue)
	}
	return slices.Concat([]*turnRecord{s.current}, s.cancelled, s.queue)
}

// find returns a turn whose ending is not committed yet, or nil.
func (s *state) find(id string) *turnRecord { return byID(slices.Concat(s.open(), s.ended), id) }

func byID(turns []*turnRecord, id string) *turnRecord {
	if i := slices.IndexFunc(turns, func(t *turnRecord) bool { return t.ID == id }); i >= 0 {
		return turns[i]
	}
	return nil
}

// amend returns the record in s of a turn that was read from the database, so that it can be changed.
func (s *state) amend(stored *turnRecord) *turnRecord {
	if t := byID(slices.Concat(s.open(), s.ended, s.amended), stored.ID); t != nil {
		return t
	}
	s.amended = append(s.amended, stored)
	return stored
}

// activity says what the agent is doing.
func (s *state) activity(now time.Time) State {
	switch {
	case len(s.rec.Asks) > 0:
		return NeedsInput
	case s.current != nil && s.current.Sent:
		return Running
	case s.current != nil:
		return Starting
	}
	next := s.upNext()
	switch {
	case next == nil:
		return Idle
	case next.NotBefore.After(now), s.rec.TerminalLock != "":
		return Waiting
	case !next.ForChildren:
		return Starting
	case next.First || s.rec.Ending.Finished():
		return Waiting
	}
	return Idle // children are at work, but what counts is that its own turn did not finish
}

// summary returns the agent's row, with the fields that sum up its queue.
func (s *state) summary(now time.Time) agentRecord {
	row := s.rec
	row.State = s.activity(now)
	row.Queued = s.prompts()
	row.Until, row.ForChildren = time.Time{}, false
	if row.State == Waiting && s.queue[0].NotBefore.After(now) {
		row.Until = s.queue[0].NotBefore
	} else if row.State == Waiting && s.rec.TerminalLock == "" {
		row.ForChildren = true
	}
	return row
}

// settled reports whether the last turn has ended, the next has not begun, and all is stored.
func (a *actor) settled() bool { return a.current == nil && !a.dirty }

// backOff notes a failure of the database or the disk, after which the actor lets a moment pass.
func (a *actor) backOff(what string, err error) {
	a.retryAt = a.now.Add(retryPause)
	a.s.cfg.Log.Error(what, "agent", a.id, "error", err)
}

func (a *actor) backingOff() bool { return a.now.Before(a.retryAt) }

// flush commits the facts that are not stored yet.
func (a *actor) flush() {
	if a.activity(a.now) != a.rec.State {
		a.dirty = true
	}
	if !a.backingOff() || a.s.closing() {
		_ = a.save() // it is logged, and tried again
	}
}

func (a *actor) save() error {
	if !a.dirty {
		return nil
	}
	return a.commit(&a.state, nil)
}

// transact commits the state as change leaves it, with the rows that also adds,
// if that is not nil. If it fails, the state is as it was.
func (a *actor) transact(change func(*state), also func(*sqldb.Tx) error) error {
	next := a.clone()
	change(next)
	return a.commit(next, also)
}

// A write is one commit's rows.
type write struct {
	agent   agentRecord
	turns   []*turnRecord // those that differ from their rows
	records map[string]string
	// refused are the turns that a failed commit may have stored, though their senders were told otherwise.
	refused []string
}

func (a *actor) planWrite(next *state) (write, error) {
	w := write{agent: next.summary(a.now), records: map[string]string{}}
	for _, t := range slices.Concat(next.amended, next.ended, next.open()) {
		record, err := encode(t)
		if err != nil {
			return w, err
		}
		w.records[t.ID] = string(record)
		if a.rows[t.ID] != w.records[t.ID] {
			w.turns = append(w.turns, t)
		}
	}
	for id := range a.rows {
		if _, kept := w.records[id]; !kept {
			w.refused = append(w.refused, id)
		}
	}
	if w.agent.State != a.rec.State || len(w.turns) > 0 { // to give up an idle process is no news
		w.agent.UpdatedAt = a.now.UTC()
	}
	return w, nil
}

// commit is the one place where an actor writes to the database. It stores next,
// all or nothing, and only then makes it the actor's state and tells others.
func (a *actor) commit(next *state, also func(*sqldb.Tx) error) error {
	w, err := a.planWrite(next)
	if err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
		defer cancel()
		err = a.s.store.write(ctx, func(tx *sqldb.Tx) error {
			if err := a.writeRows(tx, next, &w); err != nil || also == nil {
				return err
			}
			return also(tx)
		})
	}
	if err != nil {
		for _, t := range w.turns {
			a.rows[t.ID] = unknownRow
		}
		a.dirty = true
		a.backOff("cannot store an agent", err)
		return err
	}
	before := a.rec.State
	a.state = *next
	a.rec = w.agent
	a.storage = storage{rows: w.records}
	for _, t := range slices.Concat(a.amended, a.ended) {
		delete(a.rows, t.ID)
	}
	a.announceCommit(before)
	a.ended, a.amended = nil, nil
	a.told, a.slowSince = nil, nil
	return nil
}

func (a *actor) writeRows(tx *sqldb.Tx, next *state, w *write) error {
	for _, id := range w.refused {
		tx.Queue(`DELETE FROM turns WHERE id = ?`, id)
	}
	for _, t := range w.turns {
		putTurn(tx, t, []byte(w.records[t.ID]))
	}
	if err := putAgent(tx, &w.agent); err != nil {
		return err
	}
	dropNotices(tx, &w.agent, next.told)
	for _, t := range next.ended {
		first, err := endTurn(tx, t)
		if first && err == nil {
			err = a.writeEnding(tx, &w.agent, t)
		}
		if err != nil {
			return err
		}
	}
	for _, k := range w.agent.Asks {
		if err := a.writeAsk(tx, &w.agent, k); err != nil {
			return err
		}
	}
	return a.writeSlowTools(tx, &w.agent, next.slowSince)
}

// writeEnding adds all that others must hear of a turn's ending.
func (a *actor) writeEnding(tx *sqldb.Tx, rec *agentRecord, t *turnRecord) error {
	a.s.putOwnTurn(tx, rec, t)
	if outbox := a.s.cfg.Outbox; outbox != nil {
		if err := outbox(tx, a.s.agentView(rec), a.s.turnView(rec, t)); err != nil {
			return err
		}
	}
	if t.Compact && t.ending().Finished() { // that is no news, and would read as the task's end
		return nil
	}
	return putNotice(tx, rec, endingNotice(rec, t))
}

func (a *actor) writeAsk(tx *sqldb.Tx, rec *agentRecord, k ask) error {
	if k.announced {
		return nil
	}
	if asked := a.s.cfg.Asked; asked != nil {
		if err := asked(tx, a.s.agentView(rec), rec.Turn, k.ID); err != nil {
			return err
		}
	}
	return putNotice(tx, rec, notice{Kind: rec.Kind, Turn: childTurn{ID: rec.Turn, Agent: rec.ID}, Ask: &k})
}

func (a *actor) writeSlowTools(tx *sqldb.Tx, rec *agentRecord, since []time.Time) error {
	if a.s.cfg.ToolSlow == nil {
		return nil
	}
	for _, at := range since {
		if err := a.s.cfg.ToolSlow(tx, a.s.agentView(rec), rec.Turn, at); err != nil {
			return err
		}
	}
	return nil
}

// announceCommit wakes those for whom something was committed.
func (a *actor) announceCommit(before State) {
	if a.rec.State != before {
		a.publish(Event{Kind: StateChanged, Turn: a.rec.Turn})
	}
	news := len(a.ended)+len(a.slowSince) > 0
	for i, k := range a.rec.Asks {
		if !k.announced {
			news = true
			a.rec.Asks[i].announced = true
			a.publish(Event{Kind: PermissionAsked, Turn: a.rec.Turn})
		}
	}
	if news && a.s.cfg.Committed != nil {
		a.s.cfg.Committed()
	}
	if a.rec.Parent != "" && (news || (before == Idle) != (a.rec.State == Idle)) {
		a.emit(tellParent{a.rec.Parent})
	}
	for _, t := range a.ended {
		a.note(transcript.Entry{Turn: t.ID, Kind: transcript.Ended, Ending: t.ending()})
		if hear := a.s.cfg.TurnEnded; hear != nil {
			hear(a.s.agentView(&a.rec), a.s.turnView(&a.rec, t))
		}
		a.publish(Event{Kind: TurnEnded, Turn: t.ID, Ending: t.ending()})
	}
}

func (a *actor) publish(e Event) {
	e.Agent, e.State = a.id, a.rec.State
	a.s.publish(e)
}
