package sim

import (
	"fmt"
	"time"

	"tidemark.dev/tidemark/runtime/control"
)

// disturbances are the faults under which a reader may read a partition again, or learn late where the slowest is.
const disturbances = zombies | handOffs | staleConfigs | crashes | slowCalls | failingCalls | droppedFrames | outages

// lead describes a partition that is hours ahead of its worker's shards.
type lead struct {
	since  time.Duration
	offset int64
	// slowest is the watermark that it is ahead of. When that moves, the partition may be read for a moment.
	slowest time.Time
}

type leadKey struct {
	pod        *pod
	generation int64
	topic      string
	partition  int
}

// inspectLeads fails the run if a partition is still read after it has been far ahead for some seconds.
func (r *run) inspectLeads(before map[leadKey]lead) {
	// A re-created topic's partitions have no watermark, and readers rightly wait only for those that have one.
	if r.healed || r.recreated != nil || r.faults.has(disturbances) {
		return
	}
	leads := map[leadKey]lead{}
	for _, p := range r.pods {
		status := p.worker.Status()
		for _, partition := range status.Partitions {
			if !r.farAhead(partition, status.Tasks) {
				continue
			}
			key := leadKey{p, status.Generation, partition.Topic, partition.Partition}
			known, found := before[key]
			slowest := status.Tasks[0].Watermark
			if !found || !slowest.Equal(known.slowest) {
				known.since = r.Elapsed()
			} else if r.Elapsed()-known.since > 3*time.Second && partition.Offset > known.offset {
				r.Fail(fmt.Errorf("%s/%d is read on, hours ahead of the slowest partition", partition.Topic, partition.Partition))
			}
			leads[key] = lead{known.since, partition.Offset, slowest}
		}
	}
	r.After(time.Second, func() { r.inspectLeads(leads) })
}

func (r *run) farAhead(partition control.PartitionStatus, tasks []control.TaskStatus) bool {
	for _, task := range tasks {
		if task.Task < int(r.spec.Shards) && (task.Watermark.IsZero() || partition.Watermark.Sub(task.Watermark) < time.Hour+time.Minute) {
			return false
		}
	}
	return len(tasks) > 0
}
