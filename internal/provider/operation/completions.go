package operation

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/go-faster/jx"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/chat"
	"github.com/finis/finis/internal/provider/wire/openai"
)

// completions is the codec of the older API for text. Its request has Chat's
// fields for all that bears on the cost, and its answer Chat's envelope.
type completions struct{}

// Scan implements [wire.Codec].
func (completions) Scan(_ wire.Endpoint, _ string, body []byte) (wire.Inbound, error) {
	in, err := chat.Dialect{}.Scan(wire.Endpoint{}, body)
	if err != nil {
		return nil, err
	}
	facts := in.Facts()
	facts.Choices = min(max(facts.Choices, 1), wire.MaxChoices) * max(countPrompts(jsonx.Member(body, "prompt")), 1)
	if facts.Choices > wire.MaxChoices {
		return nil, wire.Malformed("prompt", fmt.Sprintf("a call may ask for up to %d completions", wire.MaxChoices))
	}
	return completionsRequest{in}, nil
}

// countPrompts tells a list of prompts from one prompt that is a list of tokens.
func countPrompts(raw []byte) (n int64) {
	r := jsonx.Read(raw)
	for range r.Array() {
		if r.Kind() != jx.Number {
			n++
		}
	}
	return n
}

type completionsRequest struct{ wire.Inbound }

// Splice knows the ceiling only as max_tokens, whatever the provider's Chat API wants.
func (in completionsRequest) Splice(t *wire.Target) ([][]byte, error) {
	model := *t.Model
	model.Traits.MaxCompletionTokens = false
	own := t.Model
	t.Model = &model
	defer func() { t.Model = own }()
	return in.Inbound.Splice(t)
}

func (completionsRequest) Parse() (*wire.Parsed, error) { return nil, errNotTranslated() }

// NewDecoder implements [wire.Codec].
func (completions) NewDecoder(r *wire.Reading) wire.Decoder { return &completionsDecoder{to: r} }

type completionsDecoder struct {
	to *wire.Reading
	r  jsonx.Reader
}

var completionReasons = map[string]end.Reason{
	"stop": end.EndTurn, "eos": end.EndTurn, "length": end.MaxTokens, "content_filter": end.Refusal,
}

// Frame implements [wire.Decoder].
func (d *completionsDecoder) Frame(f sse.Frame) error {
	if bytes.HasPrefix(f.Data, []byte("[DONE]")) {
		d.to.Done()
		return nil
	}
	return d.Body(f.Data)
}

// Body implements [wire.Decoder].
func (d *completionsDecoder) Body(body []byte) error {
	r := &d.r
	r.Reset(body)
	for name := range r.Object() {
		if r.Null() {
			continue
		}
		switch string(name) {
		case "choices":
			d.to.Recognize()
			for i := range r.Array() {
				d.choice(int64(i))
			}
		case "usage":
			openai.ReadUsage(r, d.to)
		case "finis":
			d.to.Stated(r.Raw())
		case "error":
			d.to.Fail(body)
		}
	}
	return r.End()
}

func (d *completionsDecoder) choice(index int64) {
	r := &d.r
	var finish []byte
	for name := range r.Object() {
		switch string(name) {
		case "index":
			index = r.Int()
		case "text":
			d.to.Text(r.Text())
		case "finish_reason":
			finish = r.Word()
		}
	}
	d.to.Choice(index)
	if len(finish) > 0 {
		d.to.FinishChoice(index, cmp.Or(completionReasons[string(finish)], end.Unknown), finish)
	}
}
