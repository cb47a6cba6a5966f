package filerun

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/sched"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/upkeep"
)

const (
	// shards is fixed, so that the output is the same on every machine. Nothing is rescaled, so few will do.
	shards = 4
	// tableBytes is each shard's memory for new IDs.
	tableBytes = 16 << 20
	// roundBytes is how much of the exchange moves from one stage to the next at a time.
	roundBytes = 1 << 20
	// readAheadBytes is shared among the files, within these bounds on a block.
	readAheadBytes, leastBlock, greatestBlock = 8 << 20, 16 << 10, 256 << 10
)

// round is a stretch of the exchange. Every flush of the reader gives each shard one frame.
type round struct {
	frames [][][]byte
	bytes  int
	// Each shard sends on judged once it has replaced its frames with its answers to them, or nil.
	judged chan struct{}
	// save, if set, is a checkpoint at the round's end, to which each stage adds its state.
	save *saved
	last bool
}

// stages are the goroutines of a run: parsers, the replay, the shards, the merger, and one that commits.
type stages struct {
	*run
	toShards []chan *round
	toMerger chan *round
	toStore  chan *saved
	// saving counts the checkpoints that have been begun and not yet stored.
	saving atomic.Int32
	rows   engine.Output
	result *Result
}

func (r *run) consume(ctx context.Context) (*Result, error) {
	group, ctx := errgroup.WithContext(ctx)
	s := &stages{run: r, toMerger: make(chan *round, 4), toStore: make(chan *saved)}
	for i := range r.from.Origin.Shards {
		rounds := make(chan *round, 4)
		s.toShards = append(s.toShards, rounds)
		group.Go(func() error { return s.judge(ctx, i, rounds) })
	}
	group.Go(func() error { return s.read(ctx) })
	group.Go(func() error { return s.merge(ctx) })
	group.Go(func() error {
		for save, ok := receive(ctx, s.toStore); ok; save, ok = receive(ctx, s.toStore) {
			if err := r.commit(ctx, save); err != nil || save.Result != nil {
				s.result = save.Result
				return err
			}
			s.saving.Add(-1)
		}
		return ctx.Err()
	})
	err := group.Wait()
	if _, damaged := errors.AsType[*statedir.CorruptError](err); damaged {
		err = fmt.Errorf("%w; delete %s to start again", err, r.Dir)
	}
	return s.result, err
}

// startParsing reads and parses the files ahead of the replay, on every core, and returns each one's blocks.
func (s *stages) startParsing(ctx context.Context) ([]chan *block, error) {
	cores := runtime.GOMAXPROCS(0)
	work := make(chan *block, cores)
	for range cores {
		parser, err := s.rules.NewParser(decode.JSONFormat)
		if err != nil {
			close(work)
			return nil, err
		}
		go func() {
			for b := range work {
				b.parse(parser, s.from.Now)
			}
		}()
	}
	var readers sync.WaitGroup
	var files []chan *block
	for _, in := range s.inputs {
		blocks := make(chan *block, max(2, 2*cores/len(s.inputs)))
		files = append(files, blocks)
		readers.Go(func() { in.read(ctx, work, blocks) })
	}
	go func() {
		readers.Wait()
		close(work)
	}()
	return files, nil
}

func (s *stages) read(ctx context.Context) error {
	current := &round{frames: make([][][]byte, len(s.toShards))}
	replay := &replay{timing: s.rules.Timing(), clock: s.from.Clock, unsorted: s.from.Unsorted, progress: s.Progress}
	replay.reader = engine.NewReader(replay.timing, s.from.Origin, engine.FrameBytes, func(shard int, frame []byte) {
		current.frames[shard], current.bytes = append(current.frames[shard], frame), current.bytes+len(frame)
	})
	files, err := s.startParsing(ctx)
	if err != nil {
		return err
	}
	for i, blocks := range files {
		if err := replay.add(ctx, s.from.Inputs[i], blocks); err != nil {
			return err
		}
	}
	for saved := time.Now(); ; current = (&round{frames: make([][][]byte, len(s.toShards))}) {
		ended, err := replay.play(ctx, func() bool { return current.bytes >= roundBytes })
		if err != nil {
			return err
		}
		if current.last = ended; ended || time.Since(saved) >= s.Config.Pipeline().Checkpoints.Interval.Duration && s.saving.Load() == 0 {
			s.saving.Add(1)
			save := *s.from
			save.Unsorted = replay.unsorted
			save.Clock, save.Inputs, save.Tasks = replay.clock, replay.positions(), make([]savedTask, len(s.from.Tasks))
			current.save, saved = &save, time.Now()
		}
		current.judged = make(chan struct{}, len(s.toShards))
		for _, stage := range append(s.toShards[:len(s.toShards):len(s.toShards)], s.toMerger) {
			if !send(ctx, stage, current) {
				return ctx.Err()
			}
		}
		if ended {
			return nil
		}
	}
}

