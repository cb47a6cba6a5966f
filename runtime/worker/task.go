package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/upkeep"
)

const (
	// busyPoll is how often a task looks at work that it is waiting for, and restPoll how often otherwise.
	busyPoll, restPoll = 50 * time.Millisecond, time.Second
	// backlogBytes is how much unacknowledged output stops a task or a reader from taking more input.
	backlogBytes = 16 << 20
)

// stage is what differs between running a shard and running the merger.
type stage interface {
	engineTask
	// process applies messages and queues their outputs.
	process(messages []exchange.Message) error
	// traffic returns about how many bytes have gone from all shards to the merger, going by what this task has seen.
	traffic() int64
	// backlog returns the bytes of output not yet acknowledged, or why they never will be.
	backlog() (int, error)
	// flush waits until the outputs queued before the call are acknowledged. Another activity calls it.
	flush(ctx context.Context) error
	// post puts what only this stage knows on the board, and reports whether its outputs are connected.
	post() (connected bool)
	close()
}

type engineTask interface {
	State() *engine.State
	Survey() engine.Survey
	Dirty() bool
	Save() (state []byte, files []statedir.File, err error)
	Tables() []statedir.Table
}

// runTask claims a task and runs it until it fails or is stopped.
func (c *crew) runTask(ctx context.Context, a *attempt, task int) (err error) {
	shards := c.generation.Shards
	status := control.TaskStatus{Task: task, Phase: control.Starting}
	post := func() { c.board.post(func() { c.board.tasks[task] = status }) }
	post()
	defer func() { status.Phase = control.Starting; post() }()
	defer func() {
		if errors.Is(err, syscall.ENOSPC) {
			err = fmt.Errorf("%w; raise spec.storage.size or spec.replicas", err)
		}
	}()

	chain, state, dir, err := c.claim(a.finishing, a, task)
	if chain != nil {
		defer func() { err = chain.Confirm(a.finishing, err) }()
	}
	if err != nil {
		return err
	}
	defer func() {
		if damaged, ok := errors.AsType[*statedir.CorruptError](err); ok {
			err = errors.Join(err, dir.Remove(damaged.File)) // The next attempt fetches it again.
		}
	}()
	var s stage
	disk := engine.Disk{Dir: dir, Files: chain.Head().Files, MemoryBytes: c.TableBytes(shards)}
	if task == shards {
		s, err = c.openMerger(ctx, state, disk, chain.Head().Epoch)
	} else {
		s, err = c.openShard(task, state, disk)
	}
	if err != nil {
		return err
	}
	defer s.close()
	if c.Observer != nil {
		c.Observer.Tables(s.Tables())
	}
	keeper := upkeep.New(c.Sched, dir, s.Tables())
	defer keeper.Close()
	saver := &saver{crew: c, task: task, stage: s, chain: chain, dir: dir, offset: state.Offset, last: c.Sched.Now(), current: c.Sched.Now()}
	defer saver.abandon()
	cursor := c.site.Exchange.Read(task, state.Offset)
	defer cursor.Close()
	defer c.board.report(a.name+" gap", nil)

	for a.finishing.Err() == nil {
		backlog, err := s.backlog()
		if err = cmp.Or(err, keeper.Tend(ctx, saver.running())); err != nil {
			return err
		}
		wait, err := saver.tend(ctx)
		if err != nil {
			return err
		}
		c.describe(s, &status)
		status.StateBytes, status.StateEntries = keeper.Size()
		status.StateBytes, status.Checkpointed = status.StateBytes+saver.bytes, saver.current
		status.Lag, status.Saved = c.meter.lag(task, status.Offset), saver.saved
		post()
		c.board.report(a.name+" gap", c.gap(s.State(), task))
		a.working()
		if status.Phase != control.Running {
			wait = min(wait, busyPoll)
		}

		if backlog > backlogBytes {
			c.Sched.Wait(a.finishing, nil, busyPoll)
			continue
		}
		messages, err := cursor.Next(a.finishing, wait)
		if err != nil && a.finishing.Err() == nil {
			return control.Blame(control.Exchange, fmt.Errorf("%s: %w", a.name, err))
		}
		if err := s.process(messages); err != nil {
			return fmt.Errorf("%s: %w", a.name, err)
		}
	}
	return saver.finish(ctx)
}

// checkpoint reads a task's newest checkpoint. One that a later generation has emptied is not lost.
func (c *crew) checkpoint(ctx context.Context, task int) (checkpoint.Manifest, engine.State, error) {
	head, state, err := c.site.Checkpoint(ctx, task, c.generation.Shards)
	if err != nil && head.Owner.Generation > c.generation.Generation {
		err = fmt.Errorf("generation %d has begun: %w", head.Owner.Generation, fault.ErrFenced)
	}
	return head, state, err
}

// claim fences the task's previous owner, and fetches the files of the checkpoint that it left.
func (c *crew) claim(ctx context.Context, a *attempt, task int) (*checkpoint.Chain, engine.State, *statedir.Dir, error) {
	g, place := c.generation, c.site.TaskStore(task, c.generation.Shards)
	head, state, err := c.checkpoint(ctx, task)
	if err != nil {
		return nil, state, nil, err
	}
	if state.Generation < g.Generation {
		return nil, state, nil, c.site.Explain(fault.Errorf(fault.CheckpointMissing, "it is of generation %d, not %d", state.Generation, g.Generation), task, g.Shards)
	}
	if _, err := c.site.ExchangeBounds(ctx, g); err != nil {
		return nil, state, nil, err
	}
	config := c.config.Load()
	if !slices.Contains(config.Workers[c.Name].Run, task) {
		return nil, state, nil, fault.ErrFenced
	}
	owner := checkpoint.Owner{Name: a.owner(), Generation: g.Generation, Serial: config.Serial}
	chain, err := checkpoint.Claim(ctx, place, head, owner, c.Sched.Now())
	if err != nil {
		return nil, state, nil, c.site.Explain(err, task, g.Shards)
	}
	dir, err := statedir.New(c.FS, c.taskPath(task), chain.Head().Epoch)
	if err != nil {
		return nil, state, nil, err
	}
	return chain, state, dir, c.site.Explain(dir.Fetch(ctx, head.Files, place), task, g.Shards)
}

func (c *crew) inputName(task, topic, partition int) string {
	if task == c.generation.Shards {
		return control.TaskName(partition, c.generation.Shards)
	}
	return fmt.Sprintf("%s/%d", c.generation.Topics[topic], partition)
}

func (c *crew) describe(s stage, status *control.TaskStatus) {
	state, survey := s.State(), s.Survey()
	if state.Offset != status.Offset {
		status.Offset, status.LastProgress = state.Offset, c.Sched.Now()
	}
	status.Watermark, status.HeldBy = engine.Time(state.Watermark), ""
	if survey.Active > 0 {
		status.HeldBy = c.inputName(status.Task, survey.Topic, survey.Partition)
	}
	if s.post() {
		status.Phase = control.Running
	}
}

func (c *crew) gap(state *engine.State, task int) error {
	gap, open := state.Inputs.Gap()
	if !open {
		return nil
	}
	return control.Blame(control.Exchange, fault.Errorf(fault.ExchangeDataLoss,
		"%s never received offsets %d to %d of %s, and takes nothing more from it: if that lasts, the exchange has lost messages; restore a savepoint",
		control.TaskName(task, c.generation.Shards), gap.From, gap.To-1, c.inputName(task, gap.Topic, gap.Partition)))
}
