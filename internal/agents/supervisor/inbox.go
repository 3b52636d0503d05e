package supervisor

import (
	"context"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
)

// A parent hears of its children in a turn of its own. That turn is queued as
// soon as there is a child to wait for, so that the parent is waiting, can be
// followed and can be stopped like any other. Its prompt is written when it begins.

// noticesAtOnce bounds the prompt of a parent that has much to be told.
const noticesAtOnce = 20

// An inbox is what an actor has read of its children.
type inbox struct {
	fresh     bool // nothing has changed since it was read
	news      []notice
	liveChild bool
	watched   map[string]int // the agent's own waits in progress, by turn
}

// expecting reports whether there is, or will be, something to tell.
func (in *inbox) expecting() bool { return len(in.news) > 0 || in.liveChild }

// childChanged says that a child has committed a notice, or has begun or ceased to be live.
type childChanged struct{}

func (childChanged) apply(a *actor) { a.inbox.fresh = false }

// watchBegan says that the agent waits for a turn, whose notice is kept back meanwhile.
type watchBegan struct{ turn string }

func (m watchBegan) apply(a *actor) {
	a.inbox.watched[m.turn]++
	a.inbox.fresh = false
}

// watchEnded follows watchBegan. If the agent heard how the turn ended, it needs no notice.
type watchEnded struct {
	turn  string
	heard bool
}

func (m watchEnded) apply(a *actor) {
	a.inbox.watched[m.turn]--
	if a.inbox.watched[m.turn] <= 0 {
		delete(a.inbox.watched, m.turn)
	}
	a.inbox.fresh = false
	if m.heard {
		a.dropNotices(m.turn)
	}
}

// promptTaken says that the agent has been handed a turn's prompt.
type promptTaken struct{ turn string }

func (m promptTaken) apply(a *actor) {
	if a.current != nil && a.current.ID == m.turn {
		a.markTold()
	}
}

// markTold drops the notices of the current turn. Had they gone before the agent
// was handed its prompt, a crash could lose them.
func (a *actor) markTold() {
	t := a.current
	if len(t.Tells) == 0 {
		return
	}
	t.Notices, t.Tells = t.Tells, nil
	a.dropNotices(t.Notices...)
}

func (a *actor) dropNotices(subjects ...string) {
	a.told = slices.Concat(a.told, subjects)
	a.rec.MaybeTold = slices.DeleteFunc(slices.Clone(a.rec.MaybeTold), func(subject string) bool {
		return slices.Contains(subjects, subject)
	})
	a.inbox.fresh = false
	a.dirty = true
}

// readInbox reads the inbox anew, and reports whether it could.
func (a *actor) readInbox() bool {
	if err := a.refreshInbox(context.Background()); err != nil {
		a.inbox.fresh = false
		a.backOff("cannot read an agent's notices", err)
		return false
	}
	return true
}

func (a *actor) refreshInbox(ctx context.Context) error {
	// Children come first: one that ends between the two reads is then seen twice, and not never.
	live, err := a.s.store.hasLiveChild(ctx, a.rec.Lineage)
	if err != nil {
		return err
	}
	rows, err := a.s.store.notices(ctx, a.id, noticesAtOnce+len(a.inbox.watched)+len(a.told))
	if err != nil {
		return err
	}
	var news []notice
	var stale []string
	for _, n := range rows {
		if slices.Contains(a.told, n.subject()) || a.inbox.watched[n.subject()] > 0 || len(news) == noticesAtOnce {
			continue
		}
		stands, err := a.s.store.stands(ctx, n)
		if err != nil {
			return err
		}
		if stands {
			news = append(news, n)
		} else {
			stale = append(stale, n.subject())
		}
	}
	if len(stale) > 0 {
		a.dropNotices(stale...)
		return a.refreshInbox(ctx)
	}
	a.inbox.news, a.inbox.liveChild = news, live
	a.inbox.fresh = true
	return nil
}

// listening reports whether news of its children may wake the agent.
func (a *actor) listening() bool {
	return a.rec.Ending != nil && !a.rec.Held && !a.rec.Archived && !blocked(*a.rec.Ending)
}

// blocked reports whether no prompt can get through after e until somebody acts.
func blocked(e end.Ending) bool {
	return e.Next != end.Wait &&
		slices.Contains([]end.Reason{end.Auth, end.Budget, end.UsageLimit, end.ContextWindow}, e.Reason)
}

// expectsNews reports whether an idle agent has yet to look at its inbox.
func (a *actor) expectsNews() bool { return a.listening() && !a.inbox.fresh }

// noticesDue is when a prompt can get through again after the last ending.
func (a *actor) noticesDue() time.Time {
	if e := a.rec.Ending; e != nil && e.Next == end.Wait {
		return e.ResetsAt
	}
	return time.Time{}
}

// awaitChildren queues a turn for the children of an idle agent, if they have or
// will have something to tell. It reports whether it has left something to commit.
func (a *actor) awaitChildren() bool {
	if len(a.queue) > 0 || !a.expectsNews() || a.backingOff() || a.s.offline || a.s.closing() {
		return false
	}
	if !a.readInbox() {
		return false
	}
	if len(a.inbox.news) > 0 || a.inbox.liveChild && a.rec.Ending.Finished() {
		t, err := a.draftForChildren(ByFinis)
		if err != nil {
			a.inbox.fresh = false
			a.backOff("cannot tell an agent of its children yet", err)
			return false
		}
		a.enqueue(t)
		a.dirty = true
	}
	return a.dirty
}

func (a *actor) draftForChildren(by string) (*turnRecord, error) {
	t, err := a.draft(transcript.Waiting, "Waiting for its children.", by)
	t.ForChildren = true
	return t, err
}

// newsIsDue reports whether t, which waits for children, should begin.
func (a *actor) newsIsDue(t *turnRecord) bool {
	if !t.First && (!a.listening() || a.now.Before(a.noticesDue())) {
		return false
	}
	if !a.inbox.fresh && !a.readInbox() {
		return false
	}
	return len(a.inbox.news) > 0 || !a.inbox.liveChild && len(a.inbox.watched) == 0
}

// writeNews gives t, which is about to begin, its prompt. It reports whether it should still begin.
func (a *actor) writeNews(t *turnRecord) bool {
	a.inbox.fresh = false // a request may have had its answer
	if !a.newsIsDue(t) {
		a.releaseSlot()
		return false
	}
	if a.rec.NoticeTurns >= a.s.cfg.Limits.NoticeTurns && !t.automatic() {
		return true // it ends as it begins
	}
	var subjects []string
	for _, n := range a.inbox.news {
		subjects = append(subjects, n.subject())
	}
	text := a.s.newsPrompt(a.inbox.news)
	if slices.ContainsFunc(subjects, func(s string) bool { return slices.Contains(a.rec.MaybeTold, s) }) {
		text = maybeRepeated + text
	}
	if err := a.writePrompt(t, transcript.Prompt, text); err != nil {
		a.backOff("cannot tell an agent of its children yet", err)
		return false
	}
	t.Tells = subjects
	return true
}

// countNoticeTurn ends the current turn, which is for children, if they have woken
// the agent as often as they may. It reports whether the turn goes on.
func (a *actor) countNoticeTurn() bool {
	limit := a.s.cfg.Limits.NoticeTurns
	if a.rec.NoticeTurns >= limit && !a.current.automatic() {
		e := end.Ending{Reason: end.MaxTurns, Source: end.FromFinis, Param: turn.NoticeLimit, Limit: int64(limit)}
		a.fail(e, "")
		return false
	}
	a.rec.NoticeTurns++
	return true
}
