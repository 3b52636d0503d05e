package control

import (
	"context"

	"github.com/finis/finis/internal/agents/schedule"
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

// CreateSchedule makes a schedule, which this daemon will fire.
func (s *Service) CreateSchedule(ctx context.Context, p Principal, in NewSchedule) (schedule.Schedule, error) {
	return guarded(s, s.mustSupervise(p), func() (schedule.Schedule, error) { return s.Schedules.Create(ctx, in.Settings, in.Prompt) })
}

// ListSchedules lists the schedules, the next to fire first.
func (s *Service) ListSchedules(ctx context.Context, p Principal, _ None) ([]schedule.Schedule, error) {
	return guarded(s, p.mustOwn(), func() ([]schedule.Schedule, error) { return s.Schedules.List(ctx) })
}

// InspectSchedule returns a schedule with its prompt and its runs.
func (s *Service) InspectSchedule(ctx context.Context, p Principal, in ScheduleRef) (schedule.Inspection, error) {
	return guarded(s, p.mustOwn(), func() (schedule.Inspection, error) { return s.Schedules.Inspect(ctx, in.ID) })
}

// PauseSchedule keeps a schedule from firing.
func (s *Service) PauseSchedule(ctx context.Context, p Principal, in ScheduleRef) (schedule.Schedule, error) {
	return guarded(s, p.mustOwn(), func() (schedule.Schedule, error) { return s.Schedules.SetPaused(ctx, in.ID, true) })
}

// ResumeSchedule lets a schedule fire again, from its next time on.
func (s *Service) ResumeSchedule(ctx context.Context, p Principal, in ScheduleRef) (schedule.Schedule, error) {
	return guarded(s, p.mustOwn(), func() (schedule.Schedule, error) { return s.Schedules.SetPaused(ctx, in.ID, false) })
}

// RunSchedule fires a schedule now.
func (s *Service) RunSchedule(ctx context.Context, p Principal, in ScheduleRef) (schedule.Run, error) {
	return guarded(s, s.mustSupervise(p), func() (schedule.Run, error) { return s.Schedules.RunNow(ctx, in.ID) })
}

// DeleteSchedule removes a schedule and its prompt.
func (s *Service) DeleteSchedule(ctx context.Context, p Principal, in ScheduleRef) (schedule.Schedule, error) {
	// Only its own host can remove the prompt. One that is gone must not keep the schedule.
	if found, err := s.InspectSchedule(ctx, p, in); err == nil && s.Relay != nil && p.travels() && found.Host != s.Relay.Name {
		if deleted, err := forward[schedule.Schedule](ctx, s, found.Host, "delete schedule", in); err == nil {
			return deleted, nil
		}
	}
	return guarded(s, p.mustOwn(), func() (schedule.Schedule, error) { return s.Schedules.Delete(ctx, in.ID) })
}

func guarded[T any](s *Service, refused error, f func() (T, error)) (out T, err error) {
	if refused != nil {
		return out, refused
	}
	out, err = f()
	return out, s.refusal(err)
}
