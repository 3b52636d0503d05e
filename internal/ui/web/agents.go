package web

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
)

const (
	sidebarSize = 20
	// How many entries a transcript opens with, and how far behind a live one may fall.
	storySize = 80
	liveSize  = 1000
	maxIndent = 3
)

// A line is an agent as the sidebar has it.
type line struct {
	Link, Title, Status, Tone, Age string
	Depth                          int
	Current                        bool
}

type agentsData struct {
	Lines []line
	More  bool
	// Listing is set where a phone shows the sidebar, and not what is beside it.
	Listing bool
	Form    launchForm

	control.Story
	Self    line
	Budget  *ledger.Budget
	Earlier string
}

// A launchForm is what the form for a new agent offers.
type launchForm struct {
	Kinds []string
	Dir   string
}

func (d *dashboard) launchForm(r *request) (f launchForm, err error) {
	if d.Demo {
		f.Dir = string(d.service.Home)
	}
	f.Kinds, err = do(r, control.AgentKinds, control.None{})
	return f, err
}

func (d *dashboard) agents(r *request) (*page, error) { return d.launcher(r, "Agents", true) }

func (d *dashboard) newAgent(r *request) (*page, error) { return d.launcher(r, "New agent", false) }

func (d *dashboard) launcher(r *request, title string, listing bool) (_ *page, err error) {
	data := &agentsData{Listing: listing}
	if data.Form, err = d.launchForm(r); err != nil {
		return nil, err
	}
	return &page{template: "agents", Section: "agents", Title: title, Data: data}, d.sidebar(r, data)
}

func (d *dashboard) agent(r *request) (_ *page, err error) {
	q := control.StoryQuery{Ref: control.Ref{ID: r.PathValue("id")}, Before: r.number("before"), Limit: storySize}
	if r.from >= 0 {
		q.From, q.Limit = r.from, liveSize
	}
	data := new(agentsData)
	if data.Story, err = do(r, control.ReadStory, q); err != nil {
		return nil, err
	}
	r.from, data.Self = data.Settled, d.line(r, data.Agent)
	if data.Start > 0 {
		data.Earlier = "/agents/" + data.ID + "?before=" + strconv.FormatInt(data.Start, 10)
	}
	if data.Spec.Budget != nil {
		if data.Budget, err = do(r, control.KeyBudget, control.KeyName{Name: data.ID}); err != nil {
			return nil, err
		}
	}
	p := &page{template: "agent", Section: "agents", Title: data.Self.Title, Data: data}
	if len(data.Requests) > 0 {
		p.Focus = data.Requests[0].ID
	}
	return p, d.sidebar(r, data)
}

func (d *dashboard) sidebar(r *request, data *agentsData) error {
	archived := r.query.Get("archived") != ""
	roster, err := paged(r, sidebarSize, func(part control.Part) (control.Page[supervisor.Listed], error) {
		return do(r, control.Roster, control.RosterQuery{Part: part, Archived: archived, With: data.ID})
	})
	var place []string // so that the sidebar stays on its page
	if archived {
		place = append(place, "archived=1")
	}
	if n := r.query.Get("page"); n != "" {
		place = append(place, "page="+n)
	}
	for _, a := range roster.Items {
		l := d.line(r, a.Agent)
		l.Link = strings.TrimSuffix(l.Link+"?"+strings.Join(place, "&"), "?")
		l.Depth, l.Current = min(a.Depth, maxIndent), a.ID == data.ID
		data.Lines = append(data.Lines, l)
	}
	data.More = roster.More
	return err
}

func (d *dashboard) line(r *request, a supervisor.Agent) line {
	l := line{Link: "/agents/" + a.ID, Title: d.title(r, a.ID), Status: words(a.State), Tone: string(a.State), Age: ago(a.UpdatedAt, r.now)}
	switch {
	case a.State == supervisor.Idle && a.Ending != nil:
		l.Status, l.Tone = a.Ending.Describe(r.now), string(a.Ending.Reason.Group())
	case a.HostDown:
		l.Status, l.Tone = "Its host is down", ""
	case a.State == supervisor.NeedsInput:
		l.Status = "Needs your permission"
	case a.State == supervisor.Waiting && !a.Until.IsZero():
		l.Status += " until " + format.When(a.Until, r.now)
	}
	return l
}

// Revision changes whenever passages that had settled look different.
func (a *agentsData) Revision() string {
	rewound := 0
	for _, t := range a.Turns {
		if t.Rewound {
			rewound++
		}
	}
	return fmt.Sprint(rewound, a.Archived, a.HostDown)
}

// A footer closes a turn.
type footer struct {
	supervisor.Turn
	Now time.Time
	// Step is the label of the button for the next step, if that can be taken now.
	Step      string
	MayRewind bool
}

// Footer is for the passage that ends a turn.
func (a *agentsData) Footer(p control.Passage, now time.Time) footer {
	f := footer{Turn: p.Of, Now: now, MayRewind: !a.Archived && !p.Of.Rewound}
	f.Ending = cmp.Or(f.Ending, p.Ending)
	if f.MayRewind && a.State == supervisor.Idle && a.Turn == f.ID {
		f.Step = stepLabel(f.Ending.Next)
	}
	return f
}

// stepLabel names the button that takes a step.
func stepLabel(s end.Step) string {
	switch s {
	case end.None:
		return ""
	case end.Continue:
		return "Continue"
	case end.Resend:
		return "Send again"
	case end.Wait:
		return "Wait, then resend"
	case end.Compact:
		return "Compact and resend"
	}
	return "Try again"
}
