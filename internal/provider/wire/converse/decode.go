package converse

import (
	"bytes"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// redactedMark begins the state of reasoning that came encrypted, in place of a signature.
const redactedMark = "redacted:"

var reasons = map[string]end.Reason{
	"end_turn":                      end.EndTurn,
	"stop_sequence":                 end.StopSequence,
	"tool_use":                      end.ToolUse,
	"max_tokens":                    end.MaxTokens,
	"model_context_window_exceeded": end.ContextWindow,
	"guardrail_intervened":          end.Refusal,
	"content_filtered":              end.Refusal,
}

type decoder struct {
	out *wire.Reading
	r   jsonx.Reader
	// inServerTool is set in a block of a tool that the provider runs itself, whose input streams like a call's.
	inServerTool bool
	// signature is that of the reasoning in the open block.
	signature  []byte
	stopReason []byte
}

// NewDecoder implements [wire.Provider].
func (Dialect) NewDecoder(_ wire.Operation, r *wire.Reading) wire.Decoder {
	return &decoder{out: r}
}

// Frame implements [wire.Decoder].
func (d *decoder) Frame(f sse.Frame) error {
	var index int64
	var block []byte
	d.r.Reset(f.Data)
	for name := range d.r.Object() {
		switch string(name) {
		case "contentBlockIndex":
			index = d.r.Int()
		case "start", "delta":
			block = d.r.Raw()
		default:
			d.summary(name)
		}
	}
	if err := d.r.End(); err != nil {
		return err
	}
	switch string(f.Event) {
	case "messageStart":
	case "contentBlockStart", "contentBlockDelta":
		d.r.Reset(block)
		d.block(index, appendInput)
	case "contentBlockStop", "messageStop":
		d.endBlock()
	case "metadata":
		// Every whole stream ends on this event, so the stop reason waits for it.
		d.finish()
		d.out.Done()
	default:
		return nil
	}
	d.out.Recognize()
	return nil
}

// Body implements [wire.Decoder].
func (d *decoder) Body(body []byte) error {
	var output []byte
	d.r.Reset(body)
	for name := range d.r.Object() {
		if string(name) == "output" {
			output = d.r.Raw()
		} else {
			d.summary(name)
		}
	}
	if err := d.r.End(); err != nil {
		return err
	}
	if output == nil && len(d.stopReason) == 0 {
		return nil
	}
	d.out.Recognize()
	d.r.Reset(jsonx.Member(jsonx.Member(output, "message"), "content"))
	for i := range d.r.Array() {
		d.block(int64(i), setInput)
		d.endBlock()
	}
	d.finish()
	return nil
}

// summary reads a member that a buffered answer has at its top, and a stream in its last events.
func (d *decoder) summary(name []byte) {
	switch string(name) {
	case "stopReason":
		d.stopReason = bytes.Clone(d.r.Word())
	case "usage":
		d.usage()
	case "serviceTier":
		if tier := jsonx.Read(jsonx.Member(d.r.Raw(), "type")).Word(); string(tier) != "default" {
			d.out.Usage.Tier = wire.SafeToken(tier)
		}
	}
}

func (d *decoder) usage() {
	u := &d.out.Usage
	for name := range d.r.Object() {
		switch string(name) {
		case "inputTokens":
			u.Input = wire.ReadCount(&d.r)
			u.Source = llm.Reported
		case "outputTokens":
			u.Output = wire.ReadCount(&d.r)
		case "cacheReadInputTokens":
			u.CacheRead = wire.ReadCount(&d.r)
		case "cacheWriteInputTokens":
			u.CacheWrite = wire.ReadCount(&d.r)
		case "cacheDetails":
			for range d.r.Array() {
				detail := d.r.Raw()
				if string(jsonx.Member(detail, "ttl")) == `"1h"` {
					u.CacheWriteLong = wire.CountIn(jsonx.Read(detail), "inputTokens", 0)
				}
			}
		}
	}
	u.CacheWriteLong = min(u.CacheWriteLong, u.CacheWrite)
	d.out.Counted()
}

func (d *decoder) finish() {
	switch reason, known := reasons[string(d.stopReason)]; {
	case known:
		d.out.Finish(reason, d.stopReason)
	case string(d.stopReason) == "malformed_tool_use":
		d.out.AbortCall(d.stopReason)
	case string(d.stopReason) == "malformed_model_output":
		d.out.Abort(end.Error, d.stopReason)
	case len(d.stopReason) > 0:
		d.out.Finish(end.Unknown, d.stopReason)
	}
}

// block reads a whole content block, or the start or a piece of a streamed one.
func (d *decoder) block(index int64, takeInput func(*wire.Call, []byte)) {
	for name := range d.r.Object() {
		if d.r.Null() {
			continue
		}
		switch string(name) {
		case "text":
			d.out.Text(d.r.Text())
		case "reasoningContent":
			d.reasoning()
		case "toolUse":
			d.toolUse(index, takeInput)
		case "citationsContent":
			d.citedText()
		case "citation":
			d.out.Other("citations")
		default:
			d.out.Other(wire.SafeToken(name))
		}
	}
}

func (d *decoder) citedText() {
	d.out.Other("citations")
	content := jsonx.Read(jsonx.Member(d.r.Raw(), "content"))
	for range content.Array() {
		d.out.Text(jsonx.Read(jsonx.Member(content.Raw(), "text")).Text())
	}
}

func (d *decoder) reasoning() {
	d.out.Thinks = true
	for name := range d.r.Object() {
		if string(name) != "reasoningText" {
			d.reasoningPiece(name)
			continue
		}
		for name := range d.r.Object() { // a buffered answer has the pieces one level down
			d.reasoningPiece(name)
		}
	}
}

func (d *decoder) reasoningPiece(name []byte) {
	switch string(name) {
	case "text":
		d.out.Reasoning(d.r.Text())
	case "signature":
		d.signature = d.r.AppendText(d.signature)
	case "redactedContent":
		if len(d.signature) == 0 {
			d.signature = append(d.signature, redactedMark...)
		}
		d.signature = d.r.AppendText(d.signature)
	}
}

func (d *decoder) endBlock() {
	d.out.State(d.signature)
	d.signature = d.signature[:0]
	d.inServerTool = false
}

func (d *decoder) toolUse(index int64, takeInput func(*wire.Call, []byte)) {
	var id, tool, kind, input []byte
	for name := range d.r.Object() {
		switch string(name) {
		case "toolUseId":
			id = d.r.Word()
		case "name":
			tool = d.r.Word()
		case "type":
			kind = d.r.Word()
		case "input":
			input = d.r.Raw()
		}
	}
	if string(kind) == "server_tool_use" {
		d.inServerTool = true
		d.out.Other("server_tool_use")
		d.out.Summed = true
	}
	if d.inServerTool {
		return
	}
	call := d.out.Call(index)
	if len(id) > 0 || len(tool) > 0 {
		call.ID = string(id)
		call.Name = string(tool)
	}
	if input != nil && string(input) != "null" {
		takeInput(call, input)
	}
}

// setInput takes a buffered call's input, which is a JSON value.
func setInput(call *wire.Call, input []byte) { call.Args = bytes.Clone(input) }

// appendInput takes a piece of a streamed call's input, which is a string.
func appendInput(call *wire.Call, piece []byte) {
	call.Args = jsonx.Read(piece).AppendText(call.Args)
}
