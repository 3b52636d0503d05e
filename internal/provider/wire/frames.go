package wire

import (
	"bytes"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
)

// A Stage is the place of a frame in its stream.
type Stage uint8

// The stages.
const (
	Preamble Stage = iota // nothing that the model wrote has come yet
	Content
	Tail  // it carries or follows the last finish value, or is the terminator
	Fatal // it is an error, and is not to be passed on
)

// Frame gives f to d, and returns its stage.
func (r *Reading) Frame(d Decoder, f sse.Frame) Stage {
	piecesBefore := r.pieces
	finishedBefore := r.choices.finished
	r.frames++
	r.frameHasCount = false
	r.replacement = nil

	r.decode(d, f)

	hasContent := r.pieces > piecesBefore
	hasFinish := r.choices.finished > finishedBefore
	if r.frameHasCount {
		r.countIsStale = false
	} else if hasContent {
		r.countIsStale = true
	}
	switch {
	case r.fault != nil:
		return Fatal
	case r.done, r.choices.settled() && (hasFinish || !hasContent):
		return Tail
	case r.HasContent():
		return Content
	}
	return Preamble
}

func (r *Reading) decode(d Decoder, f sse.Frame) {
	switch {
	case string(f.Event) == "error", f.Bare && isErrorBody(f.Data):
		r.Fail(f.Data)
	case f.Bare && r.frames == 1 && jsonx.Check(f.Data) == nil:
		// The server ignored the request for a stream, and sent one body.
		r.Body(d, f.Data)
		if r.finish == "" && r.fault == nil {
			r.Foreign()
		}
	case f.Bare:
		r.Foreign()
	default:
		if err := d.Frame(f); err != nil {
			r.reject(end.MalformedResponse)
		}
	}
}

// Body gives a whole buffered answer to d.
func (r *Reading) Body(d Decoder, body []byte) {
	r.frames = 1
	r.done = true
	if isWebPage(body) {
		r.Foreign()
	} else if err := d.Body(body); err != nil {
		r.reject(end.MalformedResponse)
	}
}

// Over reports whether nothing more is to be read.
func (r *Reading) Over() bool { return r.done || r.fault != nil }

// Replace says that the frame being read would mislead a caller, and gives the data to pass on instead.
func (r *Reading) Replace(data []byte) { r.replacement = data }

// Passable returns the frame that was last read as a caller of the same dialect should get it.
func (r *Reading) Passable(f sse.Frame) sse.Frame {
	if r.replacement != nil {
		f.Data = r.replacement
	}
	return f
}

func isWebPage(body []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) }

func isErrorBody(body []byte) bool {
	if field := jsonx.Member(body, "error"); field != nil && string(field) != "null" {
		return true
	}
	return ParseFault(body).Status != 0
}
