package relay

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// host serves with handle. With none it is announced, and then frozen.
func host(t *testing.T, db *sqldb.DB, name string, handle Handler) *Relay {
	r, err := New(db, name, slog.New(slog.DiscardHandler))
	if must(t, err); handle == nil {
		must(t, r.beat())
		return r
	}
	must(t, r.Serve(handle))
	t.Cleanup(r.Close)
	return r
}

func shout(_ context.Context, request []byte) []byte { return bytes.ToUpper(request) }

type reply struct {
	answer []byte
	err    error
}

// ask returns once the errand is in the database.
func ask(ctx context.Context, t *testing.T, r *Relay, host, request string) (id string, replied <-chan reply) {
	c := make(chan reply, 1)
	go func() {
		answer, err := r.Ask(ctx, host, []byte(request))
		c <- reply{answer, err}
	}()
	for r.db.Query(t.Context(), "SELECT id FROM errands").Scan(&id) != nil {
		time.Sleep(time.Millisecond)
	}
	return id, c
}

func rows(t *testing.T, db *sqldb.DB, where string) (n int) {
	must(t, db.Query(t.Context(), "SELECT COUNT(*) FROM errands WHERE "+where).Scan(&n))
	return n
}

func TestTheDatabaseNeverHoldsTheWords(t *testing.T) {
	db := dbtest.Open(t, dbtest.Postgres(t))
	here, there := host(t, db, "here", shout), host(t, db, "there", nil)
	id, replied := ask(t.Context(), t, here, "there", "a secret prompt")
	if rows(t, db, "length(sealed) > 15 AND position('secret' IN sealed) = 0") != 1 {
		t.Error("the request is not sealed")
	}
	there.serveRequest(t.Context(), id, func(ctx context.Context, request []byte) []byte {
		if rows(t, db, "length(sealed) = 0") != 1 {
			t.Error("the request outlived its taking")
		}
		return shout(ctx, request)
	})
	if got := <-replied; string(got.answer) != "A SECRET PROMPT" || rows(t, db, "TRUE") != 0 {
		t.Errorf("got %q, %v", got.answer, got.err)
	}
	large := bytes.Repeat([]byte("a"), 16<<20)
	if got, err := there.Ask(t.Context(), "here", large); err != nil || !bytes.Equal(got, bytes.ToUpper(large)) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestHostsThatFail(t *testing.T) {
	db := dbtest.Open(t, dbtest.Postgres(t))
	here := host(t, db, "here", nil)
	if _, err := here.Ask(t.Context(), "nowhere", nil); !errors.Is(err, ErrDown) {
		t.Errorf("got %v", err)
	}
	for _, want := range []error{ErrDown, ErrLost} {
		there := host(t, db, "there", nil)
		id, replied := ask(t.Context(), t, here, "there", "stop")
		if errors.Is(want, ErrLost) {
			_, _, err := there.take(t.Context(), id)
			must(t, err)
		}
		_, err := here.exec("UPDATE hosts SET seen_at = seen_at - 10000 WHERE name = 'there'")
		must(t, err)
		if got := <-replied; !errors.Is(got.err, want) {
			t.Errorf("got %v, want %v", got.err, want)
		}
		there.serveRequest(t.Context(), id, func(context.Context, []byte) []byte {
			t.Error("a request was carried out after its sender was told otherwise, or twice")
			return nil
		})
		if up, err := here.Up(t.Context()); err != nil || up["there"] {
			t.Errorf("up are %v, %v", up, err)
		}
	}
}

func TestASenderThatLeavesEndsTheWork(t *testing.T) {
	db := dbtest.Open(t, dbtest.Postgres(t))
	ctx, leave := context.WithCancel(t.Context())
	ended := make(chan struct{})
	host(t, db, "there", func(ctx context.Context, _ []byte) []byte {
		leave()
		<-ctx.Done()
		close(ended)
		return nil
	})
	if _, err := host(t, db, "here", nil).Ask(ctx, "there", nil); !errors.Is(err, ErrLost) {
		t.Fatalf("got %v", err)
	}
	<-ended
}
