package pirpc

import (
	"regexp"
	"time"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

func (s *Session) handle(f *frame) {
	r := s.run
	switch f.Type {
	case "response":
		s.response(f)
	case "extension_ui_request":
		s.request(f)
	case "extension_error", "rpc_frame_error":
		s.notice(jsonrpc.Decode[string](f.Error))
	case "notice":
		s.notice(jsonrpc.Decode[string](f.Message))
	case "command_output":
		r.Emit(agent.Text{Text: f.Text + "\n"})
	case "compaction_end", "auto_compaction_end":
		if f.Result.Kind() == '{' { // a compaction that failed has none
			jsonrpc.Decode[message](f.Result).Usage.report(r.Turn, r.last.Model)
			r.compacted()
		}
		s.notice(f.ErrorMessage)
	case "prompt_result":
		if r.Open() && f.ID == r.ID && f.local() && !r.started {
			s.end(handled(r.Prompt))
		}
	case "agent_start":
		r.started = r.Open() && !r.Compact
		if r.started && r.interrupted {
			s.abort()
		}
	case s.launch.Settled:
		if r.started && (f.Terminal == nil || *f.Terminal) {
			s.end(ending(r.last, r.answer, f.Aborted))
		}
	default:
		if r.started {
			r.progress(f)
		}
	}
}

func (s *Session) response(f *frame) {
	switch r := s.run; {
	case f.ID == startID:
		select {
		case s.answers <- f:
		default:
		}
	case !r.Open():
	case f.ID == r.ID+abortSuffix && f.Success && r.started: // OMP says no more if it was between two calls
		s.end(ending(r.last, r.answer, true))
	case f.ID != r.ID:
	case !f.Success:
		s.end(refused(jsonrpc.Decode[string](f.Error), r.Compact))
	case r.Compact:
		r.compacted()
		s.end(compacted)
	case jsonrpc.Decode[outcome](f.Data).local() && !r.started:
		s.end(handled(r.Prompt))
	}
}

// compacted reports a compaction. Pi tells of one that was asked for twice, and OMP once.
func (r *run) compacted() {
	if !r.Compact || !r.summarized {
		r.summarized = true
		r.Emit(agent.Compacted{})
	}
}

// wallTime is what OMP adds to a command's output.
var wallTime = regexp.MustCompile(`\n\nWall time: [\d.]+ seconds`)

func (r *run) progress(f *frame) {
	switch f.Type {
	case "turn_start":
		if r.last.StopReason != "error" { // or else this is a retry
			r.Emit(agent.Step{})
		}
		r.streamed, r.answer = false, note{}
	case "message_update":
		switch f.Update.Type {
		case "text_delta":
			r.streamed = true
			r.Emit(agent.Text{Text: f.Update.Delta})
		case "thinking_delta":
			r.Emit(agent.Reasoning{Text: f.Update.Delta})
		}
	case "message_end":
		if m := jsonrpc.Decode[message](f.Message); m.Role == "assistant" {
			r.answered(m)
		}
	case "tool_execution_start":
		r.Emit(agent.ToolCall{ID: f.ToolID, Name: f.Tool, Input: string(f.Args)})
	case "tool_execution_end":
		delete(r.approvals.previews, f.ToolID)
		output := wallTime.ReplaceAllString(jsonrpc.Decode[message](f.Result).text(), "")
		r.Emit(agent.ToolResult{ID: f.ToolID, Output: output, Failed: f.IsError})
	case "tool_stream_update":
		if p := jsonrpc.Decode[preview](f.Preview); !p.Partial && len(p.Files) > 0 {
			r.approvals.previews[f.ToolID] = p.Files
			r.approvals.release(f.ToolID)
		}
	case "auto_retry_start":
		cause := failure(message{ErrorMessage: f.ErrorMessage, ErrorFlags: r.last.ErrorFlags}, r.answer)
		r.Emit(agent.Retry{Cause: cause.Ending, Wait: time.Duration(f.DelayMS) * time.Millisecond})
	}
}

func (r *run) answered(m message) {
	if !r.streamed {
		if text := m.text(); text != "" {
			r.Emit(agent.Text{Text: text})
		}
	}
	m.Usage.report(r.Turn, m.Model)
	m.Content = nil
	r.last = m
}

func (s *Session) noted(n note) {
	r := s.run
	if n.Status != 0 {
		r.answer = n
	}
	if n.Approval != nil {
		r.approvals.announced = append(r.approvals.announced, *n.Approval)
	}
	if n.File != "" {
		s.host.Emit(agent.Conversation{ID: n.File})
	}
	if n.Entry != "" && !r.marked { // later prompts of a turn are the agent's own
		r.marked = true
		r.Emit(agent.Mark{Value: n.Entry})
	}
}

func (s *Session) notice(text string) {
	if text != "" {
		s.host.Emit(agent.Notice{Text: text})
	}
}

func (s *Session) end(e agent.Ended) {
	s.withdraw()
	s.run.Emit(e)
}
