package standin

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Servers lists the stand-ins.
var Servers = []Server{
	{Name: "vllm", reasoning: field("reasoning"), calls: inPieces, usage: apart, rules: []rule{
		efforts("Input should be 'low', 'medium' or 'high'"),
		noDeveloper("Unexpected message role."),
		systemFirst("System message must be at the beginning."),
		window(60000),
	}},
	{Name: "ollama", calls: allAtIndexZero, usage: apart, rules: []rule{
		without("reasoning_effort", `"llama3.1:8b" does not support thinking`),
	}},
	{Name: "lmstudio", calls: inPieces, usage: apart, rules: []rule{
		noDeveloper("Error rendering prompt with jinja template: Only user, assistant and tool roles are supported, " +
			"got system."),
		alternating("Error rendering prompt with jinja template: After the optional system message, conversation " +
			"roles must alternate user and assistant roles except for tool calls and results."),
	}},
	{Name: "deepseek", reasoning: field("reasoning_content"), calls: inPieces, usage: withFinish, rules: []rule{
		noDeveloper("messages[0].role: unknown variant `developer`, expected one of `system`, `user`, " +
			"`assistant`, `tool`"),
		ceiling(8192, "Invalid max_tokens value, the valid range of max_tokens is [1, %d]"),
		reasoningBack("The `reasoning_content` in the thinking mode must be passed back to the API."),
	}},
	{Name: "kimi", reasoning: field("reasoning_content"), calls: numberedAnew, usage: inChoice, rules: []rule{
		noDeveloper("Invalid request: unsupported role 'developer'"),
		fixedTemperature,
		reasoningBack("thinking is enabled but reasoning_content is missing in assistant tool call message at index 2"),
	}},
	{Name: "glm", reasoning: field("reasoning_content"), calls: whole, usage: withFinish, rules: []rule{
		noDeveloper("Incorrect role information"),
	}},
	{Name: "qwen", reasoning: field("reasoning_content"), calls: withBlankIDs, usage: apart, rules: []rule{
		noDeveloper("developer is not one of ['system', 'assistant', 'user', 'tool', 'function']"),
		ceiling(16384, "InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, %d]"),
	}},
	{Name: "minimax", reasoning: inTags, calls: whole, usage: withFinish, rules: []rule{
		noDeveloper("invalid params, invalid role: developer (2013)"),
		systemFirst("invalid params, invalid chat setting (2013)"),
	}},
	{Name: "mistral", calls: whole, usage: withFinish, rules: []rule{mistralFields, mistralOrder}},
	{Name: "groq", reasoning: field("reasoning"), calls: whole, usage: underXGroq, rules: []rule{
		without("store", "property 'store' is unsupported"),
		without("reasoning_effort", "`reasoning_effort` is not supported with this model"),
		ceiling(8192, "`max_completion_tokens` must be less than or equal to `%d`"),
		noReasoningContent,
	}},
	{Name: "xai", reasoning: field("reasoning_content"), calls: whole, usage: apart, rules: []rule{
		without("reasoning_effort", "Model grok-4 does not support parameter reasoningEffort."),
		without("presence_penalty", "Model grok-4 does not support parameter presencePenalty."),
	}},
	{Name: "perplexity", calls: whole, usage: withFinish, rules: []rule{
		alternating("After the (optional) system message(s), user or tool message(s) should alternate with " +
			"assistant message(s)."),
	}},
	{Name: "openrouter", reasoning: signed, calls: inPieces, usage: apart, rules: []rule{signatureBack}},
}

// How servers send reasoning.

func field(name string) func(string) object {
	return func(thought string) object { return object{name: thought} }
}

func inTags(thought string) object { return object{"content": "<think>" + thought + "</think>\n\n"} }

const signature = "c2lnbmVkIGJ5IHRoZSBtb2RlbA=="

func signed(thought string) object {
	detail := object{"type": "reasoning.text", "text": thought, "signature": signature, "format": "anthropic-claude-v1"}
	return object{"reasoning": thought, "reasoning_details": []object{detail}}
}

// How servers send tool calls.

func fragment(index int, id, name, args string) object {
	return object{"index": index, "id": id, "type": "function", "function": object{"name": name, "arguments": args}}
}

func whole(n int, c Call) []object { return []object{fragment(n, c.ID, c.Name, c.Args)} }

func allAtIndexZero(_ int, c Call) []object { return whole(0, c) }

func inPieces(n int, c Call) []object {
	return []object{
		fragment(n, c.ID, c.Name, ""),
		{"index": n, "function": object{"arguments": c.Args[:3]}},
		{"index": n, "function": object{"arguments": c.Args[3:]}},
	}
}

func withBlankIDs(n int, c Call) []object {
	return []object{fragment(n, c.ID, c.Name, c.Args[:3]), fragment(n, "", "", c.Args[3:]), fragment(n, "", "", "")}
}

func numberedAnew(n int, c Call) []object {
	c.ID = fmt.Sprint(c.Name, ":", n)
	return inPieces(n, c)
}

// Where servers put the usage.

func finishing(finish string) object {
	return object{"index": 0, "delta": object{}, "finish_reason": finish}
}

func apart(finish string, counts object) []object {
	return []object{{"choices": []object{finishing(finish)}}, {"choices": []object{}, "usage": counts}}
}

func withFinish(finish string, counts object) []object {
	return []object{{"choices": []object{finishing(finish)}, "usage": counts}}
}

