//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/sched"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/upkeep"
)

// tableBytes is what a worker gives each of 24 shards for new IDs.
const tableBytes = 64 << 20 / peakShards

// message is a frame for a task, or, without one, the order to take a checkpoint.
type message []byte

// logic is what shards and the merger have in common.
type logic interface {
	State() *engine.State
	Save() ([]byte, []statedir.File, error)
	Tables() []statedir.Table
}

// task is a shard or the merger, with a directory and a chain of checkpoints of its own, as in a worker.
type task struct {
	*pipeline
	logic
	process func(exchange.Message) error
	inbox   chan message

	path   string
	store  *store.Dir
	dir    *statedir.Dir
	chain  *checkpoint.Chain
	keeper *upkeep.Keeper
	saving *sched.Job
}

// openTask claims a task and resumes it from its newest checkpoint, or from initial if there is none.
func (p *pipeline) openTask(ctx context.Context, index int, initial engine.State) (*task, error) {
	name := control.TaskName(index, p.shards)
	t := &task{pipeline: p, inbox: make(chan message, 4), path: filepath.Join(p.volume(), name), store: store.NewDir(filepath.Join(p.storePath(), name))}
	head, err := checkpoint.Head(ctx, t.store)
	if err != nil {
		return nil, err
	} else if head.State == nil {
		head.State = initial.Encode()
	}
	state, err := engine.DecodeState(head.State)
	if err != nil {
		return nil, err
	}
	if t.chain, err = checkpoint.Claim(ctx, t.store, head, checkpoint.Owner{Name: rand.Text()}, time.Now()); err != nil {
		return nil, err
	}
	if t.dir, err = statedir.New(vfs.Default, t.path, t.chain.Head().Epoch); err != nil {
		return nil, err
	}
	if err := t.dir.Fetch(ctx, head.Files, t.store); err != nil {
		return nil, err
	}
	disk := engine.Disk{Dir: t.dir, Files: head.Files, MemoryBytes: tableBytes}
	if index < p.shards {
		err = t.openShard(ctx, index, state, disk)
	} else {
		err = t.openMerger(state, disk)
	}
	if err != nil {
		return nil, err
	}
	t.keeper = upkeep.New(sched.Real{}, t.dir, t.Tables())
	return t, nil
}

func (t *task) openShard(ctx context.Context, index int, state engine.State, disk engine.Disk) error {
	shard, err := engine.OpenShard(t.rules, t.origin, index, state, disk)
	t.logic, t.process = shard, func(m exchange.Message) error {
		frame, err := shard.Process(m)
		if frame != nil {
			t.tasks[t.shards].send(ctx, frame)
		}
		return err
	}
	return err
}

func (t *task) openMerger(state engine.State, disk engine.Disk) (err error) {
	var out engine.Output
	t.merger, err = engine.OpenMerger(t.rules, t.origin, state, disk)
	t.logic, t.process = t.merger, func(m exchange.Message) error {
		out.Reset()
		return errors.Join(t.merger.Process(m, &out), t.books.add(out.Rows))
	}
	return err
}

func (t *task) send(ctx context.Context, m message) {
	select {
	case t.inbox <- m:
	case <-ctx.Done():
	}
}

// run works until the inbox is closed, and ends with a checkpoint.
func (t *task) run(ctx context.Context) (err error) {
	defer t.keeper.Close()
	for m := range t.inbox {
		if m == nil {
			err = t.checkpoint(ctx)
		} else {
			err = t.process(exchange.Message{Offset: t.State().Offset, Value: m})
		}
		if err = errors.Join(err, t.keeper.Tend(ctx, t.saving != nil && !t.saving.Done())); err != nil {
			return err
		}
	}
	if err := t.checkpoint(ctx); err != nil {
		return err
	}
	return t.saving.Join()
}

// checkpoint waits for the previous one, where a worker would put this one off, so that none is left out.
func (t *task) checkpoint(ctx context.Context) error {
	if t.saving != nil {
		if err := errors.Join(t.saving.Join(), t.keeper.Tend(ctx, false)); err != nil {
			return err
		}
	}
	began := time.Now()
	state, files, err := t.Save()
	if err != nil {
		return err
	}
	t.saving = sched.Start(ctx, sched.Real{}, func(ctx context.Context) error {
		var uploaded int64
		err := t.chain.Commit(ctx, state, files, began, func(f statedir.File) error {
			if uploaded += f.Size; t.upload {
				return t.dir.Upload(ctx, f, t.store)
			}
			return t.store.Link(f.Name, filepath.Join(t.path, f.Name))
		})
		head := t.chain.Head()
		t.meter.checkpointed(time.Since(began), uploaded+int64(len(head.Encode())))
		return err
	})
	return nil
}
