package codex

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"os"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// A rollout is Codex's own log of a thread. Its protocol has no item for a command that the
// sandbox stops, nor for a call that Codex refuses, so such a call and its output are read from there.
type rollout struct {
	file   string
	offset int64
	// calls are those whose output has not been read, and reported has the ids of those that had an item.
	calls    map[string]rolloutItem
	reported map[string]bool
}

// A rolloutItem is a tool call, or its output.
type rolloutItem struct {
	Type      string `json:"type"`
	Call      string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Script    string `json:"input"`
	// Output is a string, or a list of texts.
	Output jsontext.Value `json:"output"`
}

// openRollout returns the log in file, from its present end.
func openRollout(file string) *rollout {
	r := &rollout{file: file, calls: map[string]rolloutItem{}, reported: map[string]bool{}}
	if info, err := os.Stat(file); err == nil {
		r.offset = info.Size()
	}
	return r
}

// stopped returns the calls that failed without an item since it was last asked, each with its result.
func (r *rollout) stopped() (events []agent.Event) {
	for line := range bytes.Lines(r.read()) {
		if !bytes.Contains(line, []byte(`"call_id"`)) {
			continue
		}
		item := jsonrpc.Decode[struct {
			Item rolloutItem `json:"payload"`
		}](line).Item
		switch item.Type {
		case "function_call", "custom_tool_call":
			r.calls[item.Call] = item
		case "function_call_output", "custom_tool_call_output":
			if !r.reported[item.Call] {
				events = append(events, r.calls[item.Call].failure(item.text())...)
			}
			delete(r.calls, item.Call)
			delete(r.reported, item.Call)
		}
	}
	return events
}

// read returns the whole lines that are new. Without the log, only these calls go unreported.
func (r *rollout) read() []byte {
	f, err := os.Open(r.file)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, _ := io.ReadAll(io.NewSectionReader(f, r.offset, math.MaxInt64-r.offset)) // the rest comes with the next read
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	r.offset += int64(len(text))
	return text
}

var (
	// failedCommand matches the head of a command's output, whose id and timing differ at each call.
	failedCommand = regexp.MustCompile(`(?s)^Chunk ID: .*?\nProcess exited with code [1-9].*?\nOutput:\n`)
	// refusedCall matches what Codex tells the model about a call that it did not carry out.
	refusedCall  = regexp.MustCompile(`^(\w+( verification)? failed|failed to |unsupported |approval policy is |\w+ rejected)`)
	sandboxWords = regexp.MustCompile(`Read-only file system|Operation not permitted|Permission denied`)
	varying      = regexp.MustCompile(`Wall time:? [\d.]+ seconds\n?|"(chunk_id|wall_time_seconds)":[^,}]*,?`)
)

// failure returns the events for a call with that output, if it failed.
func (call rolloutItem) failure(output string) []agent.Event {
	name, input := call.Name, cmp.Or(call.Script, call.Arguments)
	if call.Name == "exec_command" {
		name = "shell"
		input = cmp.Or(jsonrpc.Decode[struct {
			Command string `json:"cmd"`
		}]([]byte(call.Arguments)).Command, input)
	}
	switch {
	case call.Name == "":
		return nil // it was made before the log was opened
	case refusedCall.MatchString(output):
	case call.Name == "exec_command" && failedCommand.MatchString(output):
		output = failedCommand.ReplaceAllString(output, "")
	case call.Name == "exec" && sandboxWords.MatchString(output): // a script, whose other commands have items
		name = "script"
		output = varying.ReplaceAllString(output, "")
	default:
		return nil
	}
	return []agent.Event{
		agent.ToolCall{ID: call.Call, Name: name, Input: input},
		agent.ToolResult{ID: call.Call, Output: output, Failed: true},
	}
}

func (i rolloutItem) text() string {
	return cmp.Or(jsonrpc.Decode[string](i.Output), joinTexts(jsonrpc.Decode[[]input](i.Output)))
}
