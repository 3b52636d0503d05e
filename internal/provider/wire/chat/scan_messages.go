package chat

import (
	"bytes"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

func (in *inbound) message(r *jsonx.Reader) {
	var role, text []byte
	for name := range r.Object() {
		switch string(name) {
		case "role":
			role = r.Word()
		case "content":
			text = in.content(r)
		case "tool_calls":
			for range r.Array() {
				for name := range r.Object() {
					in.state(r, name)
				}
			}
		case "cache_control":
			in.cache(r)
		case "audio":
			in.facts.HasHiddenInput = in.facts.HasHiddenInput || !r.Null()
		default:
			in.state(r, name)
		}
	}
	if string(role) == "user" {
		in.facts.Opening(text)
	}
}

// state looks at a member of a message or of a tool call.
func (in *inbound) state(r *jsonx.Reader, name []byte) {
	switch string(name) {
	case "id", "tool_call_id":
		_, packed := wire.BareID(r.Word())
		in.suspect = in.suspect || packed
	case "reasoning_details":
		for range r.Array() {
			d := readDetail(r, nil)
			in.hasState = in.hasState || d.signed()
			in.suspect = in.suspect || d.sealed()
		}
	case "extra_content":
		if signature := readSignature(r); len(signature) > 0 {
			in.hasState = true
			in.suspect = in.suspect || wire.Suspect(signature)
		}
	}
}

// content returns the first text, raw.
func (in *inbound) content(r *jsonx.Reader) (text []byte) {
	if r.Kind() == jx.String {
		return r.Raw()
	}
	for range r.Array() {
		for name := range r.Object() {
			switch string(name) {
			case "text":
				if text == nil {
					text = r.Raw()
				}
			case "image_url":
				in.media(r, wire.Image)
			case "input_audio":
				in.media(r, wire.PlainAudio)
			case "audio_url", "video_url":
				in.media(r, wire.Recording)
			case "file":
				in.media(r, wire.Document)
			case "cache_control", "prompt_cache_breakpoint":
				in.cache(r)
			}
		}
	}
	return text
}

func (in *inbound) media(r *jsonx.Reader, kind wire.MediaKind) {
	size := 0
	measure := func(raw []byte) {
		size += inlineSize(raw)
		kind = wire.KindOfURL(raw, kind)
	}
	switch r.Kind() {
	case jx.Null:
		return
	case jx.String:
		measure(r.Raw())
	default:
		for name := range r.Object() {
			switch string(name) {
			case "url", "data", "file_data":
				measure(r.Raw())
			case "format":
				if format := string(r.Word()); kind == wire.PlainAudio && format != "wav" && format != "mp3" {
					kind = wire.Recording
				}
			}
		}
	}
	in.facts.AddMedia(kind, size)
}

// inlineSize is zero for a reference.
func inlineSize(raw []byte) int {
	head := raw[:min(len(raw), 16)]
	if isBlank(raw) || !bytes.HasPrefix(head, []byte(`"data:`)) && bytes.Contains(head, []byte(":")) {
		return 0
	}
	return len(raw)
}
