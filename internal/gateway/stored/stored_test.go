package stored

import (
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/finis/finis/internal/base/sqldb/dbtest"
)

func TestMain(m *testing.M) {
	defer dbtest.Stop()
	m.Run()
}

func TestAnObjectIsFoundByOtherProcesses(t *testing.T) {
	sources := map[string]func(testing.TB) string{"SQLite": dbtest.SQLite, "PostgreSQL": dbtest.Postgres}
	for name, source := range sources {
		t.Run(name, func(t *testing.T) {
			db := dbtest.Open(t, source(t))
			log := slog.New(slog.DiscardHandler)
			writer, reader := New(db, log), New(db, log)
			want := Object{ID: "resp_1", KeyID: 7, Provider: "p", Model: "m", Name: "n"}
			want.PaidUntil = time.UnixMilli(5000)
			var written sync.WaitGroup
			writer.Put(want, &written)
			want.Tokens = 250_000
			writer.Put(want, &written)
			if got, err := writer.Find(t.Context(), want.ID); got != want || err != nil {
				t.Errorf("its own process finds %+v, %v", got, err)
			}
			written.Wait()
			if !db.Postgres() { // a file's next process starts after this one has closed
				writer.Close()
			}
			if got, err := reader.Find(t.Context(), want.ID); got != want || err != nil {
				t.Errorf("another finds %+v, %v", got, err)
			}
			if _, err := reader.Find(t.Context(), "resp_\x00\xff"); !errors.Is(err, ErrNotFound) {
				t.Errorf("an unknown id gives %v", err)
			}
		})
	}
}
