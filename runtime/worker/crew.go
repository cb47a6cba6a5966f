package worker

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/workload"
)

// crew is the activities that a worker runs for one generation.
type crew struct {
	*Worker
	site       *generation.Site
	meter      *meter
	generation *generation.Generation
	workload   engine.Workload

	// succeeded says that the next generation is waiting for this one's last checkpoints.
	succeeded atomic.Bool
	// slowest is engine.Survey.Slowest, as a shard of this worker last saw it.
	slowest atomic.Int64

	tasks, prefetches []*activity
	reader            *activity
	// slots are the shards whose source partitions the reader has.
	slots    []int
	archiver archiver
}

func newCrew(w *Worker, g *generation.Generation) (*crew, error) {
	rules, err := workload.For(&g.Config)
	if err != nil {
		return nil, err
	}
	c := &crew{
		Worker: w, site: w.site, meter: w.meter, generation: g, workload: rules,
		tasks: make([]*activity, g.Shards+1), prefetches: make([]*activity, g.Shards+1),
	}
	c.slowest.Store(engine.End)
	w.Log.Info("entering a generation", "generation", g.Generation)
	return c, nil
}

// assign runs exactly the given duties. Unless the generation is the current one, only its shards run.
func (c *crew) assign(duties control.Duties, current bool) {
	merger := c.generation.Shards
	c.succeeded.Store(!current)
	var slots []int
	if current {
		slots = slices.DeleteFunc(slices.Sorted(slices.Values(duties.Run)), func(task int) bool { return task == merger })
	} else {
		stop(c.Sched, gracePeriod, c.tasks[merger])
		c.tasks[merger] = nil
	}

	// A task that has moved takes no last checkpoint: that would only race with its new owner's claim.
	var leaving []*activity
	if !slices.Equal(slots, c.slots) {
		leaving, c.reader, c.slots = append(leaving, c.reader), nil, slots
	}
	runs := func(task int) bool { return slices.Contains(duties.Run, task) && (current || task != merger) }
	prefetches := func(task int) bool {
		return slices.Contains(duties.Prefetch, task) && !slices.Contains(duties.Run, task)
	}
	for task := range c.tasks {
		if !runs(task) {
			leaving, c.tasks[task] = append(leaving, c.tasks[task]), nil
		}
		if !prefetches(task) {
			leaving, c.prefetches[task] = append(leaving, c.prefetches[task]), nil
		}
	}
	stop(c.Sched, 0, leaving...)

	for task := range c.tasks {
		name := control.TaskName(task, merger)
		switch {
		case runs(task) && c.tasks[task] == nil:
			c.tasks[task] = c.keep(context.Background(), name, func(ctx context.Context, a *attempt) error { return c.runTask(ctx, a, task) })
		case prefetches(task) && c.prefetches[task] == nil:
			c.prefetches[task] = c.keep(context.Background(), "prefetch "+name, func(ctx context.Context, a *attempt) error { return c.prefetch(ctx, a, task) })
		case !runs(task) && !prefetches(task):
			c.board.post(func() { delete(c.board.tasks, task) })
			c.board.report("clean up "+name, c.FS.RemoveAll(c.taskPath(task)))
		}
	}
	c.assignArchiver(slots)
	if c.reader == nil {
		c.board.post(func() { c.board.readerStarting, c.board.posted.Partitions = len(slots) > 0, nil })
		if len(slots) > 0 {
			c.reader = c.keep(context.Background(), "reader", func(ctx context.Context, a *attempt) error { return c.read(ctx, a, slots) })
		}
	}
}

func (c *crew) stop(grace time.Duration) {
	stop(c.Sched, 0, append(c.prefetches, c.reader, c.archiver.activity)...)
	stop(c.Sched, grace, c.tasks...)
	c.board.post(func() { clear(c.board.tasks); c.board.posted.Partitions = nil })
}

func (c *crew) taskPath(task int) string {
	return c.FS.PathJoin(c.DataDir, control.TaskName(task, c.generation.Shards))
}

// prefetch keeps the local directory of a task that runs elsewhere at that task's newest checkpoint.
func (c *crew) prefetch(ctx context.Context, a *attempt, task int) error {
	post := func(phase control.Phase) {
		c.board.post(func() { c.board.tasks[task] = control.TaskStatus{Task: task, Phase: phase} })
	}
	post(control.Prefetching)
	dir, err := statedir.New(c.FS, c.taskPath(task), 0)
	for err == nil && ctx.Err() == nil {
		head, _, readErr := c.checkpoint(ctx, task)
		if readErr != nil {
			return readErr
		}
		// The owner may clean a file up while it is being fetched, so a failure here is not yet a fault.
		if dir.Fetch(ctx, head.Files, c.site.TaskStore(task, c.generation.Shards)) == nil {
			post(control.Prefetched)
			a.working()
		}
		c.Sched.Wait(ctx, nil, time.Second)
	}
	return err
}
