package faults

import (
	"flag"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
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
		fault{"pause in a transaction", func() { r.pause(paused, cut) }},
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

// pause freezes p while it holds locks, until the others have taken it for dead.
func (r *rig) pause(p, other *replica) {
	const locking = `SELECT COUNT(*) FROM pg_stat_activity
		WHERE application_name = 'paused' AND state = 'idle in transaction' AND backend_xid IS NOT NULL`
	wake := func() { r.check(p.Process().Signal(syscall.SIGCONT)) }
	defer wake()
	r.wantReplicas(len(r.replicas))
	daemon.Until(r, "a pause inside a transaction", func() bool {
		r.check(p.Process().Signal(syscall.SIGSTOP))
		time.Sleep(20 * time.Millisecond)
		caught := r.number(locking) > 0
		if !caught {
			wake()
		}
		return caught
	})
	frozen := time.Now()
	daemon.Until(r, "the others to serve past its locks", func() bool { return r.probe(other, "budgeted").answered })
	served := time.Since(frozen)
	r.wantReplicas(len(r.replicas) - 1)
	r.Logf("       the others served after %.1fs, and closed its calls after %.1fs", served.Seconds(), time.Since(frozen).Seconds())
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
