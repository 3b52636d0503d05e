package daemon

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The heap is either tiny, when the default collects hundreds of times
// a second, or full of open streams that make no garbage, when the default
// doubles it for nothing.
const (
	leastHeadroom = 12 << 20
	leastPercent  = 25
)

// paceCollector sets the collector's headroom anew after each collection.
func paceCollector(percent int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	want := max(int(100*leastHeadroom/max(live[0].Value.Uint64(), 4<<20)), leastPercent)
	if want < percent*3/4 || want > percent*5/4 { // a change stops the world
		percent = want
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new([32]byte), paceCollector, percent)
}
