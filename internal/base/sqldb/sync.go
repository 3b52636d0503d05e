package sqldb

import (
	"errors"
	"log/slog"
	"os"
	"time"
)

// syncGap is the least time between two syncs, and so about the most that a power cut takes.
const syncGap = 250 * time.Millisecond

// A syncer brings SQLite's commits to the disk behind the writer's back. SQLite
// would either make each commit wait for that, or leave it to the next checkpoint.
type syncer struct {
	due           chan struct{}
	closing, done chan struct{}
}

func newSyncer(sync func() error) *syncer {
	s := &syncer{make(chan struct{}, 1), make(chan struct{}), make(chan struct{})}
	go s.run(sync)
	return s
}

func (s *syncer) run(sync func() error) {
	defer close(s.done)
	failing := false
	for range s.due {
		err := sync()
		if err != nil && !failing {
			slog.Warn("cannot sync the database; a power cut may take its last commits", "error", err)
		}
		failing = err != nil
		select {
		case <-time.After(syncGap):
		case <-s.closing:
		}
	}
}

// committed asks for a sync that begins after now.
func (s *syncer) committed() {
	select {
	case s.due <- struct{}{}:
	default:
	}
}

// close returns after the sync that is due. No commit may follow.
func (s *syncer) close() {
	close(s.closing)
	close(s.due)
	<-s.done
}

// syncLog is safe beside SQLite, which keeps no lock on the log.
func syncLog(database string) error {
	f, err := os.OpenFile(database+"-wal", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