func (s *stages) disk(from savedTask) engine.Disk {
	return engine.Disk{Dir: s.dir, Files: from.Files, MemoryBytes: tableBytes}
}

func saveTask(save func() ([]byte, []statedir.File, error), keeper *upkeep.Keeper) (task savedTask, err error) {
	task.State, task.Files, err = save()
	task.bytes, task.entries = keeper.Size()
	return task, err
}

func (s *stages) judge(ctx context.Context, index int, rounds <-chan *round) error {
	from := s.from.Tasks[index]
	state, err := engine.DecodeState(from.State)
	if err != nil {
		return err
	}
	shard, err := engine.OpenShard(s.rules, s.from.Origin, index, state, s.disk(from))
	if err != nil {
		return err
	}
	keeper := upkeep.New(sched.Real{}, s.dir, shard.Tables())
	defer keeper.Close()
	for r, ok := receive(ctx, rounds); ok; r, ok = receive(ctx, rounds) {
		for i, frame := range r.frames[index] {
			if r.frames[index][i], err = shard.Process(exchange.Message{Offset: shard.State().Offset, Value: frame}); err != nil {
				return err
			}
		}
		if r.save != nil {
			if r.save.Tasks[index], err = saveTask(shard.Save, keeper); err != nil {
				return err
			}
		}
		if r.judged <- struct{}{}; r.last {
			return nil
		}
		if err := keeper.Tend(ctx, s.saving.Load() > 0); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *stages) merge(ctx context.Context) error {
	index := s.from.Origin.Shards
	state, err := engine.DecodeState(s.from.Tasks[index].State)
	if err != nil {
		return err
	}
	merger, err := engine.OpenMerger(s.rules, s.from.Origin, state, s.disk(s.from.Tasks[index]))
	if err != nil {
		return err
	}
	keeper := upkeep.New(sched.Real{}, s.dir, merger.Tables())
	defer keeper.Close()
	for r, ok := receive(ctx, s.toMerger); ok; r, ok = receive(ctx, s.toMerger) {
		for range r.frames {
			if _, ok := receive(ctx, r.judged); !ok {
				return ctx.Err()
			}
		}
		if err := errors.Join(s.publish(merger, r), keeper.Tend(ctx, s.saving.Load() > 0)); err != nil {
			return err
		}
		if r.save == nil {
			continue
		}
		if r.save.Tasks[index], err = saveTask(merger.Save, keeper); err != nil {
			return err
		}
		if r.save.Outputs, err = s.outputs.flush(); err != nil {
			return err
		}
		if r.last {
			r.save.Result = &Result{Totals: merger.Totals(), Unsorted: r.save.Unsorted}
			for _, task := range r.save.Tasks {
				r.save.Result.StateBytes += task.bytes
				r.save.Result.StateEntries += task.entries
			}
		}
		if !send(ctx, s.toStore, r.save) || r.last {
			break
		}
	}
	return ctx.Err()
}

// publish gives the merger the shards' answers, flush by flush, and writes its rows.
func (s *stages) publish(merger *engine.Merger, r *round) error {
	for i := range r.frames[0] {
		for _, answers := range r.frames {
			if answers[i] == nil {
				continue
			}
			s.rows.Reset()
			if err := merger.Process(exchange.Message{Offset: merger.State().Offset, Value: answers[i]}, &s.rows); err != nil {
				return err
			}
			if err := s.outputs.write(s.rows.Rows); err != nil {
				return err
			}
		}
	}
	return nil
}
