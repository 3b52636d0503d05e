package web

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
)

func (d *dashboard) schedules(r *request) (*page, error) {
	all, err := do(r, control.ListSchedules, control.None{})
	return &page{template: "schedules", Section: "schedules", Title: "Schedules", Data: cut(all, r.part(tableSize))}, err
}

// A scheduleForm starts new agents, unless To names the one of Agents to prompt.
type scheduleForm struct {
	Launch launchForm
	Agents []string
	To     string
}

func (d *dashboard) newSchedule(r *request) (_ *page, err error) {
	form := scheduleForm{To: r.query.Get("to")}
	if form.Launch, err = d.launchForm(r); err != nil {
		return nil, err
	}
	roster, err := do(r, control.Roster, control.RosterQuery{Part: control.Part{Limit: sidebarSize}, With: form.To})
	for _, a := range roster.Items {
		if !a.Archived {
			form.Agents = append(form.Agents, a.ID)
		}
	}
	if err == nil && form.To != "" && !slices.Contains(form.Agents, form.To) {
		err = control.Errorf(control.NotFound, "no active agent has the id %.40q", form.To)
	}
	return &page{template: "new-schedule", Section: "schedules", Title: "New schedule", Still: true, Data: form}, err
}

func (d *dashboard) schedule(r *request) (*page, error) {
	s, err := do(r, control.InspectSchedule, control.ScheduleRef{ID: r.PathValue("id")})
	slices.Reverse(s.Runs)
	return &page{template: "schedule", Section: "schedules", Title: s.Label(), Data: s}, err
}

func (d *dashboard) createSchedule(_ http.ResponseWriter, r *request) (string, error) {
	launch, err := r.launch()
	if err != nil {
		return "", err
	}
	in := control.NewSchedule{Prompt: launch.Prompt}
	if in.Name, in.To = r.field("name"), r.field("to"); in.To == "" {
		in.Start = new(launch.Spec())
	}
	if every, err := format.ParseDuration(strings.TrimPrefix(strings.ToLower(r.field("when")), "every ")); err == nil {
		in.EveryMS = every.Milliseconds()
	} else if in.Cron = r.field("when"); r.now.Location() != time.Local {
		in.Zone = r.now.Location().String()
	}
	s, err := do(r, control.CreateSchedule, in)
	return "/schedules/" + s.ID, err
}

func (d *dashboard) orderSchedule(_ http.ResponseWriter, r *request) (next string, err error) {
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
		next = "/schedules"
	default:
		err = control.Errorf(control.NotFound, "a schedule takes no such order")
	}
	return next, err
}
