// Package upkeep merges a shard's state files in the background and removes those that it no longer needs.
package upkeep

import (
	"context"

	"tidemark.dev/tidemark/runtime/dedup"
	"tidemark.dev/tidemark/runtime/sched"
	"tidemark.dev/tidemark/runtime/statedir"
)

// Keeper looks after one set. Whoever uses the set calls it, between other calls.
type Keeper struct {
	sched sched.Scheduler
	ids   *dedup.Set
	dir   *statedir.Dir
	merge *dedup.Merge
	job   *sched.Job
}

// New takes over the closing of a set.
func New(s sched.Scheduler, ids *dedup.Set, dir *statedir.Dir) *Keeper {
	return &Keeper{sched: s, ids: ids, dir: dir}
}

// Tend installs a finished merge and starts the next. While a checkpoint is uploading, no file is removed.
func (k *Keeper) Tend(ctx context.Context, uploading bool) error {
	if k.job != nil && k.job.Done() {
		err := k.job.Join()
		k.ids.Finish(k.merge)
		if k.job = nil; err != nil {
			return err
		}
	}
	if k.job == nil {
		if k.merge = k.ids.NextMerge(); k.merge != nil {
			k.job = sched.Start(ctx, k.sched, k.merge.Run)
		}
	}
	if uploading {
		return nil
	}
	for _, f := range k.ids.Released() {
		if err := k.dir.Remove(f); err != nil {
			return err
		}
	}
	return nil
}

// Close abandons any merge and closes the set.
func (k *Keeper) Close() {
	if k.job != nil {
		_ = k.job.Stop() // Its output is not wanted.
		k.ids.Finish(k.merge)
	}
	k.ids.Close()
}
