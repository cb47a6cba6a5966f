// Package generation manages a pipeline's state as a whole: it starts each generation, from nothing, from the
// previous one or from a savepoint, and it takes savepoints. The leader does this while tasks run elsewhere.
package generation

import (
	"context"
	"errors"
	"fmt"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sched"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/store"
)

// Site is everything outside the process that one pipeline uses.
type Site struct {
	Sched sched.Scheduler
	// Store is rooted at the pipeline's state.
	Store    store.Store
	Source   source.Source
	Format   decode.Format
	Exchange exchange.Log
	Sinks    []sink.Sink

	// Tap opens the exchange a second time, to read a partition that a task is reading.
	Tap func() (log exchange.Log, closeLog func(), err error)
	// OpenStore opens another place with the credentials of Store.
	OpenStore func(ctx context.Context, url string) (other store.Store, closeStore func(), err error)
	// URL returns the address of a prefix in Store.
	URL   func(prefix string) string
	Close func()
}

// MergerTask is the name under which the merger writes to the sinks.
var MergerTask = control.TaskName(0, 0)

// TaskStore returns the place of a task's checkpoints.
func (s *Site) TaskStore(task, shards int) store.Store {
	return store.Sub(s.Store, "tasks/"+control.TaskName(task, shards)+"/")
}

// wayOut ends the message of a fault that the state cannot get past.
const wayOut = "restore a savepoint, or raise spec.state.reset to start from empty state"

// Checkpoint returns a task's newest checkpoint and the state in it.
func (s *Site) Checkpoint(ctx context.Context, task, shards int) (checkpoint.Manifest, engine.State, error) {
	head, err := checkpoint.Head(ctx, s.TaskStore(task, shards))
	if err == nil && head.State == nil {
		err = fault.Errorf(fault.CheckpointMissing, "there is none")
	}
	var state engine.State
	if err == nil {
		state, err = engine.DecodeState(head.State)
	}
	return head, state, s.Explain(err, task, shards)
}

// Explain adds to an error about a task's checkpoint where that is and, if it is lost, the way out.
func (s *Site) Explain(err error, task, shards int) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, store.ErrNotFound) {
		err = &fault.Error{Reason: fault.CheckpointMissing, Err: err}
	}
	name := control.TaskName(task, shards)
	err = fmt.Errorf("the checkpoint of %s at %s: %w", name, s.URL("tasks/"+name+"/"), err)
	if reason := fault.ReasonOf(err); reason == fault.CheckpointMissing || reason == fault.CheckpointCorrupt {
		err = fmt.Errorf("%w; put it back, %s", err, wayOut)
	}
	return control.Blame(control.Checkpoints, err)
}

// ExchangeBounds returns the bounds of the exchange's partitions, if it is still the generation's own.
func (s *Site) ExchangeBounds(ctx context.Context, g *Generation) ([]exchange.Bounds, error) {
	id, bounds, err := s.Exchange.Bounds(ctx)
	if err == nil && (id != g.ExchangeID || len(bounds) <= g.Shards) {
		err = fault.Errorf(fault.ExchangeDataLoss, "the exchange topic is not the one that generation %d began with, and part of the state was in that: %s", g.Generation, wayOut)
	}
	return bounds, control.Blame(control.Exchange, err)
}

// Each runs work for 0 to n-1, several at a time, and returns the first error.
func (s *Site) Each(ctx context.Context, n int, work func(ctx context.Context, i int) error) error {
	const width = 8
	var jobs []*sched.Job
	for first := range min(width, n) {
		jobs = append(jobs, sched.Start(ctx, s.Sched, func(ctx context.Context) error {
			for i := first; i < n; i += width {
				if err := work(ctx, i); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	var first error
	for _, job := range jobs {
		if first != nil {
			job.Cancel()
		}
		if err := job.Join(); first == nil {
			first = err
		}
	}
	return first
}
