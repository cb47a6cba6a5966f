package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sched"
)

const (
	leastBackoff, greatestBackoff = 100 * time.Millisecond, 3 * time.Second
	// settleTime is how long an attempt must last before the failure of the one before counts as over.
	settleTime = time.Second
	// usualRaces is how often in a row an activity may lose its claim before that is worth reporting.
	usualRaces = 5
)

// activity is work that is retried until it succeeds or is stopped.
type activity struct {
	job    *sched.Job
	finish context.CancelFunc
}

// attempt is one try at an activity.
type attempt struct {
	// finishing ends when the activity should wrap up, which is no later than its context.
	finishing context.Context
	worker    *Worker
	name      string
	started   time.Time
	failures  int
}

// keep starts an activity. Its latest failure is on the board under its name.
func (w *Worker) keep(ctx context.Context, name string, work func(context.Context, *attempt) error) *activity {
	finishing, finish := context.WithCancel(ctx)
	job := sched.Start(ctx, w.Sched, func(ctx context.Context) error {
		defer finish()
		defer w.board.report(name, nil)
		for try := (attempt{finishing: finishing, worker: w, name: name}); finishing.Err() == nil; {
			try.started = w.Sched.Now()
			err := work(ctx, &try)
			if err == nil || finishing.Err() != nil {
				return err
			}
			try.failures++
			raced := errors.Is(err, fault.ErrFenced) || errors.Is(err, checkpoint.ErrMoved)
			if raced {
				w.rereadRecord()
			}
			if !raced || try.failures > usualRaces {
				w.board.report(name, err)
			}
			w.Sched.Wait(finishing, nil, min(leastBackoff<<min(try.failures-1, 10), greatestBackoff))
		}
		return finishing.Err()
	})
	return &activity{job: job, finish: finish}
}

// working tells the board that an earlier failure is over, once the attempt has lasted long enough to know.
func (a *attempt) working() {
	if a.failures > 0 && a.worker.Sched.Now().Sub(a.started) >= settleTime {
		a.failures = 0
		a.worker.board.report(a.name, nil)
	}
}

// owner returns a name for a claim that no other claim has.
func (a *attempt) owner() string {
	return fmt.Sprintf("%s/%s@%d", a.worker.Name, strings.ReplaceAll(a.name, " ", "-"), a.started.UnixNano())
}

// stop ends activities, of which some may be nil, after giving them some time to wrap up.
func stop(s sched.Scheduler, grace time.Duration, activities ...*activity) {
	deadline := s.Now().Add(grace)
	for _, a := range activities {
		if a == nil {
			continue
		} else if grace == 0 {
			a.job.Cancel()
		}
		a.finish()
	}
	for _, a := range activities {
		if a != nil && grace > 0 && !a.job.Await(context.Background(), deadline.Sub(s.Now())) {
			a.job.Cancel()
		}
	}
	for _, a := range activities {
		if a != nil {
			_ = a.job.Join() // What matters of a failure has been reported.
		}
	}
}
