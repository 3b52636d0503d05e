package supervisor

import (
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/internal/billing/ledger"
)

// settleWait is how long an ending waits for the cost of a main call that the
// agent has just dropped. One that takes longer is added afterwards.
const settleWait = 2 * time.Second

// A liveTurn is what is known of the current turn, and not worth storing.
type liveTurn struct {
	recovered bool     // a crash left it open
	process   *process // that was started for it or given its prompt
	calls     map[ledger.ID]openCall
	settleBy  time.Time
	output

	job      *job      // that runs for it now
	baseline *baseline // nil until the folder has been looked at
	findings *findings // nil until it has been looked at again
	// forChildren is set if the agent is done, and its children are not.
	forChildren bool
	// checkDue is set if the check must pass for the turn to finish, and
	// interrupted is the first reason that came up for not waiting for it.
	checkDue    bool
	interrupted *end.Ending
	// followUpFailed is set if all that keeps the turn from ending is a transcript that cannot be written.
	followUpFailed bool
}

// beginTurn takes the next turn from the queue, if it is due and has a slot. It
// reports whether it changed anything.
func (a *actor) beginTurn() bool {
	if a.current != nil {
		return false
	}
	if a.awaitChildren() {
		return true
	}
	if !a.mayBegin() {
		a.releaseSlot()
		a.poolProcess()
		return false
	}
	next := a.queue[0]
	if p := a.process; p != nil && (next.Kind != "" || next.Model != "" || p.account != a.account()) {
		a.closeProcess() // the agent, its model and its login are chosen at a start
		return false
	}
	if p := a.process; p != nil && p.run != nil && p.run.Overtaken() {
		a.note(transcript.Entry{Turn: next.ID, Kind: transcript.Notice, Text: "The conversation has gone on outside " +
			"finis. A new process takes it up from there."})
		a.rec.Adopted = true
		a.closeProcess()
		return false
	}
	if !a.acquireSlot() {
		a.poolProcess()
		return false
	}
	if next.ForChildren && !a.writeNews(next) {
		return false
	}
	a.begin(next)
	return true
}

func (a *actor) mayBegin() bool {
	next := a.upNext()
	switch {
	case next == nil || a.now.Before(next.NotBefore) || a.rec.TerminalLock != "":
		return false
	case a.dirty || a.backingOff() || a.process.leaving() || a.s.offline || a.s.closing():
		return false
	}
	return !next.ForChildren || a.newsIsDue(next)
}

func (a *actor) begin(t *turnRecord) {
	a.queue = a.queue[1:]
	a.current = t
	a.live = &liveTurn{calls: map[ledger.ID]openCall{}}
	a.dirty = true
	a.rec.Turn = t.ID
	a.rec.switchFor(t)
	a.useProcess()

	t.Phase, t.StartedAt = turn.Starting, a.now.UTC()
	t.State.MaxSteps, t.State.StepsBefore = a.rec.MaxTurns, t.Tally.Steps
	if a.rec.TimeoutMS > 0 {
		t.State.Deadline = a.now.Add(a.rec.timeout() - t.Tally.Ran())
	}
	if !a.rec.Gateway {
		t.State.OwnRetries = a.s.cfg.Limits.OwnRetries
	}
	t.TextAt = a.note(transcript.Entry{Turn: t.ID, Kind: transcript.Began})

	if t.ForChildren && !a.countNoticeTurn() {
		return
	}
	// A person who resumes by hand may know better, having bought more.
	byHand := t.Step != "" && !t.automatic()
	if limit := a.s.plans.limitOn(a.account(), a.now); limit != nil && a.rec.Auto && !byHand {
		a.fail(*limit, "")
	}
}

// moveTurn takes the current turn as far through its phases as it can go now.
func (a *actor) moveTurn() {
	if a.current.active() && a.due(a.current.State.Wake()) {
		a.observe(turn.Tick{})
	}
	if a.inPhase(turn.Starting) {
		a.start()
	}
	if a.inPhase(turn.Running) {
		a.reportSlowTools()
	}
	if a.inPhase(turn.Settling) {
		a.settle()
	}
	if a.inPhase(turn.Checking) {
		a.check()
	}
	if a.current == nil {
		for _, t := range a.cancelled {
			a.finish(t)
		}
		a.cancelled = nil
	}
}