func underXGroq(finish string, counts object) []object {
	return []object{{"choices": []object{finishing(finish)}, "x_groq": object{"usage": counts}}}
}

func inChoice(finish string, counts object) []object {
	choice := finishing(finish)
	choice["usage"] = counts
	return []object{{"choices": []object{choice}}}
}

// What servers reject.

func rejectIf(broken bool, message string) *rejection {
	if !broken {
		return nil
	}
	return &rejection{
		http.StatusBadRequest, object{"error": object{"type": "invalid_request_error", "message": message}},
	}
}

func anyMessage(message string, broken func(i int, m Message) bool) rule {
	return func(r *Request) *rejection {
		for i, m := range r.Messages {
			if broken(i, m) {
				return rejectIf(true, message)
			}
		}
		return nil
	}
}

func without(field, message string) rule {
	return func(r *Request) *rejection { return rejectIf(r.has(field), message) }
}

func efforts(message string) rule {
	return func(r *Request) *rejection {
		known := slices.Contains([]string{"", `"low"`, `"medium"`, `"high"`}, string(r.fields["reasoning_effort"]))
		return rejectIf(!known, "1 validation error: {'loc': ('body', 'reasoning_effort'), 'msg': \""+message+"\"}")
	}
}

func ceiling(most int, format string) rule {
	return func(r *Request) *rejection { return rejectIf(r.ceiling() > most, fmt.Sprintf(format, most)) }
}

func window(size int) rule {
	const format = "'max_tokens' or 'max_completion_tokens' is too large: %d. This model's maximum context length is " +
		"%d tokens and your request has %d input tokens"
	return func(r *Request) *rejection {
		return rejectIf(r.tokens()+r.ceiling() > size, fmt.Sprintf(format, r.ceiling(), size, r.tokens()))
	}
}

func fixedTemperature(r *Request) *rejection {
	broken := r.has("temperature") && string(r.fields["temperature"]) != "1"
	return rejectIf(broken, "invalid temperature: only 1 is allowed for this model")
}

func noDeveloper(message string) rule {
	return anyMessage(message, func(_ int, m Message) bool { return m.Role == "developer" })
}

func systemFirst(message string) rule {
	return anyMessage(message, func(i int, m Message) bool { return i > 0 && m.Role == "system" })
}

func reasoningBack(message string) rule {
	return anyMessage(message, func(_ int, m Message) bool {
		return len(m.ToolCalls) > 0 && (m.ReasoningContent == nil || *m.ReasoningContent == "")
	})
}

var noReasoningContent = anyMessage(
	"'messages.2' : for 'role:assistant' the following must be satisfied[('messages.2' : property "+
		"'reasoning_content' is unsupported)]",
	func(_ int, m Message) bool { return m.ReasoningContent != nil })

// signatureBack is Claude's rule, which holds only while it is asked to think.
func signatureBack(r *Request) *rejection {
	unsigned := func(m Message) bool {
		return len(m.ToolCalls) > 0 && !strings.Contains(encode(m.ReasoningDetails), signature)
	}
	broken := r.has("reasoning_effort") && slices.ContainsFunc(r.Messages, unsigned)
	return rejectIf(broken, "Expected `thinking` or `redacted_thinking`, but found `tool_use`")
}

// alternating counts as Mistral's templates do: tool calls and their results are no turns.
func alternating(message string) rule {
	return func(r *Request) *rejection {
		turns := 0
		for i, m := range r.Messages {
			if i == 0 && m.Role == "system" || m.Role == "tool" || len(m.ToolCalls) > 0 {
				continue
			}
			if m.Role != []string{"user", "assistant"}[turns%2] {
				return rejectIf(true, message)
			}
			turns++
		}
		return nil
	}
}

var mistralTakes = strings.Fields(`model messages stream max_tokens temperature top_p stop random_seed tools tool_choice
	parallel_tool_calls response_format presence_penalty frequency_penalty n prediction safe_prompt prompt_mode`)

func mistralFields(r *Request) *rejection {
	var detail []object
	for _, name := range slices.Sorted(maps.Keys(r.fields)) {
		if !slices.Contains(mistralTakes, name) {
			location := []string{"body", name}
			detail = append(detail, object{
				"type": "extra_forbidden", "loc": location, "msg": "Extra inputs are not permitted",
			})
		}
	}
	if detail == nil {
		return nil
	}
	return &rejection{http.StatusUnprocessableEntity, object{"object": "error", "message": object{"detail": detail}}}
}

var mistralID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

func mistralOrder(r *Request) *rejection {
	previous := ""
	for i, m := range r.Messages {
		switch {
		case m.Role == "developer":
			return rejectIf(true, "Input tag 'developer' found using 'role' does not match any of the expected tags")
		case previous == "tool" && (m.Role == "user" || m.Role == "system"):
			return rejectIf(true, "Unexpected role '"+m.Role+"' after role 'tool'")
		case m.Role == "tool" && !mistralID.MatchString(m.ToolCallID):
			return rejectIf(true, "Tool call id was "+m.ToolCallID+" but must be a-z, A-Z, 0-9, with a length of 9.")
		case m.Role == "assistant" && i == len(r.Messages)-1 && !m.Prefix:
			return rejectIf(true, "Expected last role User or Tool (or Assistant with prefix True) for serving")
		}
		previous = m.Role
	}
	return nil
}
