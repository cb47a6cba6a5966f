package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sched"
	"tidemark.dev/tidemark/runtime/statedir"
)

const (
	// quietInterval is how often a shard that receives nothing but ticks checkpoints, to trim them.
	quietInterval = 5 * time.Minute
	// unsavedBytes of frames from the shards to the merger bring their checkpoints forward, as in a backlog of swipes.
	// A savepoint or a new generation holds in memory what lies between those checkpoints.
	unsavedBytes = 16 << 20
)

// saver decides when a task checkpoints, and does so in the background while the task goes on.
type saver struct {
	*crew
	task  int
	stage stage
	chain *checkpoint.Chain
	dir   *statedir.Dir

	job *sched.Job
	// offset, bytes, traffic and last are those of the latest snapshot, and current the time as of which the store is up to date.
	offset, bytes, traffic int64
	last, current          time.Time
	// again asks for one more checkpoint, to trim what came after the last records.
	again bool
	// untrimmed belongs to the job while that runs.
	untrimmed bool
	// So does saving, which becomes saved when the job is collected.
	saving, saved control.Saved
}

func (s *saver) running() bool { return s.job != nil }

// tend collects the checkpoint under way or starts one that is due, and returns how soon to call it again.
func (s *saver) tend(ctx context.Context) (time.Duration, error) {
	if s.job != nil {
		if !s.job.Done() {
			return busyPoll, nil
		}
		if err := s.collect(); err != nil {
			return 0, err
		}
	}
	interval, now := s.config.Load().Pipeline().Checkpoints.Interval.Duration, s.Sched.Now()
	// The merger's checkpoints also tell another pipeline that this state is in use.
	needed := s.stage.Dirty() || s.untrimmed || s.task == s.generation.Shards
	if !needed {
		s.current = now
	} else if s.succeeded.Load() || s.stage.traffic()-s.traffic > unsavedBytes {
		interval = min(interval, busyPoll)
	}
	if !needed && !s.again {
		interval = quietInterval
	}
	due := s.last.Add(interval)
	if needed {
		due = s.turnAfter(slices.MaxFunc([]time.Time{s.last, s.current}, time.Time.Compare), interval)
	}
	if wait := due.Sub(now); wait > 0 {
		return min(wait, restPoll), nil
	}
	if !needed && s.stage.State().Offset == s.offset {
		return restPoll, nil
	}
	s.again = needed
	return busyPoll, s.start(ctx)
}

// turnAfter spreads the tasks' checkpoints over the interval. All at once they would hold up the records behind them.
func (s *saver) turnAfter(t time.Time, interval time.Duration) time.Time {
	phase := interval * time.Duration(s.task) / time.Duration(s.generation.Shards+1)
	return t.Add(-phase).Truncate(interval).Add(phase + interval)
}

func (s *saver) collect() error {
	err := s.job.Join()
	if s.job = nil; err == nil {
		s.current, s.saved = s.last, s.saving
	}
	return err
}

func (s *saver) start(ctx context.Context) error {
	state, files, err := s.stage.Save()
	if err != nil {
		return err
	}
	offset := s.stage.State().Offset
	s.offset, s.bytes, s.traffic, s.last = offset, int64(len(state)), s.stage.traffic(), s.Sched.Now()
	s.job = sched.Start(ctx, s.Sched, func(ctx context.Context) error { return s.commit(ctx, state, files, offset) })
	return nil
}

// commit stores a snapshot once its outputs are safe, and then trims the exchange as far as that allows.
// An outage of the store only delays it.
func (s *saver) commit(ctx context.Context, state []byte, files []statedir.File, offset int64) error {
	if err := s.stage.flush(ctx); err != nil {
		return err
	}
	shards := s.generation.Shards
	name, place := control.TaskName(s.task, shards), s.site.TaskStore(s.task, shards)
	upload := func(f statedir.File) error {
		s.saving.Bytes += f.Size
		return s.dir.Upload(ctx, f, place)
	}
	for pause := leastBackoff; ; pause = min(2*pause, greatestBackoff) {
		err := s.chain.Commit(ctx, state, files, s.Sched.Now(), upload)
		if _, damaged := errors.AsType[*statedir.CorruptError](err); damaged || errors.Is(err, fault.ErrFenced) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if s.board.report(name+" checkpoint", s.site.Explain(err, s.task, shards)); err == nil {
			break
		}
		s.Sched.Wait(ctx, nil, pause)
	}
	s.saving.Add(s.Sched.Now().Sub(s.last), int64(len(state)))
	err := s.site.Exchange.Trim(ctx, s.generation.ExchangeID, s.task, offset)
	s.board.report(name+" trim", control.Blame(control.Exchange, err))
	s.untrimmed = err != nil
	return nil
}

// finish takes a last checkpoint, so that the next owner has nothing to replay.
func (s *saver) finish(ctx context.Context) error {
	if s.job != nil {
		if err := s.collect(); err != nil {
			return err
		}
	}
	if ctx.Err() != nil || !s.stage.Dirty() {
		return nil
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	return s.collect()
}

func (s *saver) abandon() {
	if s.job != nil {
		_ = s.job.Stop() // The task is ending for a reason of its own.
	}
	name := control.TaskName(s.task, s.generation.Shards)
	s.board.report(name+" checkpoint", nil)
	s.board.report(name+" trim", nil)
}
