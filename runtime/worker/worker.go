// Package worker runs the tasks that a configuration assigns to one process: it feeds the engine from Kafka,
// delivers what comes out, takes checkpoints, and retries whatever fails.
package worker

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/sched"
)

// Options are a worker's surroundings.
type Options struct {
	// Name is the worker's key in Config.Workers.
	Name  string
	Sched sched.Scheduler
	Log   *slog.Logger
	// FS and DataDir hold the local copies of state files.
	FS      vfs.FS
	DataDir string
	// TableBytes is the memory that each shard may use for new IDs.
	TableBytes func(shards int) int
	// FrameBytes is usually engine.FrameBytes.
	FrameBytes int
	Connect    func(ctx context.Context, config *control.Config) (*generation.Site, error)
	// Observer may be nil.
	Observer Observer
}

const (
	// gracePeriod is how long tasks get to take a last checkpoint.
	gracePeriod = 5 * time.Second
	// The record is read this often while a generation is awaited, and otherwise.
	recordPollWaiting, recordPollSteady = 200 * time.Millisecond, 30 * time.Second
)

// Worker is one process of a pipeline. It has no control interface but its configuration.
type Worker struct {
	Options
	board  board
	config atomic.Pointer[control.Config]
	wake   chan struct{}
	// outdated is set by whoever finds a sign that the record has changed.
	outdated atomic.Bool

	// The rest belongs to Run.
	site        *generation.Site
	connections string
	meter       *meter
	record      generation.Record
	recordRead  time.Time
	crew        *crew
	leader      *activity
	leading     leadership
}

// New returns a worker that waits for its first configuration.
func New(options Options) *Worker {
	w := &Worker{Options: options, wake: make(chan struct{}, 1)}
	w.board.init(options.Sched, options.Log)
	return w
}

// Configure gives the worker its desired state, which it must not change afterwards.
func (w *Worker) Configure(config *control.Config) {
	w.config.Store(config)
	signal(w.wake)
}

// Status describes the worker.
func (w *Worker) Status() control.Status { return w.board.status() }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (w *Worker) rereadRecord() {
	w.outdated.Store(true)
	signal(w.wake)
}

// Run works until ctx ends, and then gives its tasks a few seconds to checkpoint.
func (w *Worker) Run(ctx context.Context) {
	for ctx.Err() == nil {
		wait := recordPollSteady
		if config := w.config.Load(); config != nil && !w.reconcile(ctx, config) {
			wait = recordPollWaiting
		}
		w.Sched.Wait(ctx, w.wake, wait)
	}
	w.disconnect()
}

// reconcile starts and stops activities to match a configuration, and reports whether its generation is running.
func (w *Worker) reconcile(ctx context.Context, config *control.Config) bool {
	err := w.connect(ctx, config)
	if w.board.report("connect", control.Blame(control.Checkpoints, err)); err != nil {
		w.board.expect(config.Serial, &w.record, false, nil)
		w.Sched.Wait(ctx, w.wake, time.Second)
		return false
	}
	current := w.record.Satisfies(config)
	if w.outdated.Swap(false) || !current || w.Sched.Now().Sub(w.recordRead) >= recordPollSteady {
		record, err := w.site.Record(ctx)
		if w.board.report("record", err); err == nil {
			w.record, w.recordRead = record, w.Sched.Now()
			current = w.record.Satisfies(config)
		}
	}
	current = current && !config.Purge
	duties, shards := config.Workers[w.Name], int(config.Pipeline().Shards)

	// The running generation's shards go on while the next is prepared, which needs their last checkpoints.
	running := w.record.Running
	if running != nil && (config.Purge || w.record.UID != config.UID || running.Shards != shards) {
		running = nil
	}
	if w.crew != nil && (running == nil || running.Generation != w.crew.generation.Generation) {
		w.crew.stop(0)
		w.crew = nil
	}
	if w.crew == nil && running != nil {
		w.crew, err = newCrew(w, running)
		w.board.report("rules", err)
	}
	w.board.expect(config.Serial, &w.record, current && w.crew != nil, duties.Run)
	if w.crew != nil {
		w.crew.assign(duties, current)
	}
	w.lead(config, slices.Contains(duties.Run, shards), current)
	return current
}

// connect opens the site, and opens it again if the configuration says to reach any of it differently.
func (w *Worker) connect(ctx context.Context, config *control.Config) error {
	spec := config.Pipeline()
	exchange := spec.Exchange
	exchange.MaxMiB = 0
	connections, err := json.Marshal(v1alpha1.PipelineSpec{
		Input: v1alpha1.Input{Registry: spec.Input.Registry},
		Kafka: spec.Kafka, Exchange: exchange, Sinks: spec.Sinks, Checkpoints: v1alpha1.Checkpoints{ObjectStore: spec.Checkpoints.ObjectStore},
	})
	if err != nil || w.site != nil && string(connections) == w.connections {
		return err
	}
	w.disconnect()
	if w.site, err = w.Connect(ctx, config); err != nil {
		return err
	}
	w.connections, w.meter = string(connections), &meter{}
	return nil
}

func (w *Worker) disconnect() {
	w.stopLeading()
	if w.crew != nil {
		w.crew.stop(gracePeriod)
	}
	if w.site != nil {
		w.site.Close()
	}
	w.site, w.crew, w.record = nil, nil, generation.Record{}
}
