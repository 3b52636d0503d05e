package acp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// A toolCall is all that the agent has said of one. An update or a request for
// permission need carry only the id, and whatever has changed.
type toolCall struct {
	update
	running bool
}

// A toolContent is a piece of a tool call's content: words, or a change to a file.
type toolContent struct {
	Type    string  `json:"type"`
	Content block   `json:"content"`
	Path    string  `json:"path"`
	OldText *string `json:"oldText"`
	NewText string  `json:"newText"`
}

// call takes news of a tool call, and returns all that is known of it.
func (p *progress) call(u update) update {
	if known, ok := p.tools[u.ToolID]; ok && known.running {
		known.update = u.over(known.update)
		return known.update
	}
	if _, ended := p.tools[u.ToolID]; ended {
		return u
	}
	if !p.counting { // Gemini CLI runs the tools of one call one after another
		p.step()
	}
	p.tools[u.ToolID] = &toolCall{update: u, running: true}
	p.worked = true
	p.running++
	p.Emit(agent.ToolCall{ID: u.ToolID, Name: u.name(), Input: u.describe()})
	return u
}

func (p *progress) result(id, output string, failed bool) {
	call := p.tools[id]
	if call == nil || !call.running {
		return
	}
	*call = toolCall{} // only that it has ended is still needed
	p.running--
	p.stepping = p.running > 0
	p.Emit(agent.ToolResult{ID: id, Output: output, Failed: failed})
}

// over fills in what u leaves out from an earlier update.
func (u update) over(earlier update) update {
	u.Title = cmp.Or(u.Title, earlier.Title)
	u.Kind = cmp.Or(u.Kind, earlier.Kind)
	if !isSet(u.Input) {
		u.Input = earlier.Input
	}
	if !isSet(u.Content) {
		u.Content = earlier.Content
	}
	if u.Locations == nil {
		u.Locations = earlier.Locations
	}
	return u
}

func isSet(v jsontext.Value) bool { return len(v) > 0 && v.Kind() != 'n' }

func (u update) name() string { return cmp.Or(u.Kind, "tool") }

// describe shows the input beside the title, which may not tell all.
func (u update) describe() string {
	if !isSet(u.Input) {
		return u.Title
	}
	return strings.TrimSpace(u.Title + " " + string(u.Input))
}

// text joins the words and the diffs in a tool call's content. A change with no
// old text is shown by newFile.
func (u update) text(newFile func(path, text string) string) string {
	var pieces []string
	for _, c := range jsonrpc.Decode[[]toolContent](u.Content) {
		switch {
		case c.Type != "diff":
			pieces = append(pieces, c.Content.Text)
		case c.OldText == nil:
			pieces = append(pieces, newFile(c.Path, c.NewText))
		default:
			pieces = append(pieces, agent.Diff(c.Path, *c.OldText, c.NewText))
		}
	}
	return strings.TrimSpace(strings.Join(pieces, "\n"))
}

// output is what a call that has ended gave.
func (u update) output() string {
	return cmp.Or(u.text(func(path, text string) string { return agent.Diff(path, "", text) }), string(u.Output))
}

// files returns those that the call names, as its locations or in its diffs.
func (u update) files() (files []string) {
	for _, l := range u.Locations {
		files = append(files, l.Path)
	}
	for _, c := range jsonrpc.Decode[[]toolContent](u.Content) {
		if c.Type == "diff" && !slices.Contains(files, c.Path) {
			files = append(files, c.Path)
		}
	}
	return files
}
