package web

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
	"github.com/finis/finis/money"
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
	return &page{template: "agent", Section: "agents", Title: data.Self.Title, Data: data}, d.sidebar(r, data)
}

func (d *dashboard) sidebar(r *request, data *agentsData) error {
	q := control.RosterQuery{Part: r.part(sidebarSize), Archived: r.query.Get("archived") != "", With: data.ID}
	roster, err := do(r, control.Roster, q)
	var place []string // so that the sidebar stays on its page
	if q.Archived {
		place = append(place, "archived=1")
	}
	if q.Skip > 0 {
		place = append(place, "page="+strconv.Itoa(q.Skip/q.Limit))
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

// title is the first line of an agent's first prompt.
func (d *dashboard) title(r *request, id string) string {
	title, ok := d.titles.Get(id)
	if !ok {
		prompt, _ := do(r, control.FirstPrompt, control.Ref{ID: id}) // the id serves
		if title = firstLine(prompt); title != "" {
			d.titles.Add(id, title)
		}
	}
	return cmp.Or(title, id)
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

func (r *request) dollars(name string) (*money.USD, error) {
	if r.field(name) == "" {
		return nil, nil
	}
	amount, err := money.Parse(r.field(name))
	if err != nil {
		return nil, control.Errorf(control.Invalid, "%s: %v", name, err)
	}
	return &amount, nil
}

func (r *request) launch() (in control.Launch, err error) {
	in = control.Launch{
		Kind: r.field("kind"), Prompt: r.PostFormValue("prompt"), Dir: r.field("cwd"), Model: r.field("model"),
		Mode: agent.Mode(r.field("mode")), Gateway: r.field("gateway") != "",
		Worktree: r.field("worktree") != "", Auto: r.field("auto") != "",
	}
	in.Budget, err = r.dollars("budget")
	return in, err
}

func (d *dashboard) run(_ http.ResponseWriter, r *request) (string, error) {
	in, err := r.launch()
	if err != nil {
		return "", err
	}
	started, err := do(r, control.Run, in)
	return "/agents/" + started.Agent, err
}

func (d *dashboard) order(_ http.ResponseWriter, r *request) (next string, err error) {
	ref := control.Ref{ID: r.PathValue("id")}
	switch verb := r.PathValue("verb"); verb {
	case "send", "replace":
		_, err = do(r, control.Send, control.Message{Ref: ref, Prompt: r.PostFormValue("prompt"), Replace: verb == "replace"})
	case "resume":
		_, err = do(r, control.Resume, control.Resumption{Ref: ref})
	case "stop":
		_, err = do(r, control.Stop, ref)
	case "reload":
		_, err = do(r, control.ReloadAgent, ref)
	case "permit":
		_, err = do(r, control.Permit, control.Answer{Ref: ref, Request: r.field("request"), Decision: agent.Decision(r.field("decision"))})
	case "rewind":
		var a supervisor.Agent
		a, err = do(r, control.Rewind, control.Rewinding{Ref: ref, To: r.field("to")})
		next = "/agents/" + a.ID // passages that had settled have changed
	case "archive", "delete":
		var gone control.Archived
		gone, err = do(r, control.Archive, control.Archiving{Ref: ref, Delete: verb == "delete"})
		d.titles.Remove(gone.ID)
		if next = "/"; gone.Worktree != nil {
			folder, branch := format.Remains(*gone.Worktree)
			r.notice = strings.TrimSpace(folder + " " + branch)
		}
	default:
		err = control.Errorf(control.NotFound, "an agent takes no such order")
	}
	return next, err
}
