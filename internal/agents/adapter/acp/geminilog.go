package acp

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/llm"
)

const (
	// logPatience is how long a call's record may lag behind the turn's result.
	logPatience = 5 * time.Second
	logPoll     = 5 * time.Millisecond
)

// A callLog is Gemini CLI's telemetry, kept in a local file without prompts.
// Nothing else in it tells a whole answer from one that was cut off or refused.
// (--record-responses would, but turns off what a Google login's admin has set.)
type callLog struct {
	file   string
	offset int64
	since  time.Time
}

// newCallLog returns the log with the variables that ask for it, or nil if the
// user has a use of their own for the telemetry, which has one destination.
func newCallLog(h *agent.Host) (*callLog, []string) {
	if h.StateDir == "" || ownTelemetry(h) {
		return nil, nil
	}
	l := &callLog{file: filepath.Join(h.StateDir, "gemini-calls.log")}
	return l, []string{
		"GEMINI_TELEMETRY_ENABLED=true",
		"GEMINI_TELEMETRY_TARGET=local",
		"GEMINI_TELEMETRY_OUTFILE=" + l.file,
		"GEMINI_TELEMETRY_LOG_PROMPTS=false",
		"GEMINI_TELEMETRY_TRACES_ENABLED=false",
		"GEMINI_TELEMETRY_USE_CLI_AUTH=false",
		"OTEL_BLRP_SCHEDULE_DELAY=1",
	}
}

// A call is a model call that Gemini CLI got an answer to.
type call struct {
	Event   string    `json:"event.name"`
	Time    time.Time `json:"event.timestamp"`
	Session string    `json:"session.id"`
	Role    string    `json:"role"`
	// Finishes has a word for each piece of the answer, which is "stop" unless that says otherwise.
	Finishes []string `json:"finish_reasons"`
	Input    int64    `json:"input_token_count"`
	Output   int64    `json:"output_token_count"`
	Cached   int64    `json:"cached_content_token_count"`
	Thoughts int64    `json:"thoughts_token_count"`
}

const callEvent = "gemini_cli.api_response"

var finishes = map[string]end.Reason{"length": end.MaxTokens, "content_filter": end.Refusal, "error": end.Error}

// calls is what the log has on a turn.
type calls struct {
	used llm.Usage
	// last is the last call of the main loop, or nil if its record did not come.
	last *call
}

// begin starts a turn, and keeps the file from growing past one.
func (l *callLog) begin() {
	if l == nil {
		return
	}
	l.since = time.Now().Truncate(time.Millisecond)
	if os.Truncate(l.file, 0) == nil {
		l.offset = 0
	}
}

// await returns the turn's calls, once so many of the main loop's are there.
func (l *callLog) await(ctx context.Context, session string, want int) (all calls) {
	if l == nil {
		return all
	}
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	for {
		for _, c := range l.read() {
			if c.Session != session || c.Time.Before(l.since) { // its tools inherit the variables
				continue
			}
			all.used = all.used.Add(geminiUsage(c.Input, c.Cached, c.Output, c.Thoughts))
			if c.Role == "main" {
				all.last, want = &c, want-1
			}
		}
		if want <= 0 {
			return all
		}
		select {
		case <-ctx.Done():
			return calls{used: all.used}
		case <-time.After(logPoll):
		}
	}
}

// read returns the calls that have been written whole since the last read.
func (l *callLog) read() (found []call) {
	f, err := os.Open(l.file)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, _ := io.ReadAll(io.NewSectionReader(f, l.offset, 1<<30)) // the rest comes with the next read
	closing := []byte("\n}\n")                                     // of a record, whose members are indented
	for record := range bytes.SplitAfterSeq(text, closing) {
		if !bytes.HasSuffix(record, closing) {
			break
		}
		l.offset += int64(len(record))
		if !bytes.Contains(record, []byte(callEvent)) {
			continue
		}
		if c := jsonrpc.Decode[call](jsonrpc.Decode[meta](record)["attributes"]); c.Event == callEvent {
			found = append(found, c)
		}
	}
	return found
}

// geminiUsage takes Google's counts, whose input holds what was cached, and whose output lacks the thoughts.
func geminiUsage(input, cached, output, thoughts int64) llm.Usage {
	return llm.Usage{
		Input:     max(0, input-cached),
		CacheRead: cached,
		Output:    output + thoughts,
		Reasoning: thoughts,
		Source:    llm.Reported,
	}
}

// doubt weighs the end_turn with which Gemini CLI also answers after a cut-off, a refusal or a cut stream.
func (p *progress) doubt(e agent.Ended, last *call, counted bool) agent.Ended {
	if last != nil {
		if i := slices.IndexFunc(last.Finishes, func(word string) bool { return finishes[word] != "" }); i >= 0 {
			return agent.Ended{Ending: end.Ending{Reason: finishes[last.Finishes[i]], Native: last.Finishes[i]}}
		}
	}
	switch unfinished := !counted || p.counting && !p.finished; {
	case unfinished && last != nil && len(last.Finishes) > 0:
		e.Ending.Reason, e.Vague = end.Disconnected, true
	case unfinished:
		e.Ending.Reason = end.Unknown
	case last == nil:
		e.Vague = true
	}
	return e
}
