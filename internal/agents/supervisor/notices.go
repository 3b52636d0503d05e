package supervisor

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
)

// noticesAtOnce bounds the prompt of a parent that has much to be told.
const noticesAtOnce = 20

// A notice is a row of notices: a child's turn that has ended, or that waits
// for the answer to Ask.
type notice struct {
	Kind string      `json:"kind"`
	Turn *turnRecord `json:"turn"`
	Ask  *ask        `json:"ask,omitzero"`
}

func (n notice) subject() string {
	if n.Ask != nil {
		return n.Ask.ID
	}
	return n.Turn.ID
}

// announce adds to tx all that others must hear of a turn's ending, or of its
// request k if that is not nil. Call [actor.announced] after the commit.
func (a *actor) announce(tx *sqldb.Tx, t *turnRecord, k *ask) (err error) {
	switch cfg := &a.s.cfg; {
	case k == nil && cfg.Outbox != nil:
		err = cfg.Outbox(tx, a.rec.Agent, t.Turn)
	case k != nil && cfg.Asked != nil:
		err = cfg.Asked(tx, a.rec.Agent, t.ID, k.ID)
	}
	// A compaction that worked is no news, and would read as the task's end.
	if err != nil || a.rec.Parent == "" || k == nil && t.Compact && t.Ending.Finished() {
		return err
	}
	n := notice{a.rec.Kind, t, k}
	record, err := encode(n)
	tx.Queue(`INSERT INTO notices (subject, parent, record)
		SELECT ?, id, ? FROM agents WHERE id = ? AND archived = 0 ON CONFLICT (subject) DO NOTHING`, n.subject(), record, a.rec.Parent)
	return err
}

// announced wakes those for whom something was committed. Mail between actors
// only ever goes up the tree, so it cannot deadlock.
func (a *actor) announced() {
	if a.s.cfg.Committed != nil {
		a.s.cfg.Committed()
	}
	if a.rec.Parent != "" {
		a.s.post(a.rec.Parent, func(parent *actor) { parent.notified = true })
	}
}

// announceAsks commits the permission requests that nobody has been told of.
func (a *actor) announceAsks(now time.Time) {
	for i := range a.rec.Asks {
		k := &a.rec.Asks[i]
		if k.announced {
			continue
		}
		t := a.current.turnRecord
		if now.Before(a.retryAt) || a.commit(func(tx *sqldb.Tx) error { return a.announce(tx, t, k) }) != nil {
			return
		}
		k.announced = true
		a.announced()
		a.publish(PermissionAsked, t.ID, nil)
	}
}

// listening reports whether the agent may have notices, and may be woken by them.
func (a *actor) listening() bool {
	return a.notified && a.err == nil && !a.rec.Held && !a.rec.Archived && !stuck(a.rec.Ending)
}

// stuck reports whether no prompt can get through after e until somebody acts.
func stuck(e *end.Ending) bool {
	return e != nil && e.Next != end.Wait && slices.Contains([]end.Reason{end.Auth, end.Budget, end.UsageLimit, end.ContextWindow}, e.Reason)
}

// noticesDue is when a prompt can get through again after the last ending.
func (a *actor) noticesDue() time.Time {
	if e := a.rec.Ending; e != nil && e.Next == end.Wait {
		return e.ResetsAt
	}
	return time.Time{}
}

// draftNotices returns a turn that tells the agent of its children, or nil if
// there is nothing to tell. The notices stay until the agent has that prompt.
func (a *actor) draftNotices() (*turnRecord, error) {
	ctx := context.Background()
	waiting, err := a.s.store.notices(ctx, a.rec.ID, noticesAtOnce+len(a.watched))
	if err != nil {
		return nil, err
	}
	var news []notice
	var subjects, stale []string
	for _, n := range waiting {
		switch open, err := a.s.store.stands(ctx, n); {
		case err != nil:
			return nil, err
		case !open:
			stale = append(stale, n.subject())
		case a.watched[n.subject()] == 0 && len(news) < noticesAtOnce:
			news, subjects = append(news, n), append(subjects, n.subject())
		}
	}
	if len(stale) > 0 {
		if err := a.forgetNotices(stale...); err != nil {
			return nil, err
		}
		return a.draftNotices()
	}
	if len(news) == 0 {
		return nil, nil
	}
	text := a.s.word(news)
	if slices.ContainsFunc(subjects, func(s string) bool { return slices.Contains(a.rec.MaybeTold, s) }) {
		text = maybeRepeated + text
	}
	t, err := a.draft(Prompt{Text: text, By: ByFinis}, false)
	if err == nil {
		t.Tells = subjects
	}
	return t, err
}

