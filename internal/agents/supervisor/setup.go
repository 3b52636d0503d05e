package supervisor

import (
	"fmt"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/check"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/proc"
)

// needsSetup holds until the command has once succeeded, so a later turn tries a failed one again.
func (r *agentRecord) needsSetup() bool { return r.Setup != "" && !r.SetUp }

// startSetup runs the command that makes a worktree ready. It comes before the turn's
// baseline, so that what it installs is not counted as that turn's changes.
func (a *actor) startSetup() {
	if a.live.job != nil || a.backingOff() {
		return
	}
	reserved := proc.Reserve()
	if err := a.transact(func(s *state) { s.rec.CheckProcess = &reserved }, nil); err != nil {
		return // this is tried again
	}
	a.live.job = newJob()
	a.live.checking = &Activity{Tool: "setup", Input: head(a.rec.Setup, activityBytes), Since: a.now.UTC()}
	a.emit(setUp{a.live.job, check.Spec{
		Command: a.rec.Setup, Dir: a.rec.Dir, Env: a.environment(a.rec.Kind),
		Timeout: DefaultCheckTimeout, Grace: a.s.cfg.Grace, Mark: reserved.Mark,
	}})
}

// setUp is answered by [setupEnded].
type setUp struct {
	job  *job
	spec check.Spec
}

func (e setUp) carryOut(s *Supervisor, id string) {
	e.spec.Started = func(p proc.ID) { s.post(id, checkStarted{p}) }
	go func() { s.post(id, setupEnded{check.Run(e.job.ctx, e.spec)}) }()
}

type setupEnded struct{ check.Result }

func (m setupEnded) apply(a *actor) {
	a.live.job.stop()
	a.live.job = nil
	a.live.checking = nil
	a.rec.CheckProcess = nil
	a.rec.SetUp = m.Passed()
	a.dirty = true
	if m.Passed() || !a.current.active() {
		return
	}
	a.note(transcript.Entry{Turn: a.current.ID, Kind: transcript.Detail, Text: tail(m.Output, checkQuoteBytes)})
	a.fail(end.Ending{Reason: end.Error, Source: end.FromFinis, Code: end.SetupFailed}, fmt.Sprintf(
		"`%s` exited with %d, so the agent was not started. Fix the cause, and `finis resume %s` runs it again.",
		head(a.rec.Setup, activityBytes), m.Exit, a.id))
}
