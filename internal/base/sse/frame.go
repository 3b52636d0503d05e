// Package sse reads and writes server-sent events, as model providers really
// send them. Reading is one step for each read of the source, so that a relay
// can flush once for all the events that arrived together.
package sse

import "bytes"

// A Frame is one event.
type Frame struct {
	// Event is the event's name. An "error:" field, which some servers send in
	// place of "data:", gives the name "error".
	Event []byte
	Data  []byte
	// Bare is set if Data came with no field name, as Gemini's errors do.
	Bare bool
	// CRLF is set if the frame's lines ended in a carriage return.
	CRLF bool
}

// Clone returns a frame that owns its bytes.
func (f Frame) Clone() Frame {
	own := append(append(make([]byte, 0, len(f.Event)+len(f.Data)), f.Event...), f.Data...)
	f.Event, f.Data = own[:len(f.Event)], own[len(f.Event):]
	return f
}

// Append writes the frame in the plain form that every SDK reads.
func (f Frame) Append(dst []byte) []byte {
	eol := "\n"
	if f.CRLF {
		eol = "\r\n"
	}
	if len(f.Event) > 0 {
		dst = append(append(append(dst, "event: "...), f.Event...), eol...)
	}
	for rest, more := f.Data, true; more; {
		var line []byte
		line, rest, more = bytes.Cut(rest, []byte{'\n'})
		dst = append(append(append(dst, "data: "...), line...), eol...)
	}
	return append(dst, eol...)
}

// Open starts an event, which is unnamed if name is empty. Append one line of
// data, then call [Close].
func Open(dst []byte, name string) []byte {
	if name != "" {
		dst = append(append(append(dst, "event: "...), name...), '\n')
	}
	return append(dst, "data: "...)
}

// Close ends the event that [Open] started.
func Close(dst []byte) []byte { return append(dst, "\n\n"...) }