// told drops the notices of a prompt that the agent has been handed. Had they
// gone before that, a crash could lose them. The ending makes good a failure.
func (a *actor) told(t *liveTurn) {
	if a.current == t {
		t.Notices, t.Tells = t.Tells, nil
		a.rec.MaybeTold = slices.DeleteFunc(a.rec.MaybeTold, func(s string) bool { return slices.Contains(t.Notices, s) })
		_ = a.commit(func(tx *sqldb.Tx) error { dropNotices(tx, t.Agent, t.Notices); return nil })
	}
}

func (a *actor) forgetNotices(subjects ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	return a.s.store.db.Write(ctx, func(tx *sqldb.Tx) error { dropNotices(tx, a.rec.ID, subjects); return nil })
}

// WaitAs is [Supervisor.Wait] for the agent caller, or for a person if that is
// empty. A parent is not told again of a turn that it has waited for. With no
// turn given it also waits out the steps that finis takes by itself.
func (s *Supervisor) WaitAs(ctx context.Context, caller, id, turn string) (Result, error) {
	for next := turn; ; {
		t, err := s.store.awaitable(ctx, id, next)
		if err != nil {
			return Result{}, err
		}
		last := func(r Result) bool { return turn != "" || r.ResumedAs == "" }
		r, err := s.watch(ctx, caller, t.Turn, last)
		if err != nil || last(r) {
			return r, err
		}
		next = r.ResumedAs
	}
}

// watch waits for t and keeps its notice back meanwhile. The notice is dropped
// if the result will be given to caller.
func (s *Supervisor) watch(ctx context.Context, caller string, t Turn, given func(Result) bool) (Result, error) {
	if caller == "" {
		return s.Wait(ctx, t.Agent, t.ID)
	}
	if err := s.do(caller, func(a *actor) error { a.watched[t.ID]++; return nil }); err != nil {
		return Result{}, err
	}
	r, err := s.Wait(ctx, t.Agent, t.ID)
	// A wait that a shutdown ends may not reach its caller.
	heard := err == nil && given(r) && ctx.Err() == nil && !s.closing()
	// The answer does not wait for this, or a crash could lose both.
	s.post(caller, func(a *actor) {
		if a.watched[t.ID]--; a.watched[t.ID] == 0 {
			delete(a.watched, t.ID)
		}
		if a.notified = true; heard && a.err == nil {
			_ = a.forgetNotices(t.ID) // to hear twice is better than never
		}
	})
	return r, err
}

func dropNotices(tx *sqldb.Tx, parent string, subjects []string) {
	for _, subject := range subjects {
		tx.Queue(`DELETE FROM notices WHERE subject = ? AND parent = ?`, subject, parent)
	}
}

func (s store) notices(ctx context.Context, parent string, limit int) (all []notice, err error) {
	err = s.db.Query(ctx, `SELECT record FROM notices WHERE parent = ? ORDER BY seq LIMIT ?`, parent, limit).Each(func(r sqldb.Row) error {
		var record []byte
		if err := r.Scan(&record); err != nil {
			return err
		}
		all = append(all, notice{})
		return json.Unmarshal(record, &all[len(all)-1])
	})
	return all, err
}

// stands reports whether n is still true: a request may have had its answer.
func (s store) stands(ctx context.Context, n notice) (bool, error) {
	if n.Ask == nil {
		return true, nil
	}
	child, err := s.agents(ctx, `id = ?`, n.Turn.Agent)
	return len(child) == 1 && slices.ContainsFunc(child[0].Asks, func(k ask) bool { return k.ID == n.Ask.ID }), err
}
