package faults

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/testenv/tlstest"
)

func TestMain(m *testing.M) {
	agenttest.MaybeFake()
	defer dbtest.Stop()
	daemon.Main(m)
}

// A replica is one daemon, through all its restarts.
type replica struct {
	*daemon.Daemon
	name    string
	address atomic.Pointer[string]
	// losses are the times when it was killed.
	losses []time.Time
}

func (r *replica) announce() { r.address.Store(new(strings.TrimPrefix(r.URL, "http://"))) }

func (r *replica) ready() bool { return daemon.Answers(r.URL + "/readyz") }

// A rig is a provider, replicas on one database, and their callers.
type rig struct {
	*testing.T
	stories  stories
	provider *tlstest.Server
	replicas []*replica
	db       *sqldb.DB
	secrets  map[string]string
}

const configuration = `
retry: {attempts: 2}
providers:
  a: {dialect: chat, base_url: %[1]s/a/v1, timeouts: {idle: 3s}}
  b: {dialect: chat, base_url: %[1]s/b/v1, timeouts: {idle: 3s}}
models:
  m:
    routes:
      - {provider: a, model: m, max_output_tokens: 4096, price: {input: 2, output: 10}}
      - {provider: b, model: m, max_output_tokens: 4096, price: {input: 2, output: 10}}
`

// newRig starts a replica on each database URL, or on SQLite for an empty one.
func newRig(t *testing.T, steady bool, databases ...string) *rig {
	r := &rig{T: t, secrets: map[string]string{}}
	r.provider = tlstest.Start(t, &provider{&r.stories, steady}, tlstest.MaxStreams(streamLimit))
	for i, url := range databases {
		config := fmt.Sprintf(configuration, r.provider.URL)
		if url != "" {
			config += fmt.Sprintf("database: %q\n", url)
		}
		p := &replica{Daemon: daemon.Start(t, config), name: fmt.Sprint("replica ", i)}
		p.announce()
		r.replicas = append(r.replicas, p)
	}
	if databases[0] == "" {
		databases[0] = r.replicas[0].Home + "/finis.db"
	}
	r.db = dbtest.Open(t, databases[0])
	return r
}

func (r *rig) key(name string, flags ...string) {
	r.secrets[name] = r.replicas[0].Key(r, name, flags...)
}

func (r *rig) caller(p *replica, key string) *caller {
	return &caller{stories: &r.stories, replica: p, key: key, secret: r.secrets[key]}
}

// load runs callers for each key on each replica, until stop is called.
func (r *rig) load(callers int, next func() *story, keys ...string) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for i := range callers {
		c := r.caller(r.replicas[i%len(r.replicas)], keys[i/len(r.replicas)%len(keys)])
		running.Go(func() {
			defer c.hangUp()
			for !stopped.Load() {
				// Quick refusals must not be what a run is made of.
				if s := next(); !c.call(s) || s.id == "" || len(s.reason) > 0 && !s.answered {
					time.Sleep(200 * time.Millisecond)
				}
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	r.Cleanup(stop)
	return stop
}

// probe makes one plain call.
func (r *rig) probe(p *replica, key string) *story {
	c, s := r.caller(p, key), &story{ceiling: 16}
	defer c.hangUp()
	c.call(s)
	return s
}

// number returns what a query counts, or -1 while the database is away.
func (r *rig) number(query string, args ...any) (n int64) {
	if r.db.Query(r.Context(), query, args...).Scan(&n) != nil {
		return -1
	}
	return n
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
