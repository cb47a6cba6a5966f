package host

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"tidemark.dev/tidemark/runtime/sched"
)

// restPeriod without a garbage collection means that the worker has little to do.
const restPeriod = 5 * time.Second

// releaseMemory gives back what a backlog took, once it is over. Go would keep it for many minutes.
func releaseMemory(ctx context.Context, s sched.Scheduler) {
	// Pooled buffers outlive one collection, and a shard shrinks its table a checkpoint after its last record.
	const rounds = 6
	cycles := []metrics.Sample{{Name: "/gc/cycles/automatic:gc-cycles"}}
	var last uint64
	for left := rounds; ctx.Err() == nil; s.Wait(ctx, nil, restPeriod) {
		if metrics.Read(cycles); cycles[0].Value.Uint64() != last {
			last, left = cycles[0].Value.Uint64(), rounds
		} else if left > 0 {
			debug.FreeOSMemory()
			left--
		}
	}
}
