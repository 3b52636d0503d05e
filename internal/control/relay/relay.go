// Package relay carries a request from one daemon to another through their
// PostgreSQL database, and its answer back. A request is carried out at most once.
//
// Both may hold prompts and transcripts, which the database must not. So each is
// encrypted to a key that its reader made at its start and never stores, and is
// deleted once read. What stays in the server's log and backups cannot be read.
package relay

import (
	"context"
	"crypto/ecdh"
	"crypto/hpke"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

// The stages of a request, which is a row of the table errands.
const (
	sent int64 = iota
	taken
	answered
)

const (
	poll      = 200 * time.Millisecond
	beatEvery = 5 // polls
	// queryLimit ends a statement on a connection that has gone silent.
	queryLimit = 10 * time.Second

	// One clock, the server's, tells all ages.
	now = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)"
	// A host that has been silent since lately is down, and a request that was sent before is void.
	lately = now + " - 10000"
	// What has been left since longAgo is swept away.
	longAgo = now + " - 60000"
)

// A Handler carries out a request. Its context ends if the sender stops waiting.
type Handler func(ctx context.Context, request []byte) (answer []byte)

// A Relay is one daemon's end. It is safe for concurrent use.
type Relay struct {
	// Name is this daemon's host.
	Name string

	db     *sqldb.DB
	log    *slog.Logger
	key    hpke.PrivateKey
	public []byte

	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns the relay of the host with this name. Call [Relay.Serve] before it is used.
func New(db *sqldb.DB, name string, log *slog.Logger) (*Relay, error) {
	key, err := hpke.DHKEM(ecdh.X25519()).GenerateKey()
	if err != nil {
		return nil, err
	}
	return &Relay{Name: sqldb.Text(name), db: db, log: log, key: key, public: key.PublicKey().Bytes()}, nil
}

// Serve announces the host, and gives its requests to handle until [Relay.Close].
func (r *Relay) Serve(handle Handler) error {
	if err := r.beat(); err != nil {
		return fmt.Errorf("announce this host: %w", err)
	}
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	r.running.Go(func() { r.listen(ctx, handle) })
	return nil
}

// Close ends the requests in progress, sends their answers, and says that the host is down.
func (r *Relay) Close() {
	r.stop()
	r.running.Wait()
	_, _ = r.exec("DELETE FROM hosts WHERE public_key = ?", r.public) // silence says it too
}

// IsOther reports whether host is not this daemon.
func (r *Relay) IsOther(host string) bool { return host != r.Name }

// Up returns the names of the hosts that are running.
func (r *Relay) Up(ctx context.Context) (map[string]bool, error) {
	up := map[string]bool{r.Name: true}
	return up, r.db.Query(ctx, "SELECT name FROM hosts WHERE seen_at > "+lately).Each(func(row sqldb.Row) error {
		var name string
		err := row.Scan(&name)
		up[name] = true
		return err
	})
}

func (r *Relay) exec(query string, args ...any) (int64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), queryLimit)
	defer cancel()
	return r.db.Exec(ctx, query, args...)
}

// seal binds a message to its request and stage, so that it serves for no other.
func seal(public []byte, id string, stage int64, message []byte) ([]byte, error) {
	key, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	return hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES256GCM(), label(id, stage), message)
}

func (r *Relay) unseal(id string, stage int64, sealed []byte) ([]byte, error) {
	return hpke.Open(r.key, hpke.HKDFSHA256(), hpke.AES256GCM(), label(id, stage), sealed)
}

func label(id string, stage int64) []byte { return fmt.Appendf(nil, "finis errand %s %d", id, stage) }
