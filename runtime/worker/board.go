package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/sched"
)

// board is where activities post what the worker's status is made of.
type board struct {
	sched sched.Scheduler
	log   *slog.Logger

	mu             sync.Mutex
	posted         control.Status
	current        bool
	expected       []int
	readerStarting bool
	tasks          map[int]control.TaskStatus
	problems       map[string]control.Problem
}

func (b *board) init(s sched.Scheduler, log *slog.Logger) {
	b.sched, b.log, b.tasks, b.problems = s, log, map[int]control.TaskStatus{}, map[string]control.Problem{}
}

// post makes a change under the lock. Slices and pointers are replaced, never changed in place.
func (b *board) post(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

// expect notes the configuration that has been acted on, and the tasks that must run for the worker to be ready.
func (b *board) expect(serial int64, record *generation.Record, current bool, tasks []int) {
	b.post(func() {
		b.posted.Serial, b.current, b.expected = serial, current, tasks
		if record.Running != nil {
			b.posted.Generation = record.Running.Generation
		}
		if n := len(record.Restored); n > 0 {
			b.posted.Restored = record.Restored[n-1]
		}
	})
}

// report posts an activity's failure, or with nil its recovery. Only changes are logged.
func (b *board) report(name string, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	before, had := b.problems[name]
	if err == nil {
		if had {
			delete(b.problems, name)
			b.log.Info("no longer failing", "activity", name)
		}
		return
	}
	problem := control.Problem{Component: control.ComponentOf(err), Reason: string(fault.ReasonOf(err)), Message: err.Error(), Since: before.Since}
	problem.Stalled = problem.Reason != ""
	problem.Reason = cmp.Or(problem.Reason, string(problem.Component)+"Unavailable")
	if problem.Reason != before.Reason {
		problem.Since = b.sched.Now()
		b.log.Warn("failing, and will keep trying", "activity", name, "reason", problem.Reason, "error", problem.Message)
	}
	b.problems[name] = problem
}

func (b *board) status() control.Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	status := b.posted
	status.Ready = b.current && !b.readerStarting
	for _, task := range b.expected {
		status.Ready = status.Ready && b.tasks[task].Phase == control.Running
	}
	for _, task := range slices.Sorted(maps.Keys(b.tasks)) {
		status.Tasks = append(status.Tasks, b.tasks[task])
	}
	for _, name := range slices.Sorted(maps.Keys(b.problems)) {
		problem := b.problems[name]
		status.Ready = status.Ready && !problem.Stalled
		if !slices.ContainsFunc(status.Problems, func(p control.Problem) bool {
			return p.Component == problem.Component && p.Message == problem.Message
		}) {
			status.Problems = append(status.Problems, problem)
		}
	}
	return status
}
