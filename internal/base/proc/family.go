package proc

import (
	"math/rand/v2"
	"os"
	"sync"
	"time"
)

// An ID tells a process from any later one that is given the same number. It
// can be stored, and used by another run of finis.
type ID struct {
	Boot  string `json:"boot"`
	PID   int    `json:"pid"`
	Start int64  `json:"start"`
	// Mark is a number that all descendants inherit, where the system has a
	// place for one. It finds those that left the group and lost their parent.
	Mark uint64 `json:"mark,omitzero"`
	// Owner and OwnerStart are the PID and Start of the finis that started it.
	Owner      int   `json:"owner,omitzero"`
	OwnerStart int64 `json:"owner_start,omitzero"`
}

// ours returns the part of an ID that all of this process's children share.
var ours = sync.OnceValue(func() ID {
	self, _ := lookup(os.Getpid())
	return ID{Boot: boot(), Owner: os.Getpid(), OwnerStart: self.start}
})

// Reserve returns an ID to store before its process is started with that
// [Spec.Mark]. It finds the family only where the system keeps marks.
func Reserve() ID {
	id := ours()
	id.Mark = 1<<62 | rand.Uint64()>>2
	return id
}

// An entry is a row of the system's process table.
type entry struct {
	pid, parent, group int
	start              int64
}

// End ends what is left of a process that an earlier run of finis started. If
// that finis still runs, id came from a copy of its database, and nothing is ended.
func (id ID) End(grace time.Duration) {
	if owner := (ID{Boot: id.Boot, PID: id.Owner, Start: id.OwnerStart}); owner.PID != 0 && owner.PID != os.Getpid() &&
		owner.Alive() {
		return
	}
	if (id.PID > 1 || id.PID == 0 && id.Mark != 0) && id.Boot == boot() {
		id.end(grace, false)
	}
}

// Alive reports whether the process itself still runs.
func (id ID) Alive() bool {
	e, ok := lookup(id.PID)
	return ok && e.start == id.Start && id.Boot == boot()
}

// end terminates the family, then kills it. fresh says that the process was
// ours a moment ago, so that its group's number cannot have been given away.
func (id ID) end(grace time.Duration, fresh bool) {
	known, group := map[int]int64{}, false
	if id.PID != 0 { // a reserved ID has no number, and 0 is the kernel's
		known[id.PID], group = id.Start, fresh || id.Alive()
	}
	began := time.Now()
	asked := map[int]bool{}
	for pause := time.Millisecond; time.Since(began) < grace+drain; pause = min(2*pause, 100*time.Millisecond) {
		family := id.family(known, group)
		if len(family) == 0 {
			return
		}
		kill := time.Since(began) >= grace
		for _, pid := range family {
			if kill || !asked[pid] {
				asked[pid] = true
				signal(pid, kill)
			}
		}
		time.Sleep(pause)
	}
}

// family lists the living members, and adds them to known (start time by
// number), which finds them again once their parents are gone.
func (id ID) family(known map[int]int64, group bool) []int {
	var members []entry
	children := map[int][]entry{}
	for _, e := range table() {
		start, seen := known[e.pid]
		switch {
		case e.start < id.Start:
		case seen && start == e.start, group && e.group == id.PID, id.Mark != 0 && markOf(e.pid) == id.Mark:
			members = append(members, e)
		default:
			children[e.parent] = append(children[e.parent], e)
		}
	}
	var pids []int
	for i := 0; i < len(members); i++ {
		m := members[i]
		known[m.pid], pids = m.start, append(pids, m.pid)
		for _, child := range children[m.pid] {
			if child.start >= m.start {
				members = append(members, child)
			}
		}
	}
	return pids
}

func identify(pid int, with uint64) ID {
	e, _ := lookup(pid)
	id := ours()
	id.PID, id.Start = pid, e.start
	id.Mark = mark(id, with)
	return id
}
