package codex

import (
	"cmp"
	"fmt"
	"strings"
	"time"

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
	ours := t.Open() && n.Thread == t.thread.id
	switch r.Method {
	case "warning":
		s.host.Emit(agent.Notice{Text: n.Message})
	case "account/rateLimits/updated":
		t.plan.windows = n.Limits.over(t.plan.windows)
		s.planUsed(n.Limits)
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
		} else if t.Open() && !ours {
			t.subagent(r.Method, &n.Item)
		}
	}
}

// subagent takes an item of another thread, whose tool calls show and whose words do not.
func (t *turn) subagent(method string, i *item) {
	call, isTool := i.call()
	switch {
	case isTool && method == "item/started":
		call.Subagent = true
		t.proposed(i)
		t.Emit(call)
	case isTool && method == "item/completed":
		t.Emit(i.result())
	}
}

func (l limits) over(windows [2]window) [2]window {
	return [2]window{cmp.Or(l.Primary, windows[0]), cmp.Or(l.Secondary, windows[1])}
}

// planUsed reports the state of the user's plan. Some models have further limits, under other ids.
func (s *session) planUsed(l limits) {
	if cmp.Or(l.ID, "codex") != "codex" {
		return
	}
	s.windows = l.over(s.windows)
	var used agent.Plan
	for _, w := range s.windows {
		if w.Minutes > 0 {
			used.Windows = append(used.Windows, w.event())
		}
	}
	if len(used.Windows) > 0 {
		s.host.Emit(used)
	}
}

func (w window) event() agent.PlanWindow {
	const hour, day = 60, 24 * 60
	e := agent.PlanWindow{Name: fmt.Sprintf("%dm", w.Minutes), Used: min(w.UsedPercent/100, 1)}
	switch {
	case w.Minutes == 7*day:
		e.Name = "week"
	case w.Minutes%day == 0:
		e.Name = fmt.Sprintf("%dd", w.Minutes/day)
	case w.Minutes%hour == 0:
		e.Name = fmt.Sprintf("%dh", w.Minutes/hour)
	}
	if w.ResetsAt > 0 {
		e.ResetsAt = time.Unix(w.ResetsAt, 0).UTC()
	}
	return e
}

// unreadable keeps an ending of an unforeseen shape from leaving the turn open.
func (s *session) unreadable(t *turn, r jsonrpc.Request) {
	var n struct {
		Thread string `json:"threadId"`
	}
	if r.Method == "turn/completed" && jsonrpc.Unmarshal(r.Params, &n) == nil && n.Thread == t.thread.id {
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
			s.host.Emit(agent.Conversation{ID: t.thread.id})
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
		s.completed(t, &n.Turn)
	}
}

func (s *session) completed(t *turn, state *turnState) {
	s.bill(t)
	t.reportStopped()
	s.asks.Clear()
	ended := state.ended(t.answered || t.Compact, t.plan)
	if t.proposal != "" && ended.Ending.Finished() && s.planning.Load() {
		s.proposePlan(t)
		return
	}
	t.Emit(ended)
}

func (t *turn) reportStopped() {
	for _, e := range t.thread.rollout.stopped() {
		t.Emit(e)
	}
}

// used takes a thread's usage. Codex sends it once a call's tools have run,
// and repeats it whenever something else about the thread changes.
func (s *session) used(t *turn, n *notification) {
	before, known := s.totals[n.Thread]
	s.totals[n.Thread] = n.Usage.Total
	u, main := n.Usage.Last, n.Thread == t.thread.id
	replayed := !known && (!t.Open() || main && n.TurnID != t.id)
	if before == n.Usage.Total || replayed || u.Input+u.Output == 0 {
		return
	}
	s.unbilled = append(s.unbilled, agent.Usage{Model: t.thread.model, Tokens: llm.Usage{
		Input: max(0, u.Input-u.CacheRead-u.CacheWrite), CacheRead: u.CacheRead, CacheWrite: u.CacheWrite,
		Output: u.Output, Reasoning: u.Reasoning, Source: llm.Reported,
	}})
	if !t.Open() { // a sub-agent can outlast its turn, and is then paid for with the next
		return
	}
	s.bill(t)
	if main && n.TurnID == t.id && !t.compacting {
		if !t.stepped { // the call left no item, as some tools do not
			t.answered = false
		}
		t.step()
		t.stepped = false
		t.reportStopped()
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
	case i.Type == "agentMessage", i.Type == "plan", i.Type == "reasoning":
		t.step()
		t.answered = t.answered && i.Type == "reasoning"
	case isTool:
		t.step()
		t.answered = false
		t.thread.rollout.reported[i.ID] = true
		t.proposed(i)
		t.Emit(call)
	}
}

// proposed remembers a file change, since the request to make it does not say what it is.
func (t *turn) proposed(i *item) {
	if len(i.Changes) > 0 {
		t.changes[i.ID] = i.Changes
	}
}

func (t *turn) itemCompleted(i *item) {
	switch _, isTool := i.call(); {
	case i.Type == "contextCompaction":
		t.compacting = false
		t.Emit(agent.Compacted{})
	case i.Type == "plan":
		t.answered = true
		t.proposal = i.Text
	case i.Type == "agentMessage":
		t.answered = true
		if t.streamed != i.ID && i.Text != "" {
			t.Emit(agent.Text{Text: i.Text})
		}
	case isTool:
		delete(t.changes, i.ID)
		t.Emit(i.result())
	}
}

func (i *item) result() agent.ToolResult {
	return agent.ToolResult{ID: i.ID, Output: i.output(), Failed: i.Status == "failed" || i.Status == "declined"}
}

func (i *item) call() (agent.ToolCall, bool) {
	c := agent.ToolCall{ID: i.ID}
	switch i.Type {
	case "commandExecution":
		c.Name, c.Input = "shell", script(i.Command)
	case "fileChange":
		c.Name, c.Input = "apply_patch", strings.Join(changedFiles(i.Changes), " ")+"\n"+showChanges(i.Changes)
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
		Content []input `json:"content"`
	}
	_ = jsonrpc.Unmarshal(i.Result, &mcp) // other tools have no such result
	return cmp.Or(i.Output, i.Error.Message, joinTexts(mcp.Content))
}

func joinTexts(parts []input) string {
	var texts []string
	for _, part := range parts {
		texts = append(texts, part.Text)
	}
	return strings.Join(texts, "\n")
}
