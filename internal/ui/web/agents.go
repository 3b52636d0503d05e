package web

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
)

const (
	sidebarSize = 30
	// How many entries a transcript opens with, and how far behind a live one may fall.
	storySize  = 80
	liveSize   = 1000
	maxIndent  = 3
	doingWidth = 80
)

// A line is an agent as the sidebar has it.
type line struct {
	Link, Title, Status, Tone, Age string
	// Doing is what it is asking, retrying or running.
	Doing    string
	Archived bool
	Depth    int
	// Work has its name, the size of its changes, and what they conflict with.
	Work    string
	Current bool
}

type agentsData struct {
	Lines []line
	More  bool
	// Listing is set where a phone shows the sidebar, and not what is beside it.
	Listing bool
	Form    launchForm
	// Plans say how much of each subscription is used.
	Plans []string

	control.Story
	Self    line
	Budget  *ledger.Budget
	Earlier string
}

// A launchForm is what the form for a new agent offers.
type launchForm struct {
	Kinds []control.AgentKind
	Teams []control.Key
	Dir   string
}

func (d *dashboard) launchForm(r *request) (f launchForm, err error) {
	if d.Demo {
		f.Dir = string(d.service.Home)
	}
	f.Kinds, err = do(r, control.AgentKinds, control.None{})
	if err != nil {
		return f, err
	}
	f.Teams, err = do(r, control.ListTeams, control.None{})
	return f, err
}

func (d *dashboard) agents(r *request) (*page, error) { return d.launcher(r, "Agents", true) }

func (d *dashboard) newAgent(r *request) (*page, error) { return d.launcher(r, "New agent", false) }

func (d *dashboard) launcher(r *request, title string, listing bool) (_ *page, err error) {
	data := &agentsData{Listing: listing}
	data.Form, err = d.launchForm(r)
	if err != nil {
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
	data.Story, err = do(r, control.ReadStory, q)
	if err != nil {
		return nil, err
	}
	r.from = data.Settled
	data.Self = d.line(r, data.Agent)
	data.Form.Kinds, err = do(r, control.AgentKinds, control.None{})
	if err != nil {
		return nil, err
	}
	if data.Start > 0 {
		data.Earlier = "/agents/" + data.ID + "?before=" + strconv.FormatInt(data.Start, 10)
	}
	if data.Spec.Budget != nil && !data.Archived {
		data.Budget, err = do(r, control.KeyBudget, control.KeyName{Name: data.ID})
		if err != nil {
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
	plans, plansErr := do(r, control.ListPlans, control.None{})
	for _, plan := range plans {
		data.Plans = append(data.Plans, format.Plan(plan, r.now))
	}
	err = cmp.Or(err, plansErr)
	return err
}

func (d *dashboard) line(r *request, a supervisor.Agent) line {
	l := line{
		Link:     "/agents/" + a.ID,
		Title:    d.title(r, a.ID),
		Age:      ago(a.UpdatedAt, r.now),
		Doing:    format.Doing(a, r.now, doingWidth),
		Work:     work(a),
		Archived: a.Archived,
	}
	l.Status, l.Tone = status(a, r.now)
	return l
}

func work(a supervisor.Agent) string {
	parts := []string{a.Name}
	if a.Changes != nil && a.Changes.Files > 0 {
		parts = append(parts, format.Changes(*a.Changes))
	}
	if a.MergedInto != "" {
		parts = append(parts, "merged into "+a.MergedInto)
	}
	parts = append(parts, format.Conflicts(a))
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}

// status returns an agent's state in words, and the class that colours it.
func status(a supervisor.Agent, now time.Time) (text, tone string) {
	tone = string(a.State)
	switch {
	case a.State == supervisor.Idle && a.Ending != nil && !a.Attached:
		return format.WithCheck(a.Ending.Describe(now), *a.Ending, a.LastCheck), string(a.Ending.Reason.Group())
	case a.HostDown:
		return "Its host is down", ""
	case a.Attached:
		return "Open in a terminal", "waiting"
	case a.Question != "":
		return "Has a question", tone
	case a.State == supervisor.NeedsInput:
		return "Needs your permission", tone
	case a.State == supervisor.Waiting && a.ForChildren:
		return "Waiting for its children", tone
	case a.State == supervisor.Waiting && !a.Until.IsZero():
		return "Waiting until " + format.When(a.Until, now), tone
	}
	return words(a.State), tone
}

// Revision changes whenever passages that had settled look different.
func (a *agentsData) Revision() string {
	rewound := 0
	for _, t := range a.Turns {
		if t.Rewound {
			rewound++
		}
	}
	return fmt.Sprint(rewound, a.Archived, a.Offers.Orders)
}

// A footer closes a turn.
type footer struct {
	supervisor.Turn
	Now time.Time
	// Summary is its ending in one line.
	Summary string
	// Offers are the agent's if this is its last turn, and otherwise none.
	Offers    control.Offers
	MayRewind bool
}

// Footer is for the passage that ends a turn.
func (a *agentsData) Footer(p control.Passage, now time.Time) footer {
	f := footer{Turn: p.Of, Now: now, MayRewind: a.Offers.Orders && p.Of.Rewindable}
	f.Ending = cmp.Or(f.Ending, p.Ending)
	f.Summary = format.WithCheck(f.Ending.Describe(now), *f.Ending, f.Check)
	if a.Turn == f.ID {
		f.Offers = a.Offers
	}
	return f
}
