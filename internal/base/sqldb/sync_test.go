package sqldb

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestEveryCommitIsSyncedWithinTheGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var syncs atomic.Int64
		s := newSyncer(func() error {
			syncs.Add(1)
			return nil
		})
		want := func(n int64, when string) {
			t.Helper()
			if synctest.Wait(); syncs.Load() != n {
				t.Errorf("%d syncs %s, want %d", syncs.Load(), when, n)
			}
		}
		s.committed()
		want(1, "after a lone commit")
		for range 100 {
			s.committed()
		}
		want(1, "within the gap")
		time.Sleep(syncGap)
		want(2, "after the gap")
		s.committed()
		s.close()
		want(3, "after closing")
	})
}

func TestAWriteSyncsTheLog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "finis.db")
	db, err := Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	synced := make(chan error, 1)
	db.lite.syncer.close()
	db.lite.syncer = newSyncer(func() error {
		synced <- syncLog(path)
		return nil
	})
	if _, err := db.Exec(t.Context(), "UPDATE counters SET value = 1"); err != nil {
		t.Fatal(err)
	}
	if err := <-synced; err != nil {
		t.Error(err)
	}
}

func TestADurableCommitWaitsForTheDisk(t *testing.T) {
	db, err := Open(t.Context(), filepath.Join(t.TempDir(), "finis.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	errDisk := errors.New("the disk failed")
	db.lite.sync = func() error { return errDisk }
	for durable, want := range map[bool]error{false: nil, true: errDisk} {
		err := db.Write(t.Context(), func(tx *Tx) error {
			if durable {
				tx.Durable()
			}
			tx.Queue("UPDATE counters SET value = value + 1")
			return nil
		})
		if !errors.Is(err, want) {
			t.Errorf("durable %t: got %v", durable, err)
		}
	}
}

// A large ledger is often moved to another disk, with a link left in its place.
func TestALinkedDatabaseKeepsItsFilesTogether(t *testing.T) {
	home, disk := t.TempDir(), t.TempDir()
	link, file := filepath.Join(home, "finis.db"), filepath.Join(disk, "ledger.db")
	if err := os.Symlink(file, link); err != nil {
		t.Fatal(err)
	}

	t.Run("the disk is not mounted", func(t *testing.T) {
		_, err := Open(t.Context(), link)
		if !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), "ledger.db") {
			t.Errorf("got %v, want the name of the missing file", err)
		}
		if files, _ := os.ReadDir(disk); len(files) != 0 {
			t.Errorf("an empty ledger was begun: %v", files)
		}
	})

	t.Run("a commit reaches the disk", func(t *testing.T) {
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		db, err := Open(t.Context(), link)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		if err := db.lite.sync(); err != nil {
			t.Error(err)
		}
		if files, _ := os.ReadDir(home); len(files) != 1 {
			t.Errorf("beside the link are %v", files)
		}
	})
}
