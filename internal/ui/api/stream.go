package api

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/control"
)

const (
	streamType = "text/event-stream"
	streamDoc  = "Server-sent events. The data of each unnamed event is this JSON. " +
		"The last event is named `end`, or `error` with a failure; a stream without either was cut."
	keepAlive = 15 * time.Second
)

// ErrCut means that a stream stopped before its last event.
var ErrCut = errors.New("the connection to finis broke")

// A Stream is an operation whose answers come one by one, as server-sent events.
type Stream[In, Item any] struct {
	description
	operation *control.Op[In, iter.Seq2[Item, error]]
}

func stream[In, Item any](path string, operation *control.Op[In, iter.Seq2[Item, error]]) Stream[In, Item] {
	o := Stream[In, Item]{describe("GET "+path, operation), operation}
	o.out = reflect.TypeFor[Item]()
	o.mediaType = streamType
	endpoints = append(endpoints, o)
	return o
}

func (o Stream[In, Item]) serve(w http.ResponseWriter, r *http.Request, s *control.Service, p control.Principal) error {
	var in In
	if err := o.read(w, r, &in); err != nil {
		return err
	}
	items, err := o.operation.Do(r.Context(), s, p, in)
	if err != nil {
		return err
	}
	events := openEvents(w)
	defer events.close()
	for item, err := range items {
		if err == nil {
			err = events.send("", item)
		}
		if err != nil {
			_ = events.send("error", failure{*control.AsError(err)}) // the caller may have gone
			return nil
		}
	}
	_ = events.send("end", control.None{})
	return nil
}

// An eventWriter keeps a quiet stream open through proxies.
type eventWriter struct {
	mu    sync.Mutex // guards the rest
	w     http.ResponseWriter
	quiet *time.Timer // nil once closed
}

func openEvents(w http.ResponseWriter) *eventWriter {
	setHeaders(w, streamType)
	w.Header().Set("X-Accel-Buffering", "no")
	e, comment := &eventWriter{w: w}, []byte(":\n\n")
	e.mu.Lock()
	// A caller that has gone ends the request's context.
	e.quiet = time.AfterFunc(keepAlive, func() { _ = e.write(comment) })
	e.mu.Unlock()
	_ = e.write(comment)
	return e
}

func (e *eventWriter) send(name string, v any) error {
	data, err := encode(v)
	if err != nil {
		return err
	}
	return e.write(sse.Close(append(sse.Open(nil, name), data...)))
}

func (e *eventWriter) write(frame []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.quiet == nil {
		return io.ErrClosedPipe
	}
	e.quiet.Reset(keepAlive)
	if _, err := e.w.Write(frame); err != nil {
		return err
	}
	return http.NewResponseController(e.w).Flush()
}

func (e *eventWriter) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.quiet.Stop()
	e.quiet = nil
}

// Open runs the operation through c. Range over the items once; an error is the last.
func (o Stream[In, Item]) Open(ctx context.Context, c *Client, in In) (iter.Seq2[Item, error], error) {
	if c.local != nil {
		return o.operation.Do(ctx, c.local, c.caller, in)
	}
	resp, err := c.send(ctx, o.description, &in) //nolint:bodyclose // the iterator closes it
	if err != nil {
		return nil, err
	}
	return func(yield func(Item, error) bool) {
		defer resp.Body.Close()
		if err := readEvents(resp.Body, func(item Item) bool { return yield(item, nil) }); err != nil {
			yield(*new(Item), err)
		}
	}, nil
}

func readEvents[Item any](body io.Reader, take func(Item) bool) error {
	for frame, err := range sse.Frames(body) {
		if err != nil {
			break
		}
		switch string(frame.Event) {
		case "end":
			return nil
		case "error":
			var f failure
			if err := json.Unmarshal(frame.Data, &f); err != nil {
				return ErrCut
			}
			return &f.Error
		}
		var item Item
		if json.Unmarshal(frame.Data, &item) != nil {
			break
		}
		if !take(item) {
			return nil
		}
	}
	return ErrCut
}
