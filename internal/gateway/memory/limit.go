package memory

import (
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// assumedLimit stands in where the system says nothing of its memory.
const assumedLimit = 4 << 30

// ProcessLimit returns how many bytes the process may use: the least of the
// machine's memory, its cgroup's limit, GOMEMLIMIT and two thirds of its data limit.
func ProcessLimit() int64 {
	least := uint64(debug.SetMemoryLimit(-1)) // a negative limit only reads the present one
	for _, source := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup, dataLimit} {
		// A source fails if it sets no limit, or does not exist on this system.
		if limit, err := source(); err == nil && limit > 0 {
			least = min(least, limit)
		}
	}
	if least > math.MaxInt64/2 {
		return assumedLimit
	}
	return int64(least)
}

// ForProcess returns an allowance of half of [ProcessLimit], and has the
// collector keep the whole heap under three quarters of it. Call it once.
func ForProcess() *Allowance {
	limit := ProcessLimit()
	if given := debug.SetMemoryLimit(-1); given > limit {
		debug.SetMemoryLimit(limit / 4 * 3)
	}
	return New(limit / 2)
}
