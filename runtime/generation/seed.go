package generation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/store"
)

// seedling is one task's first checkpoint in the making.
type seedling struct {
	chain *checkpoint.Chain
	state engine.State
	files []statedir.File
}

// seed takes every task's chain from its owner, and gives each the checkpoint that the new generation starts from.
func (st *start) seed(ctx context.Context) error {
	shards := st.next.Shards
	tasks := make([]seedling, shards+1)
	merger := &tasks[shards]
	var err error
	if merger.chain, err = st.claim(ctx, shards, shards); err != nil {
		return err
	}
	var previous engine.State
	if st.record.Next.carriesOver() {
		err = st.carryOver(ctx, tasks)
		previous = merger.state
	} else if previous, err = st.predecessor(ctx, merger.chain.Head()); err == nil {
		err = st.replace(ctx, tasks)
	}
	if err != nil {
		return err
	}
	if err := st.retireExtraShards(ctx); err != nil {
		return err
	}
	// No earlier owner can trim the exchange any more, so its ends are safe to start from.
	bounds, err := st.ExchangeBounds(ctx, &st.next)
	if err != nil {
		return err
	}

	sources := make([]engine.SourceID, len(st.next.Sources))
	for i, topic := range st.next.Sources {
		sources[i] = engine.SourceID{Name: topic.Name, ID: topic.ID}
	}
	positions := &positions{start: st, judges: []engine.State{previous, merger.state}, first: map[int][]int64{}}
	judged := make([][][]int64, shards)
	for i := range shards {
		state := &tasks[i].state
		inputs, err := positions.inputs(ctx, i, state)
		if err != nil {
			return control.Blame(control.Source, err)
		}
		watermark := state.Watermark
		state.Enter(st.next.Origin, bounds[i].End, sources, inputs)
		state.Watermark, judged[i] = watermark, inputs.Each(func(in engine.Input) int64 { return in.Settled })
	}
	if st.record.Next.Empty {
		if st.next.CoveredFrom, err = st.coveredFrom(ctx, tasks[0].state.Inputs); err != nil {
			return control.Blame(control.Source, err)
		}
	}
	if !st.record.Next.SinksUsed {
		previous.Logic = nil
	}
	if merger.state.Logic, err = st.workload.Succeed(merger.state.Logic, previous.Logic); err != nil {
		return err
	}
	// Only a row that somebody waits for is a record's one answer. Other workloads' replays may owe a settled record a new row.
	if st.workload.Timing().Urgent {
		merger.state.SettleCarried(&previous)
	}
	merger.state.Enter(st.next.Origin, bounds[shards].End, sources, engine.ShardInputs(shards))
	merger.state.Judged = judged

	// The merger goes first: its seed needs the shards' old states, while theirs need nothing but their own.
	if err := st.plant(ctx, shards, merger); err != nil {
		return err
	}
	return st.Each(ctx, shards, func(ctx context.Context, i int) error { return st.plant(ctx, i, &tasks[i]) })
}

// claim fences a task's owner, whatever the state of its chain.
func (st *start) claim(ctx context.Context, task, shards int) (*checkpoint.Chain, error) {
	for {
		head, err := checkpoint.Head(ctx, st.TaskStore(task, shards))
		if fault.ReasonOf(err) == fault.CheckpointCorrupt && !st.record.Next.carriesOver() {
			err = nil
		}
		var chain *checkpoint.Chain
		if err == nil {
			chain, err = checkpoint.Claim(ctx, st.TaskStore(task, shards), head, st.owner, st.Sched.Now())
		}
		if !errors.Is(err, checkpoint.ErrMoved) {
			return chain, st.Explain(err, task, shards)
		}
	}
}

// carryOver takes the running generation's state, with all that the sinks have been given.
func (st *start) carryOver(ctx context.Context, tasks []seedling) error {
	running, published := st.record.Running, st.record.Next.Published
	shards := running.Shards
	st.next.CoveredFrom = running.CoveredFrom
	freeze := func(ctx context.Context, i int) (engine.State, error) {
		var err error
		if i < shards {
			if tasks[i].chain, err = st.claim(ctx, i, shards); err != nil {
				return engine.State{}, err
			}
		}
		var head checkpoint.Manifest
		head, tasks[i].state, err = st.Checkpoint(ctx, i, shards)
		tasks[i].files = head.Files
		return tasks[i].state, err
	}
	merger, err := freeze(ctx, shards)
	if err != nil {
		return err
	}
	if merger.Generation != running.Generation { // An earlier attempt has made the cut.
		return st.Each(ctx, shards, func(ctx context.Context, i int) error {
			_, err := freeze(ctx, i)
			return err
		})
	}
	tasks[shards].state, err = st.cut(ctx, merger, published, func(ctx context.Context, i int, _ checkpoint.Manifest, _ engine.State) (engine.State, error) {
		return freeze(ctx, i)
	})
	return err
}

// replace takes a savepoint's state, or none.
func (st *start) replace(ctx context.Context, tasks []seedling) error {
	shards := st.next.Shards
	st.next.CoveredFrom = engine.None
	if st.savepoint != nil {
		st.next.CoveredFrom = st.savepoint.CoveredFrom
	}
	return st.Each(ctx, len(tasks), func(ctx context.Context, i int) (err error) {
		task := &tasks[i]
		if i < shards {
			if task.chain, err = st.claim(ctx, i, shards); err != nil {
				return err
			}
		}
		if st.savepoint == nil {
			task.state = engine.NewState(0, nil)
			return nil
		}
		// A delete from long ago may still be on its way, so the files come back under new names.
		for n, f := range st.savepoint.Tasks[i].Files {
			f.Name = fmt.Sprintf("%d-%d%s", task.chain.Head().Epoch, n, f.Name[strings.LastIndexByte(f.Name, '-'):])
			task.files = append(task.files, f)
		}
		task.state, err = engine.DecodeState(st.savepoint.Tasks[i].State)
		return err
	})
}

// retireExtraShards empties the chains of shards that earlier state or an earlier attempt had, and new state has not.
// The chains stay, as fences.
func (st *start) retireExtraShards(ctx context.Context) error {
	keys, err := st.Store.List(ctx, "tasks/")
	if err != nil {
		return control.Blame(control.Checkpoints, err)
	}
	shards := 0
	for _, key := range keys {
		var shard int
		if _, err := fmt.Sscanf(key, "tasks/shard-%d/", &shard); err == nil {
			shards = max(shards, shard+1)
		}
	}
	for i := st.next.Shards; i < shards; i++ {
		chain, err := st.claim(ctx, i, shards)
		if err == nil {
			err = chain.Commit(ctx, nil, nil, st.Sched.Now(), nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (st *start) plant(ctx context.Context, task int, s *seedling) error {
	shards := st.next.Shards
	err := s.chain.Commit(ctx, s.state.Encode(), s.files, st.Sched.Now(), func(f statedir.File) error {
		if st.savepoint == nil {
			return store.ErrNotFound
		}
		return st.savepoint.copyOut(ctx, task, slices.Index(s.files, f), st.TaskStore(task, shards), f.Name)
	})
	if errors.Is(err, checkpoint.ErrDisappeared) && st.savepoint == nil {
		err = fault.Errorf(fault.CheckpointMissing, "%w", err) // There is no other copy to upload.
	} else if fault.ReasonOf(err) != "" {
		return control.Blame(control.Checkpoints, err)
	}
	return st.Explain(err, task, shards)
}
