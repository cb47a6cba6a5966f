package host

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"tidemark.dev/tidemark/runtime/sched"
)

// A worker that allocates less than restBytes in restPeriod has nothing to do.
const restPeriod, restBytes = 5 * time.Second, 8 << 20

// releaseMemory gives back what a backlog took, once it is over. Go would keep it for many minutes.
func releaseMemory(ctx context.Context, s sched.Scheduler) {
	// Pooled buffers outlive one collection, and a shard shrinks its table a checkpoint after its last record.
	const rounds = 6
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var last uint64
	for left := rounds; ctx.Err() == nil; s.Wait(ctx, nil, restPeriod) {
		if metrics.Read(allocated); allocated[0].Value.Uint64()-last >= restBytes {
			left = rounds
		} else if left > 0 {
			debug.FreeOSMemory()
			left--
		}
		last = allocated[0].Value.Uint64()
	}
}