func (a *actor) inPhase(p turn.Phase) bool { return a.current != nil && a.current.Phase == p }

// start records the folder and starts the process, side by side, and then sends the prompt.
func (a *actor) start() {
	if a.rec.needsSetup() {
		a.startSetup()
		return
	}
	if a.live.baseline == nil && a.live.job == nil {
		a.live.job = newJob()
		a.emit(takeBaseline{a.live.job, a.rec.workplace()})
	}
	switch p := a.process; {
	case a.backingOff():
	case p == nil:
		a.startProcess()
	case p.ready && !p.leaving() && a.live.baseline != nil:
		a.sendPrompt()
	}
}

func (a *actor) sendPrompt() {
	p := a.process
	entry, err := a.s.logs.At(a.id, a.current.Offset)
	if err != nil {
		a.fail(end.Ending{Reason: end.Error, Source: end.FromFinis, Code: end.InternalError},
			"finis could not read the prompt: "+err.Error())
		return
	}
	err = a.transact(func(s *state) {
		s.current.Phase, s.current.Sent = turn.Running, true
		s.rec.Session = p.session
	}, nil)
	if err != nil {
		return // the turn is still starting, so this is tried again
	}
	p.prompted = true
	a.emit(sendPrompt{p, &agent.Turn{
		ID: a.current.ID, Prompt: entry.Text, Images: a.imageFiles(a.current), Compact: a.current.Compact,
	}})
}

// observe gives the current turn a fact, and does what that calls for.
func (a *actor) observe(in turn.Input) {
	t := a.current
	if !t.active() {
		return
	}
	state, effect := t.State.Apply(a.now, in)
	a.dirty = a.dirty || effect != turn.NoEffect || state.Begun != t.State.Begun
	t.State = state
	switch {
	case effect == turn.Halt && t.Sent:
		a.rec.Asks = nil
		a.interrupt(state.Intent.Ending)
	case effect == turn.Halt:
		a.observe(turn.Abandoned{Ending: state.Intent.Ending})
	case effect == turn.End:
		a.rec.Asks = nil
		t.Phase = turn.Settling
		a.live.settleBy = a.now.Add(settleWait)
		a.live.job.stop()
		a.restProcess(state.Verdict.Ending)
	}
}

// interrupt makes the agent stop work on a turn that is to end as e.
func (a *actor) interrupt(e end.Ending) {
	// Asked nicely, such an agent would forget the work that it is to go on with, and do it again.
	if a.process.info.RollsBack && e.Next != end.None {
		a.closeProcess()
		return
	}
	a.process.closeAt = a.now.Add(a.s.cfg.Grace)
	a.emit(interrupt{a.process})
}

// halt ends the current turn, if there is one, for a reason of finis's own.
func (a *actor) halt(e end.Ending) {
	switch {
	case a.current.active():
		a.observe(turn.Asked{Ending: e})
	case a.current != nil && a.live.interrupted == nil:
		a.live.interrupted = &e
		a.live.job.stop()
	}
}

func stopped(reason end.Reason, by string) end.Ending {
	return end.Ending{Reason: reason, Source: end.FromFinis, By: by}
}

// fail ends the current turn on finis's own word, with a sentence on what to do, if it has one.
func (a *actor) fail(e end.Ending, advice string) {
	if !a.current.active() {
		return
	}
	if advice != "" {
		a.note(transcript.Entry{Turn: a.current.ID, Kind: transcript.Advice, Text: advice})
	}
	a.observe(turn.Abandoned{Ending: e})
}

// settle waits for the turn's last calls, and then finds out whether its check is due.
func (a *actor) settle() {
	t, live := a.current, a.live
	if live.job != nil || live.calling() && a.now.Before(live.settleBy) {
		return
	}
	if t.Sent && !live.recovered {
		a.markTold()
	}
	done := t.State.Verdict.Ending.Finished() && !t.Compact
	if done && !t.Final {
		if !a.readInbox() && !a.s.closing() {
			return
		}
		live.forChildren = a.inbox.expecting()
	}
	// A parent that waits for its children has not said that the work is done.
	live.checkDue = done && a.rec.Check != "" && !live.forChildren
	t.Phase = turn.Checking
}

