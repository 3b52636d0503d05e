package clouds

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
)

// A converseRequest has the members that these tests send. Any other is refused.
type converseRequest struct {
	System   []converseBlock
	Messages []struct {
		Role    string
		Content []converseBlock
	}
	InferenceConfig struct {
		MaxTokens         int
		Temperature, TopP *float64
		StopSequences     []string
	}
	ToolConfig *struct {
		Tools []struct {
			CachePoint *struct{ Type, TTL string }
			ToolSpec   *struct {
				Name, Description string
				InputSchema       struct{ JSON json.RawMessage }
			}
		}
		ToolChoice json.RawMessage
	}
	AdditionalModelRequestFields, OutputConfig json.RawMessage
}

type converseBlock struct {
	Text       *string
	CachePoint *struct{ Type, TTL string }
	Image      *struct {
		Format string
		Source struct{ Bytes []byte }
	}
	ToolUse *struct {
		ToolUseID, Name string
		Input           object
	}
	ToolResult *struct {
		ToolUseID, Status string
		Content           []converseBlock
	}
	ReasoningContent *struct {
		ReasoningText struct{ Text, Signature string }
	}
}

// converse has the model answer in Anthropic's dialect, which has the same blocks under other names.
func (c *Cloud) converse(w http.ResponseWriter, r *http.Request, id string, body []byte, stream bool) error {
	var request converseRequest
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return err
	}
	messages, err := request.asMessages(id)
	if err != nil {
		return err
	}
	recorded := c.ask(r, "/v1/messages", marshal(messages))
	if recorded.Code != http.StatusOK {
		relay(w, recorded)
		return nil
	}
	var answer messagesAnswer
	if err := json.Unmarshal(recorded.Body.Bytes(), &answer); err != nil {
		return err
	}
	if stream {
		answer.writeEvents(w)
	} else {
		answer.writeWhole(w)
	}
	return nil
}

func (q *converseRequest) asMessages(model string) (object, error) {
	request := object{"model": model, "max_tokens": cmp.Or(q.InferenceConfig.MaxTokens, 5000)}
	system, err := q.asBlocks(q.System)
	if err != nil {
		return nil, err
	}
	if len(system) > 0 {
		request["system"] = system
	}
	var messages, tools []object
	for i, m := range q.Messages {
		if m.Role != []string{"user", "assistant"}[i%2] || len(m.Content) == 0 {
			return nil, errors.New(
				"a conversation must start with a user message and alternate, and no message may be empty",
			)
		}
		content, err := q.asBlocks(m.Content)
		if err != nil {
			return nil, err
		}
		messages = append(messages, object{"role": m.Role, "content": content})
	}
	if len(messages) == 0 {
		return nil, errors.New("a conversation must start with a user message")
	}
	request["messages"] = messages
	if q.ToolConfig == nil {
		return request, nil
	}
	for _, tool := range q.ToolConfig.Tools {
		if spec := tool.ToolSpec; spec != nil {
			tools = append(tools, object{"name": spec.Name, "input_schema": spec.InputSchema.JSON})
		}
	}
	request["tools"] = tools
	return request, nil
}

func (q *converseRequest) asBlocks(blocks []converseBlock) (all []object, err error) {
	for _, b := range blocks {
		switch {
		case b.Text != nil && strings.TrimSpace(*b.Text) == "":
			return nil, errors.New("the text field is blank")
		case b.Text != nil:
			all = append(all, object{"type": "text", "text": b.Text})
		case (b.ToolUse != nil || b.ToolResult != nil) && q.ToolConfig == nil:
			return nil, errors.New("the toolConfig field must be defined when using toolUse and toolResult blocks")
		case b.ToolUse != nil:
			all = append(
				all,
				object{"type": "tool_use", "id": b.ToolUse.ToolUseID, "name": b.ToolUse.Name, "input": b.ToolUse.Input},
			)
		case b.ToolResult != nil:
			content, err := q.asBlocks(b.ToolResult.Content)
			if err != nil {
				return nil, err
			}
			all = append(all, object{"type": "tool_result", "tool_use_id": b.ToolResult.ToolUseID, "content": content})
		case b.ReasoningContent != nil:
			thought := b.ReasoningContent.ReasoningText
			all = append(all, object{"type": "thinking", "thinking": thought.Text, "signature": thought.Signature})
		}
	}
	return all, nil
}

type messagesAnswer struct {
	Content []struct {
		Type, Text, Thinking, Signature, ID, Name string
		Input                                     json.RawMessage
	}
	StopReason string `json:"stop_reason"`
	Usage      struct {
		Input  int `json:"input_tokens"`
		Output int `json:"output_tokens"`
	}
}

func (a *messagesAnswer) usage() object {
	return object{
		"inputTokens":  a.Usage.Input,
		"outputTokens": a.Usage.Output,
		"totalTokens":  a.Usage.Input + a.Usage.Output,
	}
}

func (a *messagesAnswer) writeWhole(w http.ResponseWriter) {
	var content []object
	for _, b := range a.Content {
		content = append(content, map[string]object{
			"text": {"text": b.Text},
			"thinking": {
				"reasoningContent": object{"reasoningText": object{"text": b.Thinking, "signature": b.Signature}},
			},
			"tool_use": {"toolUse": object{"toolUseId": b.ID, "name": b.Name, "input": b.Input}},
		}[b.Type])
	}
	message := object{"role": "assistant", "content": content}
	writeJSON(w, object{"output": object{"message": message}, "stopReason": a.StopReason, "usage": a.usage()})
}

func (a *messagesAnswer) writeEvents(w http.ResponseWriter) {
	w.Header().Set("Content-Type", eventStream)
	writeEvent(w, "messageStart", object{"role": "assistant"})
	for i, b := range a.Content {
		delta := func(piece object) {
			writeEvent(w, "contentBlockDelta", object{"contentBlockIndex": i, "delta": piece})
		}
		switch b.Type {
		case "text":
			delta(object{"text": b.Text})
		case "thinking":
			delta(object{"reasoningContent": object{"text": b.Thinking}})
			delta(object{"reasoningContent": object{"signature": b.Signature}})
		case "tool_use":
			call := object{"toolUse": object{"toolUseId": b.ID, "name": b.Name}}
			writeEvent(w, "contentBlockStart", object{"contentBlockIndex": i, "start": call})
			delta(object{"toolUse": object{"input": string(b.Input[:1])}})
			delta(object{"toolUse": object{"input": string(b.Input[1:])}})
		}
		writeEvent(w, "contentBlockStop", object{"contentBlockIndex": i})
	}
	writeEvent(w, "messageStop", object{"stopReason": a.StopReason})
	writeEvent(w, "metadata", object{"usage": a.usage()})
}
