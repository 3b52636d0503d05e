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
	// patience is how long a viewer may take to accept a frame.
	patience = 30 * time.Second
)

// live sends a page whenever it has changed, until the viewer leaves or the daemon stops.
func (d *dashboard) live(w http.ResponseWriter, r *request, v view) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	changed, err := d.watch(ctx, cancel, r)
	if err != nil {
		refuse(w, err)
		return
	}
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
			frame, last = sse.Frame{Data: []byte(text)}.Append(nil), text
		}
		took := time.Since(r.now)
		w.Header().Set("Content-Type", eventStream)
		w.Header().Set("X-Accel-Buffering", "no")
		_ = out.SetWriteDeadline(time.Now().Add(patience))
		if _, err := w.Write(frame); err != nil || out.Flush() != nil || !retry.Sleep(ctx, max(rest, restRatio*took)) {
			return
		}
		select {
		case <-changed:
		case <-time.After(poll):
		case <-ctx.Done():
			return
		}
	}
}

// watch signals each event of any agent, and each entry of the page's own. It
// calls stopped when the daemon stops.
func (d *dashboard) watch(ctx context.Context, stopped func(), r *request) (<-chan struct{}, error) {
	if err := d.authenticate(r); err != nil {
		return nil, err
	}
	events, err := control.Events.Do(ctx, d.service, r.who, control.None{})
	if err != nil {
		return nil, err
	}
	changed := make(chan struct{}, 1)
	go func() {
		signal(changed, events)
		stopped()
	}()
	if id := r.PathValue("id"); r.Pattern == "GET /agents/{id}" {
		if entries, err := control.Logs.Do(ctx, d.service, r.who, control.LogQuery{Subject: control.Subject{ID: id}, Tail: 1, Follow: true}); err == nil {
			go signal(changed, entries)
		}
	}
	return changed, nil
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
