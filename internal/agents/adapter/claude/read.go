package claude

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// A turn is a prompt, and what the reader has heard of it.
type turn struct {
	*agent.Turn
	prompt string // its uuid
	steers steers

	begun    bool   // what Claude Code says is about this prompt
	marked   bool   // its first entry in the conversation has been reported
	call     string // the id of the model's latest message
	streamed bool   // that message came in pieces
	unended  bool   // and has had no stop reason, so that another is a retry
	report   report
}

// read takes one line.
func (s *session) read(line []byte) {
	var l struct {
		header
		message
	}
	t := s.turn.Load()
	m := &l.message
	if jsonrpc.Unmarshal(line, &l) != nil {
		s.unreadable(t, line)
		return
	}
	if l.Parent != "" {
		t.subagent(l.Type, m)
		return
	}
	if plan := m.RateLimit.plan(); len(plan.Windows) > 0 {
		s.host.Emit(plan)
	}
	switch l.Type {
	case "control_response":
		// A proxy of the user's own may need no login.
		needsLogin := s.host.Gateway == nil && s.host.Getenv("ANTHROPIC_BASE_URL") == ""
		switch r := m.Response; {
		case r.RequestID != initializeID:
		case r.Error != "":
			s.settle(&jsonrpc.Error{Message: r.Error})
		case r.Response.Account == noAccount && needsLogin:
			s.settle(s.host.SignedOut())
		default:
			s.settle(nil)
		}
	case "control_request":
		s.asked(t, m.RequestID, m.Request)
	case "control_cancel_request":
		s.asks.Delete(m.RequestID)
		t.Emit(agent.Withdrawn{ID: m.RequestID})
	case "command_lifecycle":
		t.lifecycle(m)
	case "result":
		s.result(t, l.Subtype, m)
	default:
		if m.Replay && m.UUID == t.prompt {
			t.begun = true
		}
		if t.begun && t.Open() {
			s.progress(t, l.header, m)
		}
	}
}

// subagent takes a line of a sub-agent's, whose tool calls show and whose words do not.
func (t *turn) subagent(kind string, m *message) {
	if kind == "user" {
		t.toolResults(m.Message.Content)
		return
	}
	for _, b := range m.Message.Content {
		if b.Type == "tool_use" {
			t.Emit(agent.ToolCall{ID: b.ID, Name: b.Name, Input: string(b.Input), Subagent: true})
		}
	}
}

// unreadable keeps a line of an unforeseen shape from leaving anyone waiting.
func (s *session) unreadable(t *turn, line []byte) {
	var l struct {
		header
		RequestID string `json:"request_id"`
	}
	_ = jsonrpc.Unmarshal(line, &l) // without a type it is merely stray
	s.host.Stray(line)
	switch {
	case l.Type == "control_request":
		s.asked(t, l.RequestID, request{})
	case l.Type == "result" && l.Parent == "" && t.begun:
		t.Emit(agent.Ended{Ending: end.Ending{Reason: end.Unknown}})
	}
}

func (t *turn) lifecycle(m *message) {
	switch {
	case m.Command != t.prompt:
		if m.State != "queued" {
			t.steers.read(m.Command)
		}
	case m.State == "started":
		t.begun = true
	case m.State == "cancelled" && !t.begun: // no result will come
		t.Emit(agent.Ended{Ending: end.Ending{Reason: end.Provider, Native: m.State}})
	}
}

func (s *session) progress(t *turn, h header, m *message) {
	switch h.Type {
	case "stream_event":
		t.stream(&m.Event)
	case "assistant":
		t.assistant(m)
	case "user":
		t.toolResults(m.Message.Content)
		s.recorded(t, m)
	case "rate_limit_event":
		t.report.window = m.RateLimit
	case "system":
		t.system(h.Subtype, m)
		if h.Subtype == "compact_boundary" {
			t.Emit(agent.Compacted{})
			s.recorded(t, m)
		}
	}
}

// recorded notes a message that is now in the conversation. Until there is
// one, Claude Code has nothing to resume.
func (s *session) recorded(t *turn, m *message) {
	if m.Session != "" && m.Session != s.conversation {
		s.conversation = m.Session
		s.host.Emit(agent.Conversation{ID: m.Session})
	}
	if m.UUID != "" && !t.marked {
		t.marked = true
		t.Emit(agent.Mark{Value: m.UUID})
	}
}

