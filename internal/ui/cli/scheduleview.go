package cli

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/ui/format"
)

func (s *session) showSchedules(all []schedule.Schedule) {
	if len(all) == 0 {
		s.out.say("No schedules. Make one with `finis schedule create`.")
		return
	}
	t := newTable("SCHEDULE", "WHEN", "AGENT", "NEXT", "LAST RUN")
	for _, c := range all {
		last, agent := nothing, c.To
		if c.LastRun != nil {
			last = runOutcome(*c.LastRun)
		}
		if c.Start != nil {
			agent = "new " + c.Start.Kind
		}
		t.add(plain.of(c.Label()), plain.of(clip(format.Timing(c.Timing))), plain.of(agent), nextTime(c), last)
	}
	s.out.table(t)
	s.warnUnattended()
}

// warnUnattended keeps a next time from being taken for a promise.
func (s *session) warnUnattended() {
	if _, _, err := s.daemon(); errors.Is(err, home.ErrNoDaemon) {
		s.out.line(yellow.of("finis is not running, so nothing fires. See `finis service install`."))
	}
}

func (s *session) showNext(c schedule.Schedule) {
	if c.Paused {
		s.out.say("%s is paused.", c.Label())
	} else {
		s.out.say("%s next runs at %s.", c.Label(), zoned(c.NextAt, c.Zone))
	}
}

func (s *session) showSchedule(in schedule.Inspection) {
	s.out.line(bold.of(in.ID), plain.of(strings.TrimRight("  "+in.Name, " ")))
	facts := &table{indent: "  "}
	facts.add(dim.of("when"), plain.of(format.Timing(in.Timing)))
	if in.Paused {
		facts.add(dim.of("next"), nextTime(in.Schedule))
	}
	label := "next"
	for _, at := range in.Upcoming {
		facts.add(dim.of(label), plain.of(zoned(at, in.Zone)))
		label = ""
	}
	switch {
	case in.Start == nil:
		facts.add(dim.of("prompts"), plain.of(in.To))
	case in.Start.Worktree:
		facts.add(dim.of("starts"), plain.f("%s in a new worktree of %s", in.Start.Kind, in.Start.Dir))
	default:
		facts.add(dim.of("starts"), plain.f("%s in %s", in.Start.Kind, in.Start.Dir))
	}
	facts.add(dim.of("overlap"), plain.of(string(in.Overlap)))
	facts.add(dim.of("missed"), plain.of(string(in.Missed)))
	facts.add(dim.of("prompt"), plain.of(cmp.Or(glimpse(in.Prompt), "kept on "+in.Host)))
	s.out.table(facts)
	if len(in.Runs) > 0 {
		s.out.line()
		s.out.table(runTable(in.Runs))
	}
	s.warnUnattended()
}

func runTable(runs []schedule.Run) *table {
	t := newTable(">RUN", "DUE", "AGENT", "REASON", ">COST", "")
	for _, r := range runs {
		agent := nothing
		word := nothing
		note := span{}
		if r.Agent != "" {
			agent = plain.of(r.Agent)
		}
		if r.Ending != nil {
			word = reason(r.Ending.Reason)
		}
		if r.Manual {
			note = dim.of("(on request)")
		} else if r.MissedBefore > 0 {
			note = dim.f("(%s missed before it)", counted(r.MissedBefore, "run"))
		}
		t.add(
			plain.of(count(r.Number)),
			plain.of(when(r.DueAt, time.Now())),
			agent,
			word,
			knownCost(r.Cost),
			runOutcome(r),
			note,
		)
	}
	return t
}

func runOutcome(r schedule.Run) span {
	switch r.Status {
	case schedule.Ended:
		return summary(*r.Ending)
	case schedule.Running:
		if r.NeedsInput {
			return yellow.of("Needs you")
		}
		return plain.of("Still going")
	case schedule.Overlapped:
		return yellow.of("Skipped: the run before was still going")
	case schedule.WasMissed:
		return yellow.of("Missed: finis was not running")
	case schedule.Deleted:
		return dim.of("Its agent was deleted")
	}
	return red.of("Not started: " + r.Error)
}

func nextTime(c schedule.Schedule) span {
	if c.Paused {
		return yellow.of("paused")
	}
	return plain.of(when(c.NextAt, time.Now()))
}

// zoned writes t in a schedule's own zone, so that it can be checked against the cron line.
func zoned(t time.Time, zone string) string {
	if place, err := time.LoadLocation(cmp.Or(zone, "Local")); err == nil {
		t = t.In(place)
	}
	return t.Format("Mon Jan 2 2006 15:04:05 MST")
}

// showRemains says where an archived agent's work is.
func (s *session) showRemains(id string, r *worktree.Remains) {
	if r == nil {
		return
	}
	say := func(text string, holdsWork bool) {
		if holdsWork {
			s.out.line(yellow.of(text))
		} else if text != "" {
			s.out.line(plain.of(text))
		}
	}
	folder, branch := format.Remains(*r)
	say(folder, r.Path != "")
	say(branch, r.Unmerged > 0)
	if r.Branch != "" && r.Discarded == nil && id != "" {
		s.out.line(dim.f("`finis archive %s --discard` deletes what was kept.", id))
	}
}
