package web

import (
	"context"
	"iter"
	"net/http"
	"time"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/provider/retry"
)

const eventStream = "text/event-stream"

const (
	// poll finds what sends no event: calls, budgets, and other hosts' agents.
	poll = 2 * time.Second
	// A stream rests after each look: at least this long, and restRatio times what the look took.
	rest      = 80 * time.Millisecond
	restRatio = 10
	// frameTimeout is how long a viewer may take to accept a frame.
	frameTimeout = 30 * time.Second
)

// live sends a page whenever it has changed, until the viewer leaves or the daemon stops.
func (d *dashboard) live(w http.ResponseWriter, r *request, v view) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if err := d.authenticate(r); err != nil {
		refuse(w, err)
		return
	}
	changed := watch(ctx, r)
	r.from = r.number("from")
	r.query.Del("from")
	out, last := http.NewResponseController(w), ""
	for {
		r.now = time.Now().In(r.now.Location())
		p, err := d.gather(r, v)
		var text string
		if err == nil {
			text, err = d.render(r, p)
		}
		if err != nil {
			if last == "" { // otherwise the script connects again, and hears why
				refuse(w, err)
			}
			return
		}
		frame := []byte(":\n\n") // keeps a proxy from closing the stream
		if text != last {
			frame = sse.Frame{Data: []byte(text)}.Append(nil)
			last = text
		}
		took := time.Since(r.now)
		w.Header().Set("Content-Type", eventStream)
		w.Header().Set("X-Accel-Buffering", "no")
		_ = out.SetWriteDeadline(time.Now().Add(frameTimeout))
		if _, err := w.Write(frame); err != nil || out.Flush() != nil {
			return
		}
		if !retry.Sleep(ctx, max(rest, restRatio*took)) {
			return
		}
		select {
		case <-changed:
		case <-time.After(poll):
		case <-d.Stopping:
			return
		case <-ctx.Done():
			return
		}
	}
}

// watch signals each event of any agent, and each entry of the page's own.
// A viewer who may not hear of agents gets no signal, and the page is polled.
func watch(ctx context.Context, r *request) <-chan struct{} {
	changed := make(chan struct{}, 1)
	if events, err := control.Events.Do(ctx, r.service, r.who, control.None{}); err == nil {
		go signal(changed, events)
	}
	if r.Pattern != "GET /agents/{id}" {
		return changed
	}
	query := control.LogQuery{Subject: control.Subject{ID: r.PathValue("id")}, Tail: 1, Follow: true}
	if entries, err := control.Logs.Do(ctx, r.service, r.who, query); err == nil {
		go signal(changed, entries)
	}
	return changed
}

func signal[T any](changed chan<- struct{}, items iter.Seq2[T, error]) {
	for _, err := range items {
		if err != nil {
			return
		}
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
