package supervisor

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/finis/finis/internal/agents/check"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/internal/base/proc"
)

// A job looks at the agent's folder, off the actor. It always posts one message when it is over.
type job struct {
	ctx    context.Context
	cancel context.CancelFunc
}

func newJob() *job {
	ctx, cancel := context.WithCancel(context.Background())
	return &job{ctx, cancel}
}

func (j *job) stop() {
	if j != nil {
		j.cancel()
	}
}

// A workplace is where an agent works, and how its work is checked.
type workplace struct {
	dir      string
	checkout *worktree.Worktree
	command  string
	work     *workRecord // so far, or nil
}

// gitTimeout is how long git may hold up the start or the ending of a turn.
func (s *Supervisor) gitTimeout() time.Duration {
	if s.closing() {
		return s.cfg.Grace
	}
	return time.Minute
}

func (s *Supervisor) snapshotDir(id string) string { return filepath.Join(s.cfg.Dir, "snapshots", id) }

// snapshot records an agent's checkout, and counts what differs from since, if that is given.
// It returns nothing outside a repository, or if git fails: a turn does not depend on this witness.
func (s *Supervisor) snapshot(ctx context.Context, id string, place workplace, since worktree.Snapshot) (
	worktree.Snapshot, *worktree.Changes,
) {
	ctx, cancel := context.WithTimeout(ctx, s.gitTimeout())
	defer cancel()
	history, err := s.history(ctx, id, place)
	var now worktree.Snapshot
	if err == nil && since == "" {
		now, err = history.Take(ctx)
	} else if err == nil {
		now, err = history.Peek(ctx)
	}
	var files []worktree.FileChange
	if err == nil && since != "" {
		files, err = history.Compare(ctx, since, now)
	}
	if err != nil {
		if !errors.Is(err, worktree.ErrNoRepository) && !errors.Is(ctx.Err(), context.Canceled) {
			s.cfg.Log.Warn("cannot record what an agent changes", "agent", id, "error", err)
		}
		return "", nil
	}
	return now, new(worktree.Total(files))
}

// A baseline is the folder before a turn, beyond what git has of it.
type baseline struct {
	named  check.Files
	folder check.Stamp // only where git cannot tell whether anything changed
}

// takeBaseline is answered by [baselineTaken].
type takeBaseline struct {
	job   *job
	place workplace
}

func (e takeBaseline) carryOut(s *Supervisor, id string) {
	go func() {
		var m baselineTaken
		m.snapshot, _ = s.snapshot(e.job.ctx, id, e.place, "")
		m.named = check.NamedFiles(e.place.command, e.place.dir)
		if m.snapshot == "" && e.place.command != "" {
			m.folder = check.StampOf(e.place.dir)
		}
		s.post(id, m)
	}()
}

type baselineTaken struct {
	snapshot worktree.Snapshot
	baseline
}

func (m baselineTaken) apply(a *actor) {
	a.live.job.stop()
	a.live.job, a.live.baseline = nil, &m.baseline
	a.current.Before = m.snapshot
}

// findings are the folder after a turn, and what the check made of it.
type findings struct {
	after   worktree.Snapshot
	changes *worktree.Changes
	work    *workRecord // nil if it is as it was
	changed bool        // also where that cannot be told
	touched []string
	check   *check.Result // nil if none was to run
}

// examine is answered by [examined]. To stop its job ends only the check.
type examine struct {
	job      *job
	place    workplace
	before   worktree.Snapshot
	baseline *baseline // nil after a crash
	check    *checkRun
}

type checkRun struct {
	env     []string
	timeout time.Duration
	mark    uint64
}

func (e examine) carryOut(s *Supervisor, id string) {
	go func() {
		// The folder comes first, so that what the check leaves in it is not taken for the agent's work.
		found := e.compare(s, id)
		if e.check != nil {
			found.check = new(check.Run(e.job.ctx, check.Spec{
				Command: e.place.command, Dir: e.place.dir, Env: e.check.env,
				Timeout: e.check.timeout, Grace: s.cfg.Grace, Mark: e.check.mark,
				Started: func(p proc.ID) { s.post(id, checkStarted{p}) },
			}))
		}
		s.post(id, examined{found})
	}()
}

func (e examine) compare(s *Supervisor, id string) findings {
	found := findings{changed: true}
	if e.before != "" {
		found.after, found.changes = s.snapshot(context.Background(), id, e.place, e.before)
		found.changed = found.after != e.before
	}
	if found.after != "" {
		found.work = s.sumUp(context.Background(), id, e.place, worktree.Span{From: e.before, To: found.after})
	}
	if e.baseline == nil {
		return found
	}
	if e.baseline.folder.Known() {
		found.changed = check.StampOf(e.place.dir) != e.baseline.folder
	}
	found.touched = e.baseline.named.Differ(check.NamedFiles(e.place.command, e.place.dir))
	return found
}

type checkStarted struct{ id proc.ID }

func (m checkStarted) apply(a *actor) {
	a.rec.CheckProcess = &m.id
	a.dirty = true
}

type examined struct{ findings }

func (m examined) apply(a *actor) {
	t, live := a.current, a.live
	live.job.stop()
	live.job, live.findings = nil, &m.findings
	a.rec.CheckProcess = nil
	t.After, t.Changes = m.after, m.changes
	a.rec.Work = cmp.Or(m.work, a.rec.Work)
	t.Touched = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.Touched, m.touched))))
	if m.check == nil {
		return
	}
	result := turn.Check{Passed: m.check.Passed(), Exit: m.check.Exit, TimedOut: m.check.TimedOut}
	if len(t.Touched) > 0 {
		result.Edited = t.Touched[0]
	}
	if !result.Passed {
		result.Failures = t.Tally.Checks + 1
	}
	if !m.check.Stopped {
		t.Check = &result
	}
	t.CheckAt = a.note(transcript.Entry{
		Turn: t.ID, Kind: transcript.Check, Name: a.rec.Check, Text: m.check.Output, Failed: !result.Passed,
	})
}