// check counts what the turn changed, runs the check if that is due, and then ends the turn.
func (a *actor) check() {
	t, live := a.current, a.live
	if live.checkDue && a.due(t.State.Deadline) {
		a.halt(turn.OutOfTime)
	}
	runCheck := live.checkDue && live.interrupted == nil
	switch {
	case live.job != nil:
	case live.findings != nil:
		a.endTurn()
	case !runCheck && (!t.Sent || t.Before == "" && a.rec.Check == ""):
		live.findings = &findings{changed: t.Sent}
		a.endTurn()
	case !runCheck:
		live.job = newJob()
		a.emit(examine{job: live.job, place: a.rec.workplace(), before: t.Before, baseline: live.baseline})
	case !a.backingOff():
		a.startCheck()
	}
}

func (a *actor) startCheck() {
	reserved := proc.Reserve()
	if err := a.transact(func(s *state) { s.rec.CheckProcess = &reserved }, nil); err != nil {
		return // this is tried again
	}
	t, live := a.current, a.live
	a.note(transcript.Entry{Turn: t.ID, Kind: transcript.Checking, Name: a.rec.Check})
	live.job = newJob()
	live.checking = &Activity{Tool: "check", Input: head(a.rec.Check, activityBytes), Since: a.now.UTC()}
	a.emit(examine{
		job: live.job, place: a.rec.workplace(), before: t.Before, baseline: live.baseline,
		check: &checkRun{env: a.environment(a.rec.Kind), timeout: a.rec.checkTimeout(), mark: reserved.Mark},
	})
}

// endTurn gives the current turn its final verdict, and queues what follows it.
func (a *actor) endTurn() {
	if a.backingOff() && a.live.followUpFailed && !a.current.Final && !a.s.closing() {
		return
	}
	// It works on a copy, since the transcript may be unable to take the next step's prompt for now.
	t, live := new(*a.current), a.live
	tally := t.Tally.After(t.State, a.now.Sub(t.StartedAt), live.findings.changed)
	review := turn.Findings{Check: t.Check, OutputLost: t.OutputLost, Tally: tally}
	// A check that was put off for the agent's children will never run if it is stopped now.
	putOffInVain := live.forChildren && t.Final && a.rec.Check != ""
	if live.checkDue && t.Check == nil || putOffInVain {
		review.Interrupted = live.interrupted
	}
	t.State.Verdict = t.State.Review(review)
	t.EndedAt, t.EndAt = a.now.UTC(), a.log.Size()
	if !a.rec.Gateway {
		a.s.plans.noteEnding(a.account(), t.State.Verdict.Ending)
	}
	followUps, err := a.followUp(t, tally)
	if err != nil && !a.s.closing() {
		live.followUpFailed = true
		a.backOff("cannot write the next step's prompt", err)
		return
	}
	a.current, a.live = nil, nil
	a.holdQueue(t)
	a.queueFollowUps(t, followUps)
	a.finish(t)
	a.rec.Last.LineAt = live.lineAt
	a.releaseSlot()
}

// finish is the one place where turns end. The next commit makes that known.
func (a *actor) finish(t *turnRecord) {
	t.Phase = turn.Ended
	if t.EndedAt.IsZero() {
		t.EndedAt, t.EndAt = a.now.UTC(), a.log.Size()
	}
	if a.rec.Gateway && t.Calls == 0 && t.Sent && t.ending().Finished() {
		t.Cost = nil // its answer came from somewhere, and may not have been free
	}
	a.rec.Turn, a.rec.Ending = t.ID, t.ending()
	a.rec.Last = lastTurn{EndedAt: t.EndedAt, Begun: t.State.Begun, Capped: t.Capped, Check: t.Check, EndAt: t.EndAt}
	a.ended = append(slices.Clip(a.ended), t)
	a.dirty = true
}

func (r *agentRecord) timeout() time.Duration { return time.Duration(r.TimeoutMS) * time.Millisecond }

func (r *agentRecord) checkTimeout() time.Duration {
	if r.CheckTimeoutMS == 0 {
		return DefaultCheckTimeout
	}
	return time.Duration(r.CheckTimeoutMS) * time.Millisecond
}
