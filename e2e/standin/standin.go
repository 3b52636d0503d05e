// Package standin imitates the servers that speak Chat Completions in their own way. Each rejects, in its own words,
// what the real one is documented or reported to reject, and streams its answers as the real one does.
//
// It uses encoding/json and nothing of finis, so it shares none of finis's mistakes.
package standin

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// A Server is one kind of provider.
type Server struct {
	Name  string
	rules []rule
	// reasoning returns the delta that carries the model's reasoning, if it has any.
	reasoning func(thought string) object
	// calls returns the deltas for the nth call of an answer.
	calls func(n int, c Call) []object
	// usage returns the chunks that end an answer.
	usage func(finish string, counts object) []object
}

type object = map[string]any

// A rule returns the server's rejection of a request, or nil.
type rule func(*Request) *rejection

type rejection struct {
	status int
	body   object
}

// A Request is what a server reads of one.
type Request struct {
	Messages []Message
	Tools    []struct{ Function struct{ Name string } }
	Stream   bool

	fields map[string]json.RawMessage
	size   int
}

// A Message is one of a request's.
type Message struct {
	Role             string
	Content          json.RawMessage
	Prefix           bool
	ReasoningContent *string           `json:"reasoning_content"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details"`
	ToolCallID       string            `json:"tool_call_id"`
	ToolCalls        []struct {
		ID string
	} `json:"tool_calls"`
}

// Results returns the tool results so far, as JSON.
func (r *Request) Results() (results []string) {
	for _, m := range r.Messages {
		if m.Role == "tool" {
			results = append(results, string(m.Content))
		}
	}
	return results
}

// A Call is a tool call of the model's.
type Call struct{ ID, Name, Args string }

// An Answer is what the model says to a request that the server takes.
type Answer struct {
	Text  string
	Calls []Call
}

// A Handler serves one server, with a script for its model.
type Handler struct {
	Server Server
	Script func(*Request) Answer

	mu         sync.Mutex
	rejections []string
}

// Rejections lists the errors that the server has given.
func (h *Handler) Rejections() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.rejections
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // one that broke off is not JSON
	req := &Request{size: len(body)}
	if json.Unmarshal(body, req) != nil || json.Unmarshal(body, &req.fields) != nil || len(req.Messages) == 0 {
		http.Error(w, "not a request", http.StatusBadRequest)
		return
	}
	for _, check := range h.Server.rules {
		if rejected := check(req); rejected != nil {
			h.reject(w, rejected)
			return
		}
	}
	answer := h.Script(req)
	counts := object{"prompt_tokens": req.tokens(), "completion_tokens": 20, "total_tokens": req.tokens() + 20}
	if !req.Stream { // only an agent's side calls, which have no tools
		choice := object{"message": object{"role": "assistant", "content": answer.Text}, "finish_reason": "stop"}
		fmt.Fprint(w, encode(object{"choices": []object{choice}, "usage": counts}))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, chunk := range h.Server.chunks(answer, counts) {
		chunk["id"] = "chatcmpl-1"
		chunk["object"] = "chat.completion.chunk"
		fmt.Fprintf(w, "data: %s\n\n", encode(chunk))
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func (h *Handler) reject(w http.ResponseWriter, r *rejection) {
	h.mu.Lock()
	h.rejections = append(h.rejections, encode(r.body))
	h.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	fmt.Fprint(w, encode(r.body))
}

// thought is all the reasoning that a model does.
const thought = "Let me look."

func (s *Server) chunks(a Answer, counts object) (chunks []object) {
	deltas := []object{{"role": "assistant"}}
	if s.reasoning != nil {
		deltas = append(deltas, s.reasoning(thought))
	}
	if a.Text != "" {
		deltas = append(deltas, object{"content": a.Text})
	}
	finish := "stop"
	for n, call := range a.Calls {
		finish = "tool_calls"
		for _, fragment := range s.calls(n, call) {
			deltas = append(deltas, object{"tool_calls": []object{fragment}})
		}
	}
	for _, delta := range deltas {
		chunks = append(chunks, object{"choices": []object{{"index": 0, "delta": delta}}})
	}
	return append(chunks, s.usage(finish, counts)...)
}

func encode(v any) string {
	text, _ := json.Marshal(v) // it is made of strings, numbers and maps
	return string(text)
}

func (r *Request) tokens() int { return r.size / 4 }

func (r *Request) has(field string) bool { return r.fields[field] != nil }

func (r *Request) ceiling() (tokens int) {
	for _, field := range []string{"max_tokens", "max_completion_tokens"} {
		_ = json.Unmarshal(r.fields[field], &tokens) // an absent one changes nothing
	}
	return tokens
}
