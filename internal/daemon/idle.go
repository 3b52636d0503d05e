package daemon

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A daemon is idle once it has allocated less than idleBytes in idleAfter.
const (
	idleAfter = 10 * time.Second
	idleBytes = 128 << 10
)

// shrinkWhenIdle gives the collector's headroom back to the system, which the
// runtime would keep, since it takes allocation to start a collection.
func shrinkWhenIdle(ctx context.Context) {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before, shrunk uint64
	for ticks := time.Tick(idleAfter); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		metrics.Read(sample)
		total := sample[0].Value.Uint64()
		if total-before < idleBytes && total-shrunk > 8*idleBytes {
			runtime.GC() // pools let go only at the second collection
			debug.FreeOSMemory()
			shrunk = total
		}
		before = total
	}
}
