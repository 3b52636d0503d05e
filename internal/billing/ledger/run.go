package ledger

import "time"

// run is the writer's goroutine.
func (l *Ledger) run() {
	defer close(l.stopped)
	defer l.queue.watchdog.Stop()
	ticker := time.NewTicker(l.writer.tick)
	defer ticker.Stop()
	for {
		select {
		case <-l.queue.wake:
		case <-ticker.C:
			l.writer.upkeep()
		}
		closed, err := l.writeAll()
		if closed && err == nil && l.writer.leave() == nil {
			return
		}
		if l.writer.ctx.Err() != nil {
			l.queue.abandon()
			return
		}
	}
}

// writeAll commits what is waiting: the backlog, the next batch, then overridden endings.
func (l *Ledger) writeAll() (closed bool, err error) {
	// An override is asked for after its call's settlement. So those that are here
	// now belong to settlements in the backlog, in this batch, or in the database.
	overrides := l.queue.peekOverrides()
	b, closed := l.queue.take()
	err = l.commitBacklog()
	if b != nil {
		if err == nil {
			err = l.commitBatch(b)
		}
		l.queue.answer(b, err)
	}
	if err != nil {
		return closed, err
	}
	l.writer.foundSettled = nil // no settlement is in doubt any more
	l.writer.flushIfLong()
	return closed, l.overrideEndings(overrides)
}

// commitBacklog makes the writer sure of its state, and commits the settlements that failed earlier.
func (l *Ledger) commitBacklog() error {
	if err := l.writer.resync(); err != nil {
		return err
	}
	for {
		requests := l.queue.peekBacklog(backlogAtOnce)
		if len(requests) == 0 {
			return nil
		}
		if err := l.writer.commit(requests); err != nil {
			return err
		}
		l.queue.dropBacklog(len(requests))
		l.writer.flushIfLong()
	}
}

// commitBatch tries twice, since the first try may meet a connection that died while idle.
func (l *Ledger) commitBatch(b *batch) error {
	err := errStalled
	for range 2 {
		b.sent.Store(true)
		if b.isFinished() { // its callers have given up
			break
		}
		err = l.writer.commit(b.requests)
		if err == nil {
			break
		}
	}
	return err
}
