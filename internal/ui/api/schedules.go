package api

import "github.com/finis/finis/internal/control"

// Operations on schedules.
var (
	CreateSchedule  = op("POST /schedules", control.CreateSchedule)
	ListSchedules   = op("GET /schedules", control.ListSchedules)
	InspectSchedule = op("GET /schedules/{id}", control.InspectSchedule)
	PauseSchedule   = op("POST /schedules/{id}/pause", control.PauseSchedule)
	ResumeSchedule  = op("POST /schedules/{id}/resume", control.ResumeSchedule)
	RunSchedule     = op("POST /schedules/{id}/run", control.RunSchedule)
	DeleteSchedule  = op("DELETE /schedules/{id}", control.DeleteSchedule)
)
