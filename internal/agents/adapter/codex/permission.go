package codex

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// Codex's requests.
const (
	askCommand  = "item/commandExecution/requestApproval"
	askChange   = "item/fileChange/requestApproval"
	askAccess   = "item/permissions/requestApproval"
	askMCP      = "mcpServer/elicitation/request"
	askQuestion = "item/tool/requestUserInput"
)

type ask struct {
	id     jsontext.Value
	method string
	approval
}

// asked takes a request of Codex's. A reply fails only if the process is gone,
// which is reported anyway.
func (s *session) asked(t *turn, r jsonrpc.Request) {
	a := ask{id: r.ID, method: r.Method}
	known := slices.Contains([]string{askCommand, askChange, askAccess, askMCP, askQuestion}, r.Method)
	if !known || jsonrpc.Unmarshal(r.Params, &a.approval) != nil {
		_ = s.conn.Refuse(r.ID, &jsonrpc.Error{Code: jsonrpc.MethodNotFound, Message: "not supported"})
		return
	}
	isForm := r.Method == askMCP && a.Meta.Kind == "" // which yes or no cannot fill in
	if !t.Open() || isForm {
		_ = s.conn.Reply(r.ID, a.denial())
		return
	}
	if r.Method == askQuestion {
		s.asks.Store(string(r.ID), a)
		t.Emit(a.question())
		return
	}
	p := a.permission(s.host, t.changes[a.ItemID])
	if s.host.Granted(p) {
		_ = s.conn.Reply(r.ID, a.consent())
		return
	}
	p.ID = string(r.ID)
	s.asks.Store(p.ID, a)
	t.Emit(p)
}

// permission says all that a request would do. A request for a change names only the item that has it.
func (a ask) permission(h *agent.Host, changes []fileChange) (p agent.Permission) {
	switch a.method {
	case askChange:
		p = agent.Permission{Tool: "apply_patch", Detail: showChanges(changes), Files: changedFiles(changes)}
		if a.GrantRoot != "" {
			p.Files = nil
			p.Detail = paragraphs(p.Detail, "It also asks to write anywhere in "+a.GrantRoot)
		}
	case askAccess:
		p = agent.Permission{Tool: "request_permissions", Detail: string(a.Permissions)}
	case askMCP:
		p = agent.Permission{Tool: a.Server, Detail: paragraphs(a.Message, string(a.Meta.Arguments))}
	default:
		p = h.Shell("shell", script(a.Command), a.Dir)
		if more := paragraphs(string(a.Network), string(a.MorePermissions)); more != "" {
			p.Command = ""
			p.Detail = paragraphs(p.Detail, "It also asks for "+more)
		}
	}
	if a.Reason != "" {
		p.Detail = paragraphs(p.Detail, "Its reason: "+a.Reason)
	}
	return p
}

// paragraphs joins the texts that say something.
func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(s string) bool { return s == "" || s == "null" }), "\n\n")
}

// showChanges returns a unified diff. Codex gives hunks for an update, and the
// whole text for a file that is added or deleted.
func showChanges(changes []fileChange) string {
	var shown strings.Builder
	for _, c := range changes {
		switch c.Kind.Type {
		case "add": // which may overwrite a file
			shown.WriteString(agent.WriteDiff(c.Path, c.Diff))
		case "delete":
			shown.WriteString(c.Path + " is deleted.\n")
			if c.Diff != "" {
				shown.WriteString(agent.Diff(c.Path, c.Diff, ""))
			}
		default:
			shown.WriteString("--- " + c.Path + "\n+++ " + c.Path + "\n" + strings.TrimSuffix(c.Diff, "\n") + "\n")
		}
	}
	return shown.String()
}

func changedFiles(changes []fileChange) (files []string) {
	for _, c := range changes {
		files = append(files, c.Path)
		if c.Kind.MovedTo != "" {
			files = append(files, c.Kind.MovedTo)
		}
	}
	return files
}

var (
	shellCall = regexp.MustCompile(`^(?:/usr)?/bin/(?:ba|z)?sh -l?c `)
	// wordPiece matches the next piece of a quoted word: in single quotes, in double quotes, or bare.
	wordPiece = regexp.MustCompile(`^(?s:'([^']*)'|"((?:[^"\\]|\\.)*)"|([^\s'"\\]+))`)
	escaped   = regexp.MustCompile("\\\\([\"\\\\$`])")
)

// script returns the command that the model wrote. Codex reports it as the quoted
// argument of the system's shell. Any other command line is returned as it is.
func script(commandLine string) string {
	call := shellCall.FindString(commandLine)
	if call == "" {
		return commandLine
	}
	var word strings.Builder
	for rest := commandLine[len(call):]; rest != ""; {
		piece := wordPiece.FindStringSubmatch(rest)
		if piece == nil {
			return commandLine
		}
		word.WriteString(piece[1] + escaped.ReplaceAllString(piece[2], "$1") + piece[3])
		rest = rest[len(piece[0]):]
	}
	return word.String()
}

func (a ask) question() agent.Question {
	q := agent.Question{ID: string(a.id)}
	for _, asked := range a.Questions {
		item := agent.QuestionItem{Text: asked.Text}
		for _, option := range asked.Options {
			item.Choices = append(item.Choices, option.Label)
		}
		q.Items = append(q.Items, item)
	}
	return q
}

// take returns an open request, which is then closed.
func (s *session) take(id string) (ask, bool) {
	stored, open := s.asks.LoadAndDelete(id)
	a, _ := stored.(ask)
	return a, open
}

// Permit implements [agent.Session].
func (s *session) Permit(ctx context.Context, id string, d agent.Decision) error {
	if d == agent.Deny {
		return s.Deny(ctx, id, "")
	}
	a, open := s.take(id)
	switch {
	case !open:
		return nil
	case a.method == askPlan:
		return s.approvePlan()
	}
	return s.conn.Reply(a.id, a.consent())
}

// Deny implements [agent.Denier]. Codex's denials have no words, so a reason joins the turn as a prompt.
func (s *session) Deny(ctx context.Context, id, reason string) error {
	a, open := s.take(id)
	switch {
	case !open:
		return nil
	case a.method == askPlan:
		return s.rejectPlan(reason)
	case reason != "":
		_ = s.Steer(ctx, agent.Denial(reason)) // fails only if the turn or the process is over
	}
	return s.conn.Reply(a.id, a.denial())
}

// Answer implements [agent.Answerer].
func (s *session) Answer(_ context.Context, id, text string) error {
	a, open := s.take(id)
	if !open {
		return nil
	}
	reply := answer{Answers: map[string]answers{}}
	for i, text := range a.question().Answers(text) {
		reply.Answers[a.Questions[i].ID] = answers{[]string{text}}
	}
	return s.conn.Reply(a.id, reply)
}

func (a ask) consent() answer {
	switch a.method {
	case askAccess:
		return answer{Permissions: a.Permissions, Scope: "turn"}
	case askMCP:
		return answer{Action: "accept"}
	}
	return answer{Decision: "accept"}
}

func (a ask) denial() answer {
	switch a.method {
	case askAccess:
		return answer{Permissions: jsontext.Value("{}"), Scope: "turn"}
	case askMCP:
		return answer{Action: "decline"}
	case askQuestion:
		return answer{Answers: map[string]answers{}}
	}
	return answer{Decision: "decline"}
}
