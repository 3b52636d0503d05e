package ledger

import (
	"slices"
	"time"
)

// run is the writer's goroutine.
func (l *Ledger) run() {
	defer close(l.stopped)
	defer l.watchdog.Stop()
	ticker := time.NewTicker(l.w.tick)
	defer ticker.Stop()
	for {
		select {
		case <-l.wake:
		case <-ticker.C:
			l.w.upkeep()
		}
		retold := l.toRetell()
		b, closed := l.take()
		err := l.catchUp()
		if b != nil {
			err = l.commit(b, err)
		}
		if err == nil {
			if len(l.w.landed) > 0 { // no settlement is in doubt, and a cleared map would keep its size
				l.w.landed = map[ID]bool{}
			}
			if l.retell(retold) == nil && closed && l.w.leave() == nil {
				return
			}
		}
		if l.w.ctx.Err() != nil {
			l.abandon()
			return
		}
	}
}

// catchUp makes the writer sure of its state, and commits the backlog.
func (l *Ledger) catchUp() error {
	if err := l.w.resync(); err != nil {
		return err
	}
	for {
		// Others only append, so the front stays the writer's.
		l.mu.Lock()
		ops := slices.Clone(l.backlog[:min(len(l.backlog), fileEvery)])
		for i := range ops {
			if record := l.retold[ops[i].id]; record != nil {
				ops[i].record = record
			}
		}
		l.mu.Unlock()
		if len(ops) == 0 {
			return nil
		}
		if err := l.w.commit(ops); err != nil {
			return err
		}
		l.mu.Lock()
		if l.backlog = l.backlog[len(ops):]; len(l.backlog) == 0 {
			l.backlog = nil
		}
		l.mu.Unlock()
		l.w.fileIfLong()
	}
}

// commit writes b, unless catching up failed, and answers its callers.
func (l *Ledger) commit(b *batch, err error) error {
	if err == nil {
		err = errStalled
		// The second try is for a connection that died while idle.
		for try := 0; try < 2 && err != nil && b.try(); try++ {
			err = l.w.commit(b.ops)
		}
	}
	for i := range b.ops {
		if denial := b.ops[i].err; denial != nil {
			if b.denied == nil {
				b.denied = map[int]error{}
			}
			b.denied[i] = denial
		}
	}
	l.mu.Lock()
	if err != nil {
		l.keep(b.ops)
	}
	clear(b.ops)
	l.current, l.spare = nil, b.ops[:0]
	l.mu.Unlock()
	if b.finish(err); err == nil {
		l.w.fileIfLong()
	}
	return err
}

func (l *Ledger) abandon() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next != nil {
		l.next.finish(ErrClosed)
	}
}
