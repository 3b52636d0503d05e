package codex

import (
	"cmp"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/llm"
)

// handle takes one message from Codex.
func (s *session) handle(r jsonrpc.Request) {
	t := s.turn.Load()
	if r.ID != nil {
		s.asked(t, r)
		return
	}
	var n notification
	if jsonrpc.Unmarshal(r.Params, &n) != nil {
		s.unreadable(t, r)
		return
	}
	ours := t.Open() && n.Thread == t.thread
	switch r.Method {
	case "warning":
		s.host.Emit(agent.Notice{Text: n.Message})
	case "account/rateLimits/updated":
		// An update is sparse: what it leaves out stands.
		t.plan.windows = [...]window{cmp.Or(n.Limits.Primary, t.plan.windows[0]), cmp.Or(n.Limits.Secondary, t.plan.windows[1])}
	case "serverRequest/resolved":
		if _, open := s.asks.LoadAndDelete(string(n.RequestID)); open {
			t.Emit(agent.Withdrawn{ID: string(n.RequestID)})
		}
	case "thread/tokenUsage/updated":
		s.used(t, &n)
	case "turn/started":
		if ours && t.id == "" {
			s.started(t, n.Turn.ID)
		}
	default:
		if ours && t.id != "" && t.id == cmp.Or(n.TurnID, n.Turn.ID) {
			s.progress(t, r.Method, &n)
		} else if t.Open() && r.Method == "item/started" { // a sub-agent may ask about it
			t.proposed(&n.Item)
		}
	}
}

// unreadable keeps an ending of an unforeseen shape from leaving the turn open.
func (s *session) unreadable(t *turn, r jsonrpc.Request) {
	var n struct {
		Thread string `json:"threadId"`
	}
	if r.Method == "turn/completed" && jsonrpc.Unmarshal(r.Params, &n) == nil && n.Thread == t.thread {
		t.Emit(agent.Ended{Ending: end.Ending{Reason: end.Unknown}, Detail: string(r.Params)})
	}
}

func (s *session) progress(t *turn, method string, n *notification) {
	switch method {
	case "item/started":
		t.itemStarted(&n.Item)
	case "item/completed":
		if !s.resumable { // a thread is on disk only once it has something in it
			s.resumable = true
			s.host.Emit(agent.Conversation{ID: t.thread})
		}
		t.itemCompleted(&n.Item)
	case "item/agentMessage/delta":
		t.streamed = n.ItemID
		t.Emit(agent.Text{Text: n.Delta})
	case "item/reasoning/summaryTextDelta", "item/reasoning/textDelta":
		t.Emit(agent.Reasoning{Text: n.Delta})
	case "error":
		if n.WillRetry {
			t.Emit(agent.Retry{Cause: n.Error.ended(t.plan).Ending})
		}
	case "turn/completed":
		s.bill(t)
		s.asks.Clear()
		t.Emit(n.Turn.ended(t.answered || t.Compact, t.plan))
	}
}

// used takes a thread's usage. Codex sends it once a call's tools have run,
// and repeats it whenever something else about the thread changes.
func (s *session) used(t *turn, n *notification) {
	before, known := s.totals[n.Thread]
	s.totals[n.Thread] = n.Usage.Total
	u, main := n.Usage.Last, n.Thread == t.thread
	replayed := !known && (!t.Open() || main && n.TurnID != t.id)
	if before == n.Usage.Total || replayed || u.Input+u.Output == 0 {
		return
	}
	s.unbilled = append(s.unbilled, agent.Usage{Tokens: llm.Usage{
		Input: max(0, u.Input-u.CacheRead-u.CacheWrite), CacheRead: u.CacheRead, CacheWrite: u.CacheWrite,
		Output: u.Output, Reasoning: u.Reasoning, Source: llm.Reported,
	}})
	if !t.Open() { // a sub-agent can outlast its turn, and is then paid for with the next
		return
	}
	if s.bill(t); main && n.TurnID == t.id && !t.compacting {
		if !t.stepped { // the call left no item, as some tools do not
			t.answered = false
		}
		t.step()
		t.stepped = false
	}
}

func (s *session) bill(t *turn) {
	for _, u := range s.unbilled {
		t.Emit(u)
	}
	s.unbilled = nil
}

func (t *turn) step() {
	if !t.stepped {
		t.stepped = true
		t.Emit(agent.Step{})
	}
}

func (t *turn) itemStarted(i *item) {
	switch call, isTool := i.call(); {
	case i.Type == "contextCompaction":
		t.compacting = true
	case i.Type == "agentMessage", i.Type == "reasoning":
		t.step()
		t.answered = t.answered && i.Type == "reasoning"
	case isTool:
		t.step()
		t.answered = false
		t.proposed(i)
		t.Emit(call)
	}
}

// proposed remembers a file change, since the request to make it does not say what it is.
func (t *turn) proposed(i *item) {
	if len(i.Changes) == 0 {
		return
	}
	var b strings.Builder
	for _, c := range i.Changes {
		b.WriteString(c.Path + "\n" + c.Diff)
	}
	t.changes[i.ID] = b.String()
}

func (t *turn) itemCompleted(i *item) {
	switch _, isTool := i.call(); {
	case i.Type == "contextCompaction":
		t.compacting = false
	case i.Type == "agentMessage":
		if t.answered = true; t.streamed != i.ID && i.Text != "" {
			t.Emit(agent.Text{Text: i.Text})
		}
	case isTool:
		delete(t.changes, i.ID)
		t.Emit(agent.ToolResult{ID: i.ID, Output: i.output(), Failed: i.Status == "failed" || i.Status == "declined"})
	}
}

func (i *item) call() (agent.ToolCall, bool) {
	c := agent.ToolCall{ID: i.ID}
	switch i.Type {
	case "commandExecution":
		c.Name, c.Input = "shell", i.Command
	case "fileChange":
		var paths []string
		for _, change := range i.Changes {
			paths = append(paths, change.Path)
		}
		c.Name, c.Input = "apply_patch", strings.Join(paths, " ")
	case "mcpToolCall":
		c.Name, c.Input = i.Server+"."+i.Tool, string(i.Arguments)
	case "collabAgentToolCall":
		c.Name, c.Input = i.Tool, i.Prompt
	case "webSearch", "imageView", "imageGeneration", "sleep":
		c.Name, c.Input = i.Type, cmp.Or(i.Query, i.Path)
	default:
		return c, false
	}
	return c, true
}

func (i *item) output() string {
	var mcp struct {
		Content []text `json:"content"`
	}
	_ = jsonrpc.Unmarshal(i.Result, &mcp) // other tools have no such result
	var texts []string
	for _, c := range mcp.Content {
		texts = append(texts, c.Text)
	}
	return cmp.Or(i.Output, i.Error.Message, strings.Join(texts, "\n"))
}
