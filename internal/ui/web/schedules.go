package web

import (
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
)

func schedulesPage(r *request) (*page, error) {
	all, err := do(r, control.ListSchedules, control.None{})
	return &page{template: "schedules", Section: "schedules", Title: "Schedules", Data: pageOf(r, tableSize, all)}, err
}

// A scheduleForm starts new agents, unless To names the one of Agents to prompt.
type scheduleForm struct {
	Launch launchForm
	Agents []agentName
	To     string
}

func (d *dashboard) newSchedule(r *request) (_ *page, err error) {
	form := scheduleForm{To: r.query.Get("to")}
	form.Launch, err = d.launchForm(r)
	if err != nil {
		return nil, err
	}
	agents, err := do(r, control.ListAgents, control.AgentQuery{})
	if err != nil {
		return nil, err
	}
	for _, a := range agents {
		if !a.Elsewhere { // a schedule is fired by the host that it was made on
			form.Agents = append(form.Agents, agentName{ID: a.ID, Title: d.title(r, a.ID)})
		}
	}
	if form.To != "" && !slices.ContainsFunc(form.Agents, func(a agentName) bool { return a.ID == form.To }) {
		return nil, control.Errorf(control.NotFound, "no active agent on this host has the id %.40q", form.To)
	}
	return &page{template: "new-schedule", Section: "schedules", Title: "New schedule", Still: true, Data: form}, nil
}

type scheduleData struct {
	schedule.Inspection
	// Obstacle says why it cannot run, if that is so.
	Obstacle string
	// Here is set if it is this daemon that fires it.
	Here bool
}

func schedulePage(r *request) (*page, error) {
	found, err := do(r, control.InspectSchedule, control.ScheduleRef{ID: r.PathValue("id")})
	if err != nil {
		return nil, err
	}
	slices.Reverse(found.Runs)
	data := scheduleData{Inspection: found, Here: !r.service.Hosts.IsOther(found.Host)}
	if found.To != "" {
		target, err := do(r, control.InspectAgent, control.Ref{ID: found.To})
		switch {
		case err != nil && control.AsError(err).Kind == control.NotFound:
			data.Obstacle = "The agent that it prompts was deleted, so it cannot run."
		case target.Archived:
			data.Obstacle = "The agent that it prompts is archived, so it cannot run."
		}
	}
	return &page{template: "schedule", Section: "schedules", Title: found.Label(), Data: data}, nil
}

func createSchedule(r *request) (outcome, error) {
	launch, err := r.launch()
	if err != nil {
		return outcome{}, err
	}
	in := control.NewSchedule{Prompt: launch.Prompt, Settings: schedule.Settings{
		Name:    r.field("name"),
		Timing:  r.timing(),
		To:      r.field("to"),
		Overlap: schedule.Overlap(r.field("overlap")),
		Missed:  schedule.Missed(r.field("missed")),
	}}
	if in.To == "" {
		in.Start = new(launch.Spec())
	}
	made, err := do(r, control.CreateSchedule, in)
	return outcome{next: "/schedules/" + made.ID}, err
}

// timing reads an interval, or else a cron line in the viewer's zone.
func (r *request) timing() schedule.Timing {
	text := r.field("when")
	if every, err := format.ParseDuration(strings.TrimPrefix(strings.ToLower(text), "every ")); err == nil {
		return schedule.Timing{EveryMS: every.Milliseconds()}
	}
	if r.now.Location() == time.Local {
		return schedule.Timing{Cron: text}
	}
	return schedule.Timing{Cron: text, Zone: r.now.Location().String()}
}

func orderSchedule(r *request) (out outcome, err error) {
	ref := control.ScheduleRef{ID: r.PathValue("id")}
	switch r.PathValue("verb") {
	case "run":
		_, err = do(r, control.RunSchedule, ref)
	case "pause":
		_, err = do(r, control.PauseSchedule, ref)
	case "resume":
		_, err = do(r, control.ResumeSchedule, ref)
	case "delete":
		_, err = do(r, control.DeleteSchedule, ref)
		out.next = "/schedules"
	default:
		err = control.Errorf(control.NotFound, "a schedule takes no such order")
	}
	return out, err
}
