package operation

import (
	"bytes"
	"math"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/openai"
	"github.com/finis/finis/llm"
)

// A shape says how to tell an operation's whole answer, and how to read its usage.
type shape struct {
	// result, or otherResult, is the field that a whole JSON answer has.
	result, otherResult string
	// lastEvent ends the type of the event that completes a stream.
	lastEvent string
	// raw, if set, reads an answer that is not JSON.
	raw func(body []byte, to *wire.Reading)
	// rawIsText is set if such an answer may be text. Otherwise text is some proxy's message.
	rawIsText bool
	// makesImages is set if the result lists images, which may be billed by the piece.
	makesImages bool
	// inputOnly is set if all tokens are input. Some servers give only a total.
	inputOnly bool
	// quoted is set if the answer is a record of an earlier call, whose usage and error are not this one's.
	quoted bool
}

// A decoder reads one answer of a shape.
type decoder struct {
	*shape
	to *wire.Reading
}

// Raw implements [wire.RawDecoder].
func (d *decoder) Raw(mediaType string, body []byte) bool {
	if d.raw == nil || strings.HasSuffix(mediaType, "json") || mediaType == "text/html" {
		return false
	}
	// Some servers send JSON as plain text.
	if bytes.HasPrefix(body, []byte(`{`)) && jsonx.Check(body) == nil {
		return false
	}
	if !d.rawIsText && (strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "xml")) {
		d.to.Foreign()
		return true
	}
	d.raw(body, d.to)
	return true
}

// Frame implements [wire.Decoder].
func (d *decoder) Frame(f sse.Frame) error {
	if bytes.HasPrefix(f.Data, []byte("[DONE]")) {
		d.to.Done()
		return nil
	}
	kind, err := d.read(f.Data, true)
	if err != nil || kind == "" {
		return err
	}
	d.to.Recognize()
	d.to.Other("media")
	if d.lastEvent != "" && strings.HasSuffix(kind, d.lastEvent) {
		if d.makesImages {
			d.to.Extras().Units.Images++
		}
		d.to.Finish(end.EndTurn, nil)
	}
	return nil
}

// Body implements [wire.Decoder].
func (d *decoder) Body(body []byte) error {
	_, err := d.read(body, false)
	return err
}

// read takes a whole answer or an event, and returns an event's type.
func (d *decoder) read(data []byte, isEvent bool) (kind string, err error) {
	r := jsonx.Read(data)
	for name := range r.Object() {
		switch name := string(name); {
		case r.Null():
		case name == d.result, name == d.otherResult && name != "":
			if !isEvent { // the piece of a transcript in an event has the name of a whole one
				d.readResult(r)
			}
		case d.quoted:
		case name == "type":
			kind = string(r.Word())
		case name == "usage":
			d.readUsage(r.Raw())
		case name == "meta": // Cohere's
			d.readUsage(jsonx.Member(r.Raw(), "billed_units"))
		case name == "duration": // of a verbose transcript
			d.setSeconds(r.Float())
		case name == "error":
			d.to.Fail(data)
		}
	}
	return kind, r.End()
}

func (d *decoder) readResult(r *jsonx.Reader) {
	d.to.Recognize()
	if d.makesImages {
		var made int64
		for range r.Array() {
			made++
		}
		if made == 0 {
			d.to.Empty()
			return
		}
		d.to.Extras().Units.Images = made
	}
	d.to.Finish(end.EndTurn, nil)
}

func (d *decoder) readUsage(raw []byte) {
	if raw == nil {
		return
	}
	openai.ReadUsage(jsonx.Read(raw), d.to)
	u := &d.to.Usage
	if d.inputOnly {
		u.Input += u.Output
		u.Output = 0
		u.Reasoning = 0
	}
	if d.makesImages {
		text := wire.CountIn(jsonx.Read(jsonx.Member(raw, "output_tokens_details")), "text_tokens", 0)
		d.to.Extras().Share(llm.Image).Output = max(u.Output-text, 0)
	}
	r := jsonx.Read(raw)
	for name := range r.Object() {
		switch string(name) {
		case "input_tokens_details", "input_token_details":
			d.readInputMedia(r)
		case "seconds", "prompt_audio_seconds": // the second is Mistral's
			d.setSeconds(r.Float())
		case "search_units":
			d.to.Extras().Units.Queries = wire.ReadCount(r)
			u.Source = llm.Reported
		}
	}
}

func (d *decoder) readInputMedia(r *jsonx.Reader) {
	for name := range r.Object() {
		switch string(name) {
		case "image_tokens":
			d.to.Extras().Share(llm.Image).Input = wire.ReadCount(r)
		case "audio_tokens":
			d.to.Extras().Share(llm.Audio).Input = wire.ReadCount(r)
		}
	}
}

func (d *decoder) setSeconds(seconds float64) {
	if seconds > 0 && seconds < 1e9 {
		d.to.Extras().Units.Seconds = int64(math.Ceil(seconds))
		d.to.Usage.Source = llm.Reported
	}
}
