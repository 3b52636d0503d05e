package faults

import (
	"flag"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
)

var (
	calls   = flag.Int("calls", 0, "go on until the replicas on PostgreSQL have had this many calls")
	limit   = flag.Duration("for", 24*time.Hour, "but for no longer than this")
	callers = flag.Int("callers", 96, "calls at once")
	calm    = flag.Duration("calm", 300*time.Millisecond, "the time between two faults")
)

type fault struct {
	name string
	do   func()
}

// Replica 0 is paused, 1 has its way to the database cut, and 2 is killed. The
// first two live through the whole run, so that a leak would show.
func TestReplicasOnPostgreSQL(t *testing.T) {
	source := dbtest.Postgres(t)
	proxy := dbtest.NewProxy(t, source)
	r := newRig(t, false, source+"&application_name=paused", proxy.URL, source)
	paused, cut, killed := r.replicas[0], r.replicas[1], r.replicas[2]
	breakWay := func(f dbtest.Fault) func() {
		return func() {
			proxy.Set(f)
			r.wantRefusals(cut)
			proxy.Set(dbtest.Healthy)
		}
	}
	r.endure(*calls, []*replica{paused, cut},
		fault{"kill", func() { r.kill(killed) }},
		fault{"pause", func() { r.pause(paused, cut) }},
		fault{"pause in a transaction", func() { r.pauseWithLocks(paused, cut) }},
		fault{"commit lost", breakWay(dbtest.LoseCommit)},
		fault{"commit's answer lost", breakWay(dbtest.LoseAnswer)},
		fault{"database hung", breakWay(dbtest.Hung)},
		fault{"database crashed", func() { dbtest.Crash(t, func() { r.wantRefusals(r.replicas...) }) }},
	)
}

func TestOneDaemonOnSQLite(t *testing.T) {
	r := newRig(t, false, "")
	p := r.replicas[0]
	full := fault{"disk full", func() { r.fillDisk(p) }}
	r.endure(0, r.replicas, full, fault{"kill", func() { r.kill(p) }}, full)
}

// endure brings the faults in turn under a mixed load, each at least once and
// until there have been so many calls, and then audits.
func (r *rig) endure(calls int, watched []*replica, faults ...fault) {
	r.key("budgeted", "--budget", "1000000")
	r.key("limited", "--concurrent", "100000")
	var before []footprint
	for _, p := range watched {
		before = append(before, r.footprint(p))
	}
	began, stop := time.Now(), r.load(*callers, mixed, "budgeted", "limited")
	brought := map[string]int{}
	for i := 0; i < len(faults) || r.stories.count() < calls && time.Since(began) < *limit; i++ {
		time.Sleep(*calm)
		f := faults[i%len(faults)]
		r.Logf("%4.0fs, %d calls: %s", time.Since(began).Seconds(), r.stories.count(), f.name)
		f.do()
		brought[f.name]++
		for _, p := range r.replicas {
			daemon.Until(r, p.name+" to serve again", func() bool { return p.ready() && r.probe(p, "budgeted").answered })
		}
	}
	stop()
	r.Logf("faults: %v", brought)
	r.audit()
	for i, p := range watched {
		r.wantFootprint(p, before[i])
	}
}

func (r *rig) kill(p *replica, meanwhile ...func()) {
	p.Stop(syscall.SIGKILL)
	p.losses = append(p.losses, time.Now())
	for _, f := range meanwhile {
		f()
	}
	p.Serve(r)
	p.announce()
}

// pause freezes p wherever it is, until the others have taken it for dead. An ordinary
// commit is one round trip, so p most likely wakes believing that it is still a member.
func (r *rig) pause(p, other *replica) {
	r.wantReplicas(len(r.replicas))
	defer r.wake(p)
	r.freeze(p)
	r.wantTakeover(other, "budgeted")
}

// pauseWithLocks freezes p while it has a key's meter locked. Only the general commit keeps
// locks between round trips, so p gets a key that is new to it, and is made to wait for the meter.
func (r *rig) pauseWithLocks(p, other *replica) {
	const (
		sessions   = "SELECT COUNT(*) FROM pg_stat_activity WHERE application_name = 'paused' AND "
		waiting    = sessions + "?::int = ANY(pg_blocking_pids(pid))"
		locking    = sessions + "state = 'idle in transaction' AND backend_xid IS NOT NULL"
		lockNewest = "SELECT pg_backend_pid() FROM meters ORDER BY account DESC LIMIT 1 FOR UPDATE"
	)
	r.wantReplicas(len(r.replicas))
	key := fmt.Sprint("new", len(r.secrets))
	r.key(key, "--budget", "1000000")
	daemon.Until(r, "the key's meter", func() bool { return r.probe(other, key).answered })

	var call sync.WaitGroup
	defer call.Wait()
	defer r.wake(p)
	r.check(r.db.Write(r.Context(), func(tx *sqldb.Tx) error {
		var session int64
		if err := tx.Query(lockNewest).Scan(&session); err != nil {
			return err
		}
		call.Go(func() { r.probe(p, key) })
		daemon.Until(r, "a commit to wait for the meter", func() bool { return r.number(waiting, session) > 0 })
		r.freeze(p)
		return nil
	}))
	daemon.Until(r, "a pause inside a transaction", func() bool { return r.number(locking) > 0 })
	r.wantTakeover(other, key, "budgeted")
}

// freeze returns once every thread of p has stopped.
func (r *rig) freeze(p *replica) {
	r.check(p.Process().Signal(syscall.SIGSTOP))
	r.check(unix.Waitid(unix.P_PID, p.Process().Pid, nil, unix.WSTOPPED|unix.WNOWAIT, nil))
}

func (r *rig) wake(p *replica) { r.check(p.Process().Signal(syscall.SIGCONT)) }

// wantTakeover checks that other serves keys while a replica is frozen, and that the frozen one's calls are closed.
func (r *rig) wantTakeover(other *replica, keys ...string) {
	frozen := time.Now()
	for _, key := range keys {
		daemon.Until(r, "the others to serve past its locks", func() bool { return r.probe(other, key).answered })
	}
	served := time.Since(frozen)
	r.wantReplicas(len(r.replicas) - 1)
	r.Logf("       the others served after %.1fs, and closed its calls after %.1fs",
		served.Seconds(), time.Since(frozen).Seconds())
}

func (r *rig) wantReplicas(n int) {
	daemon.Until(r, "the dead to be buried", func() bool { return r.number("SELECT COUNT(*) FROM replicas") == int64(n) })
}

// fillDisk lets no write of p's reach a file, which needs no privilege.
func (r *rig) fillDisk(p *replica) {
	var was unix.Rlimit
	r.check(unix.Prlimit(p.Process().Pid, unix.RLIMIT_FSIZE, nil, &was))
	r.check(unix.Prlimit(p.Process().Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: was.Max}, nil))
	r.wantRefusals(p)
	r.check(unix.Prlimit(p.Process().Pid, unix.RLIMIT_FSIZE, &was, nil))
}

// wantRefusals checks replicas whose database is down.
func (r *rig) wantRefusals(replicas ...*replica) {
	const few = 10 * time.Second // the ledger's own limits come to five; the rest is for a busy machine
	for _, p := range replicas {
		daemon.Until(r, "/readyz to fail", func() bool { return !p.ready() })
		s := r.probe(p, "budgeted")
		took := s.until.Sub(s.from)
		if s.reason != end.Error || !s.accounting || took > few {
			r.Errorf("with the database down, after %v: %v", took, s)
		}
		r.Logf("       %s refused in %v", p.name, took.Round(time.Millisecond))
	}
}
