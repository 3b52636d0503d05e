package acp

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

type session struct {
	host    *agent.Host
	conn    *jsonrpc.Conn
	id      string
	gemini  bool
	log     *callLog // nil unless it is Gemini CLI with its own login
	updates atomic.Int64

	mu   sync.Mutex // guards turn and all that it holds
	turn *progress  // nil between turns
}

// progress is what has happened in a turn.
type progress struct {
	*agent.Turn
	stepping bool            // the model call that is under way has been reported
	worked   bool            // there was text or a tool call
	tools    map[string]bool // by id, whether each is running
	running  int
	asks     map[string]permission
	steps    int

	// Gemini CLI marks the end of each model call, and tells of its retries.
	counting  bool // it has marked one
	finished  bool // and the latest
	repeats   int  // of answers that had begun
	announced bool // the repeat that is coming has been reported
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (s *session) Prompt(_ context.Context, t *agent.Turn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &progress{Turn: t, tools: map[string]bool{}, asks: map[string]permission{}}
	s.turn = p
	s.log.begin()
	return s.conn.Go("session/prompt", struct {
		ID     string  `json:"sessionId"`
		Prompt []block `json:"prompt"`
	}{s.id, []block{{"text", t.Prompt}}}, func(result jsontext.Value, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.withdraw()
		s.turn = nil
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
			p.spent(s.log.await(s.host.Context(), s.id, 0).used)
			t.Emit(refused(refusal))
		} else if err == nil {
			s.report(p, result)
		}
	})
}

func (s *session) Interrupt(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.withdraw()
	return s.conn.Notify("session/cancel", struct {
		ID string `json:"sessionId"`
	}{s.id})
}

func (s *session) handle(r jsonrpc.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r.Method == "session/update":
		s.updates.Add(1)
		var n struct {
			ID     string `json:"sessionId"`
			Update update `json:"update"`
		}
		if s.turn != nil && jsonrpc.Unmarshal(r.Params, &n) == nil && n.ID == s.id {
			s.update(s.turn, n.Update)
		}
	case r.ID == nil:
	case r.Method == "session/request_permission":
		s.ask(r)
	default:
		_ = s.conn.Refuse(r.ID, &jsonrpc.Error{Code: jsonrpc.MethodNotFound, Message: "Method not found"})
	}
}

// An update is a session/update, or the tool call in a permission request.
type update struct {
	What      string         `json:"sessionUpdate"`
	Content   jsontext.Value `json:"content"`
	ToolID    string         `json:"toolCallId"`
	Title     string         `json:"title"`
	Kind      string         `json:"kind"`
	Status    string         `json:"status"`
	Input     jsontext.Value `json:"rawInput"`
	Output    jsontext.Value `json:"rawOutput"`
	Locations []struct {
		Path string `json:"path"`
	} `json:"locations"`
	Meta jsontext.Value `json:"_meta"`
}

func (s *session) update(p *progress, u update) {
	if s.gemini && p.geminiUpdate(u) {
		return
	}
	switch u.What {
	case "agent_message_chunk", "agent_thought_chunk":
		var b block
		if jsonrpc.Unmarshal(u.Content, &b) != nil || b.Text == "" {
			return
		}
		if p.step(); u.What == "agent_message_chunk" {
			p.worked = true
			p.Emit(agent.Text{Text: b.Text})
		} else {
			p.Emit(agent.Reasoning{Text: b.Text})
		}
	case "tool_call", "tool_call_update":
		p.call(u)
		if u.Status == "completed" || u.Status == "failed" {
			p.result(u.ToolID, cmp.Or(u.text(), string(u.Output)), u.Status == "failed")
		}
	}
}

// step reports a model call. ACP has no word for one, so it is taken to be the
// first output of the turn, and the first after all running tools have returned.
func (p *progress) step() {
	p.announced = false
	if !p.stepping {
		p.stepping, p.finished = true, false
		p.steps++
		p.Emit(agent.Step{})
	}
}

func (p *progress) call(u update) {
	if _, known := p.tools[u.ToolID]; known {
		return
	}
	if !p.counting { // Gemini CLI runs the tools of one call one after another
		p.step()
	}
	p.tools[u.ToolID], p.worked = true, true
	p.running++
	p.Emit(agent.ToolCall{ID: u.ToolID, Name: cmp.Or(u.Kind, "tool"), Input: u.describe()})
}

func (p *progress) result(id, output string, failed bool) {
	if p.tools[id] {
		p.tools[id] = false
		p.running--
		p.stepping = p.running > 0
		p.Emit(agent.ToolResult{ID: id, Output: output, Failed: failed})
	}
}

// describe shows the input beside the title, which may not tell all.
func (u update) describe() string { return strings.TrimSpace(u.Title + " " + string(u.Input)) }

// text joins the words in a tool call's content.
func (u update) text() string {
	var parts []struct {
		Content block  `json:"content"`
		Path    string `json:"path"`
		NewText string `json:"newText"`
	}
	_ = jsonrpc.Unmarshal(u.Content, &parts) // content of another shape has no words for us
	var lines []string
	for _, part := range parts {
		lines = append(lines, cmp.Or(part.Content.Text, part.Path+"\n"+part.NewText))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
