package acp

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

type session struct {
	host    *agent.Host
	conn    *jsonrpc.Conn
	id      string
	gemini  bool
	images  bool     // the agent takes them
	log     *callLog // nil unless it is Gemini CLI with its own login
	updates atomic.Int64

	mu   sync.Mutex // guards turn and all that it holds
	turn *progress  // nil between turns
}

// progress is what has happened in a turn.
type progress struct {
	*agent.Turn
	stepping bool                 // the model call that is under way has been reported
	worked   bool                 // there was text or a tool call
	tools    map[string]*toolCall // by id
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
	Text string `json:"text,omitzero"`
	// An image has these instead.
	MediaType string `json:"mimeType,omitzero"`
	Data      string `json:"data,omitzero"`
}

func (s *session) Prompt(_ context.Context, t *agent.Turn) error {
	if len(t.Images) > 0 && !s.images {
		t.Emit(agent.Ended{Ending: end.Ending{Reason: end.InvalidRequest}, Detail: "The agent takes no images."})
		return nil
	}
	images, err := t.ReadImages()
	if err != nil {
		return err
	}
	prompt := []block{{Type: "text", Text: t.Prompt}}
	for _, image := range images {
		prompt = append(prompt, block{Type: "image", MediaType: image.MediaType, Data: image.Base64})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &progress{Turn: t, tools: map[string]*toolCall{}, asks: map[string]permission{}}
	s.turn = p
	s.log.begin()
	return s.conn.Go("session/prompt", struct {
		ID     string  `json:"sessionId"`
		Prompt []block `json:"prompt"`
	}{s.id, prompt}, func(result jsontext.Value, err error) {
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
		p.step()
		if u.What == "agent_message_chunk" {
			p.worked = true
			p.Emit(agent.Text{Text: b.Text})
		} else {
			p.Emit(agent.Reasoning{Text: b.Text})
		}
	case "tool_call", "tool_call_update":
		p.call(u)
		if u.Status == "completed" || u.Status == "failed" {
			p.result(u.ToolID, u.output(), u.Status == "failed")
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
