package gateway

import "time"

// The first keep-alive comes late, since it fixes the status at 200. Tests shorten these.
var (
	firstKeepAlive = 30 * time.Second
	nextKeepAlive  = 15 * time.Second
)

// keepAlive is the state of the timer that keeps a silent stream open. Its output's mutex guards it.
type keepAlive struct {
	timer    *time.Timer
	skipNext bool // an event has been sent since the timer last fired
	stopped  bool
}

// startKeepAlives keeps a silent stream open from now on.
func (o *output) startKeepAlives() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.keepAlive.timer == nil {
		o.keepAlive.timer = time.AfterFunc(firstKeepAlive, o.sendKeepAlive)
	}
}

func (o *output) sendKeepAlive() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.keepAlive.stopped {
		return
	}
	if !o.keepAlive.skipNext {
		// The SDKs want no event before a stream's first. Codex takes one, and counts nothing else as a sign of life.
		o.send(o.dialect.AppendKeepAlive(nil, o.eventSent || o.isCodex), true)
	}
	o.keepAlive.skipNext = false
	// HTTP/2 ends a stream at its write deadline even if nothing is being written.
	o.extendDeadline()
	o.keepAlive.timer.Reset(nextKeepAlive)
}

// stopKeepAlives leaves the output to the call's goroutine, which then needs no lock.
func (o *output) stopKeepAlives() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.keepAlive.stopped = true
	if o.keepAlive.timer != nil {
		o.keepAlive.timer.Stop()
	}
}