func (t *turn) stream(e *streamEvent) {
	switch e.Type {
	case "message_start":
		t.begin(e.Message.ID, true)
	case "content_block_delta":
		t.say(e.Delta.Text, e.Delta.Thinking)
	case "message_delta":
		t.unended = t.unended && e.Delta.Stop == ""
	}
}

func (t *turn) begin(call string, streamed bool) {
	if !t.unended {
		t.Emit(agent.Step{})
	}
	t.call = call
	t.streamed = streamed
	t.unended = streamed
	t.report.fault = fault{}
}

func (t *turn) say(text, thinking string) {
	if thinking != "" {
		t.Emit(agent.Reasoning{Text: thinking})
	}
	if text != "" {
		t.Emit(agent.Text{Text: text})
	}
}

// assistant takes a whole block, whose text may have come in pieces already.
func (t *turn) assistant(m *message) {
	switch {
	case m.Kind != "" || m.Cause != "":
		t.report.fault = m.fault
		return
	case strings.HasPrefix(m.LocalOutput, "<local-command-stderr>"):
		t.report.commandFailed = true
		return
	case m.Message.Model == synthetic:
		t.say(m.Message.Content.text(), "")
		return
	case m.Message.ID != t.call && !m.Aborted:
		t.begin(m.Message.ID, false)
	}
	for _, b := range m.Message.Content {
		if b.Type == "tool_use" {
			t.Emit(agent.ToolCall{ID: b.ID, Name: b.Name, Input: string(b.Input)})
		} else if !t.streamed {
			t.say(b.Text, b.Thinking)
		}
	}
}

func (t *turn) toolResults(blocks content) {
	for _, b := range blocks {
		if b.Type == "tool_result" {
			var output content
			_ = jsonrpc.Unmarshal(b.Content, &output) // a tool may give nothing
			t.Emit(agent.ToolResult{ID: b.CallID, Output: output.text(), Failed: b.IsError})
		}
	}
}

func (t *turn) system(subtype string, m *message) {
	switch {
	case subtype == "api_retry":
		t.Emit(agent.Retry{Cause: retryCause(m), Wait: time.Duration(m.RetryDelayMS) * time.Millisecond})
	case m.CompactResult == "failed":
		t.report.compactFailed, t.report.compactError = true, m.CompactError
	case m.CompactResult != "":
		t.report.compactFailed = false
	}
}

func (s *session) result(t *turn, subtype string, m *message) {
	if !s.started {
		s.host.Emit(agent.Notice{Text: m.detail()})
		s.settle(notStarted(m))
		return
	}
	for _, model := range slices.Sorted(maps.Keys(m.Usage)) {
		s.unbilled = append(s.unbilled, m.Usage[model].event(model))
	}
	// Claude Code can begin a turn by itself, whose cost then goes with the next of ours.
	if !t.Open() || !t.answeredBy(m) {
		s.host.Emit(agent.Notice{Text: m.detail()})
		return
	}
	for _, u := range s.unbilled {
		t.Emit(u)
	}
	s.unbilled = nil
	s.asks.Clear()
	ended := t.report.ended(subtype, m)
	if m.LocalCommand != "" && ended.Ending.Finished() {
		if err := remember(s.host.Options, t.Prompt, m.Text); err != nil {
			t.Emit(agent.Notice{Text: "This choice lasts only as long as the process: " + err.Error()})
		}
	}
	s.noteLogEnd()
	if t.steers.finish() {
		t.Emit(ended)
	}
}

// answeredBy reports whether a result is that of one of the turn's prompts.
func (t *turn) answeredBy(m *message) bool {
	if len(m.Prompts) == 0 {
		return t.begun
	}
	return slices.Contains(m.Prompts, t.prompt) || slices.ContainsFunc(m.Prompts, t.steers.has)
}

func (u modelUsage) event(model string) agent.Usage {
	e := agent.Usage{Model: model, Tokens: llm.Usage{
		Input: u.Input, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, CacheWriteLong: u.CacheWriteLong,
		Output: u.Output, Reasoning: u.Thinking, Searches: u.Searches, Source: llm.Reported,
	}}
	// Claude Code makes up a price for a model that it does not know.
	if u.Cost != nil && *u.Cost >= 0 && u.CostBasis != "unknown" {
		e.Cost = new(money.USD(math.Round(*u.Cost * float64(money.Dollar))))
	}
	return e
}
