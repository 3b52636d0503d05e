package web

import (
	"strings"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control"
)

// An agentName is how a page refers to an agent.
type agentName struct {
	ID string
	// Title is the first line of its first prompt, or else its id.
	Title string
	// Visible is set if the viewer can open its page, and Deleted if nobody can.
	Visible, Deleted bool
}

// isAgent reports whether the sender of a prompt is an agent, and not a person, a schedule or finis.
func isAgent(sender string) bool { return strings.HasPrefix(sender, supervisor.AgentPrefix) }

// nameOf asks about the agent on every look, and only then consults the cache.
// An agent may have been deleted from a terminal, or be beyond the viewer's rights.
func (d *dashboard) nameOf(r *request, id string) agentName {
	name, ok := r.agentNames[id]
	if ok {
		return name
	}
	name = agentName{ID: id, Title: id}
	_, err := do(r, control.FindAgent, control.Ref{ID: id})
	switch {
	case err == nil:
		name.Visible = true
		name.Title = d.title(r, id)
	case control.AsError(err).Kind == control.NotFound:
		name.Deleted = true
		d.titles.Remove(id)
	}
	r.agentNames[id] = name
	return name
}

// title is for an agent that an operation has just shown to the viewer. A prompt may be long, so its title is cached.
func (d *dashboard) title(r *request, id string) string {
	if title, ok := d.titles.Get(id); ok {
		return title
	}
	prompt, _ := do(r, control.FirstPrompt, control.Ref{ID: id}) // without one, the id serves
	title := firstLine(prompt)
	if title == "" {
		return id
	}
	d.titles.Add(id, title)
	return title
}
