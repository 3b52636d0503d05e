package api

import "github.com/finis/finis/internal/control"

// Operations on schedules.
var (
	CreateSchedule  = op("createSchedule", "POST /schedules", "Make a schedule.", (*control.Service).CreateSchedule)
	ListSchedules   = op("listSchedules", "GET /schedules", "List schedules, the next to fire first.", (*control.Service).ListSchedules)
	InspectSchedule = op("inspectSchedule", "GET /schedules/{id}", "Read a schedule with its runs.", (*control.Service).InspectSchedule)
	PauseSchedule   = op("pauseSchedule", "POST /schedules/{id}/pause", "Keep it from firing.", (*control.Service).PauseSchedule)
	ResumeSchedule  = op("resumeSchedule", "POST /schedules/{id}/resume", "Let it fire again.", (*control.Service).ResumeSchedule)
	RunSchedule     = op("runSchedule", "POST /schedules/{id}/run", "Fire it now.", (*control.Service).RunSchedule)
	DeleteSchedule  = op("deleteSchedule", "DELETE /schedules/{id}", "Delete it. Its agents stay.", (*control.Service).DeleteSchedule)

	scheduleOps = []endpoint{CreateSchedule, ListSchedules, InspectSchedule, PauseSchedule, ResumeSchedule, RunSchedule, DeleteSchedule}
)
