// Package upkeep merges a task's state files in the background and removes those that it no longer needs.
package upkeep

import (
	"context"

	"tidemark.dev/tidemark/runtime/sched"
	"tidemark.dev/tidemark/runtime/statedir"
)

// Keeper looks after a task's tables. Whoever runs the task calls it, between messages.
type Keeper struct {
	sched  sched.Scheduler
	dir    *statedir.Dir
	tables []kept
}

type kept struct {
	statedir.Table
	merge  *sched.Job
	finish func()
}

// New takes over the closing of tables.
func New(s sched.Scheduler, dir *statedir.Dir, tables []statedir.Table) *Keeper {
	k := &Keeper{sched: s, dir: dir}
	for _, table := range tables {
		k.tables = append(k.tables, kept{Table: table})
	}
	return k
}

// Tend installs finished merges and starts the next. While a checkpoint is uploading, no file is removed.
func (k *Keeper) Tend(ctx context.Context, uploading bool) error {
	for i := range k.tables {
		t := &k.tables[i]
		if t.merge != nil && t.merge.Done() {
			if err := t.collect(); err != nil {
				return err
			}
		}
		if t.merge == nil {
			if run, finish := t.Merge(); run != nil {
				t.merge, t.finish = sched.Start(ctx, k.sched, run), finish
			}
		}
		if uploading {
			continue
		}
		for _, f := range t.Released() {
			if err := k.dir.Remove(f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *kept) collect() error {
	err := t.merge.Join()
	t.finish()
	t.merge = nil
	return err
}

// Size adds up the tables.
func (k *Keeper) Size() (bytes, entries int64) {
	for _, t := range k.tables {
		b, e := t.Size()
		bytes, entries = bytes+b, entries+e
	}
	return bytes, entries
}

// Close abandons any merge and closes the tables.
func (k *Keeper) Close() {
	for _, t := range k.tables {
		if t.merge != nil {
			t.merge.Cancel()
			_ = t.collect() // Its output is not wanted.
		}
		t.Close()
	}
}
