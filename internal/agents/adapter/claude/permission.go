package claude

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// The tools whose requests are not for permission to act.
const (
	questionTool = "AskUserQuestion"
	planTool     = "ExitPlanMode"
)

// toolInput has the members of the inputs that are shown in a form of their own.
type toolInput struct {
	Command     string `json:"command"`
	Unsandboxed bool   `json:"dangerouslyDisableSandbox"`

	File    string `json:"file_path"`
	Content string `json:"content"`
	Old     string `json:"old_string"`
	New     string `json:"new_string"`
	All     bool   `json:"replace_all"`

	Plan      string `json:"plan"`
	Questions []struct {
		Text    string `json:"question"`
		Options []struct {
			Label string `json:"label"`
		} `json:"options"`
	} `json:"questions"`
}

// asked takes a control request. An answer fails only if the process is gone,
// which is reported anyway.
func (s *session) asked(t *turn, id string, r request) {
	if r.Subtype != "can_use_tool" {
		_ = s.respond(response{Subtype: "error", RequestID: id, Error: "not supported"})
		return
	}
	if !t.Open() { // nobody is there to ask
		_ = s.deny(id, "")
		return
	}
	if r.Tool == questionTool {
		s.asks.Store(id, r)
		t.Emit(r.question(id))
		return
	}
	p := s.permission(r)
	if s.host.Granted(p) {
		_ = s.allow(id, r)
		return
	}
	p.ID = id
	s.asks.Store(id, r)
	t.Emit(p)
}

// permission says all that a request would do.
func (s *session) permission(r request) agent.Permission {
	whole := agent.Permission{Tool: r.Tool, Detail: string(r.Input)}
	var in toolInput
	if strings.HasPrefix(r.Tool, "mcp__") || r.Tool == "WebSearch" {
		whole.Always = agent.AnyUseOf(r.Tool)
		return whole
	}
	if jsonrpc.Unmarshal(r.Input, &in) != nil {
		return whole
	}
	file := s.host.Abs(in.File)
	switch {
	case r.Tool == "Bash" && in.Command != "" && !in.Unsandboxed:
		return s.host.Shell(r.Tool, in.Command, "")
	case r.Tool == "Write", r.Tool == "Edit" && in.Old == "":
		return agent.Permission{Tool: r.Tool, Files: []string{file}, Detail: agent.WriteDiff(file, in.Content+in.New)}
	case r.Tool == "Edit":
		diff := agent.ReplaceDiff(file, in.replacement(file))
		return agent.Permission{Tool: r.Tool, Files: []string{file}, Detail: diff}
	case r.Tool == planTool:
		return agent.Permission{Tool: "plan", Detail: cmp.Or(in.Plan, "It wrote no plan but its answer."), Plan: true}
	}
	return whole
}

// replacement is what Edit does. Text that is replaced with nothing takes the line's end with it.
func (in toolInput) replacement(file string) agent.Replacement {
	r := agent.Replacement{Old: in.Old, New: in.New, All: in.All}
	if in.New != "" || strings.HasSuffix(in.Old, "\n") {
		return r
	}
	text, _ := agent.ReadText(file) // the diff says if it cannot be read
	if strings.Contains(strings.ReplaceAll(text, "\r\n", "\n"), in.Old+"\n") {
		r.Old += "\n"
	}
	return r
}

func (r request) question(id string) agent.Question {
	q := agent.Question{ID: id}
	for _, asked := range jsonrpc.Decode[toolInput](r.Input).Questions {
		item := agent.QuestionItem{Text: asked.Text}
		for _, option := range asked.Options {
			item.Choices = append(item.Choices, option.Label)
		}
		q.Items = append(q.Items, item)
	}
	return q
}

// take returns an open request, which is then closed.
func (s *session) take(id string) (request, bool) {
	stored, open := s.asks.LoadAndDelete(id)
	r, _ := stored.(request)
	return r, open
}

// Permit implements [agent.Session].
func (s *session) Permit(ctx context.Context, id string, d agent.Decision) error {
	if d == agent.Deny {
		return s.Deny(ctx, id, "")
	}
	r, open := s.take(id)
	if !open {
		return nil
	}
	return s.allow(id, r)
}

// Deny implements [agent.Denier].
func (s *session) Deny(_ context.Context, id, reason string) error {
	if _, open := s.take(id); !open {
		return nil
	}
	return s.deny(id, reason)
}

// Answer implements [agent.Answerer]. The answers join the tool's input, by their questions.
func (s *session) Answer(_ context.Context, id, text string) error {
	r, open := s.take(id)
	if !open {
		return nil
	}
	q := r.question(id)
	answers := map[string]string{}
	for i, answer := range q.Answers(text) {
		answers[q.Items[i].Text] = answer
	}
	answered, err := json.Marshal(struct {
		Questions jsontext.Value    `json:"questions"`
		Answers   map[string]string `json:"answers"`
	}{jsonrpc.Decode[map[string]jsontext.Value](r.Input)["questions"], answers}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return s.decide(id, decision{Behavior: "allow", Input: answered})
}

func (s *session) allow(id string, r request) error {
	d := decision{Behavior: "allow", Input: r.Input}
	if r.Tool == planTool { // left to itself, Claude Code picks the mode that follows a plan
		d.Changes = []modeChange{{Type: "setMode", Destination: "session", Mode: workingMode(s.host.Mode)}}
	}
	return s.decide(id, d)
}

func (s *session) deny(id, reason string) error {
	return s.decide(id, decision{Behavior: "deny", Message: agent.Denial(reason)})
}

func (s *session) decide(id string, d decision) error {
	return s.respond(response{Subtype: "success", RequestID: id, Decision: d})
}
