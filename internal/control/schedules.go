package control

import (
	"context"

	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/agents/supervisor"
)

// Schedules are the owner's alone: through one, an agent could act outside its
// tree, its mode and its budget.

// A NewSchedule is a schedule to make.
type NewSchedule struct {
	schedule.Settings
	Prompt string `json:"prompt"`
}

// A ScheduleRef names a schedule.
type ScheduleRef struct {
	ID string `json:"id" jsonschema:"Its name, its id, or a beginning that only one id has."`
}

var CreateSchedule = declare(Op[NewSchedule, schedule.Schedule]{
	name:    "createSchedule",
	summary: "Make a schedule.",
	access:  ownerOnly,
	needs:   needsSupervisor,
	run:     (*Service).createSchedule,
})

func (s *Service) createSchedule(ctx context.Context, p Principal, in NewSchedule) (schedule.Schedule, error) {
	if in.Start != nil {
		if _, err := s.teamOrOwn(ctx, p, in.Start.Team); err != nil {
			return schedule.Schedule{}, err
		}
	}
	return s.Schedules.Create(ctx, in.Settings, in.Prompt)
}

var ListSchedules = declare(Op[None, []schedule.Schedule]{
	name:    "listSchedules",
	summary: "List schedules, the next to fire first.",
	access:  ownerOnly,
	run:     (*Service).listSchedules,
})

func (s *Service) listSchedules(ctx context.Context, _ Principal, _ None) ([]schedule.Schedule, error) {
	all, err := s.Schedules.List(ctx)
	for _, one := range all {
		s.markWaiting(ctx, one.LastRun)
	}
	return all, err
}

var InspectSchedule = declare(Op[ScheduleRef, schedule.Inspection]{
	name:    "inspectSchedule",
	summary: "Read a schedule with its runs.",
	access:  ownerOnly,
	run:     (*Service).inspectSchedule,
})

func (s *Service) inspectSchedule(ctx context.Context, _ Principal, in ScheduleRef) (schedule.Inspection, error) {
	found, err := s.Schedules.Inspect(ctx, in.ID)
	s.markWaiting(ctx, found.LastRun)
	for i := range found.Runs {
		s.markWaiting(ctx, &found.Runs[i])
	}
	return found, err
}

// markWaiting says of a run that is still going whether it waits for a person.
func (s *Service) markWaiting(ctx context.Context, run *schedule.Run) {
	if run == nil || run.Status != schedule.Running {
		return
	}
	a, err := s.Agents.Inspect(ctx, run.Agent)
	run.NeedsInput = err == nil && a.State == supervisor.NeedsInput
}

var PauseSchedule = declare(Op[ScheduleRef, schedule.Schedule]{
	name:    "pauseSchedule",
	summary: "Keep it from firing.",
	access:  ownerOnly,
	run:     (*Service).pauseSchedule,
})

func (s *Service) pauseSchedule(ctx context.Context, _ Principal, in ScheduleRef) (schedule.Schedule, error) {
	return s.Schedules.SetPaused(ctx, in.ID, true)
}

var ResumeSchedule = declare(Op[ScheduleRef, schedule.Schedule]{
	name:    "resumeSchedule",
	summary: "Let it fire again.",
	access:  ownerOnly,
	run:     (*Service).resumeSchedule,
})

func (s *Service) resumeSchedule(ctx context.Context, _ Principal, in ScheduleRef) (schedule.Schedule, error) {
	return s.Schedules.SetPaused(ctx, in.ID, false)
}

var RunSchedule = declare(Op[ScheduleRef, schedule.Run]{
	name:    "runSchedule",
	summary: "Fire it now.",
	access:  ownerOnly,
	needs:   needsSupervisor,
	run:     (*Service).runSchedule,
})

func (s *Service) runSchedule(ctx context.Context, _ Principal, in ScheduleRef) (schedule.Run, error) {
	return s.Schedules.RunNow(ctx, in.ID)
}

var DeleteSchedule = declare(Op[ScheduleRef, schedule.Schedule]{
	name:    "deleteSchedule",
	summary: "Delete it. Its agents stay.",
	access:  ownerOnly,
	host:    (*Service).hostToDeleteSchedule,
	run:     (*Service).deleteSchedule,
})

// hostToDeleteSchedule returns the schedule's own host, which alone can remove the prompt.
// A host that is down may never come back, so then the schedule is deleted from here.
func (s *Service) hostToDeleteSchedule(ctx context.Context, _ Principal, in ScheduleRef) (string, error) {
	found, err := s.Schedules.Inspect(ctx, in.ID)
	if err != nil {
		return "", err
	}
	up, err := s.Hosts.Up(ctx)
	if err != nil || !up[found.Host] {
		return s.Agents.Host(), err
	}
	return found.Host, nil
}

func (s *Service) deleteSchedule(ctx context.Context, _ Principal, in ScheduleRef) (schedule.Schedule, error) {
	return s.Schedules.Delete(ctx, in.ID)
}
