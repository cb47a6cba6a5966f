// Package sched is the runtime's only source of time and concurrency, so that a simulation can replace both.
package sched

import (
	"context"
	"time"
)

// Scheduler runs and parks activities. Code that takes one starts no goroutine, reads no clock, sets no
// context deadline and holds no lock across a call that may block.
type Scheduler interface {
	Now() time.Time
	// Go starts an activity.
	Go(activity func())
	// Wait parks until it receives from signal, which may be nil, and reports whether it did.
	// It gives up when ctx ends or the timeout passes.
	Wait(ctx context.Context, signal <-chan struct{}, timeout time.Duration) bool
}

// Forever is a timeout that never passes.
const Forever = 100 * 365 * 24 * time.Hour

// Real is the scheduler of goroutines and the wall clock.
type Real struct{}

// Now returns the wall clock's time.
func (Real) Now() time.Time { return time.Now() }

// Go starts a goroutine.
func (Real) Go(activity func()) { go activity() }

// Wait implements Scheduler.
func (Real) Wait(ctx context.Context, signal <-chan struct{}, timeout time.Duration) bool {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-signal:
		return true
	case <-ctx.Done():
	case <-timer.C:
	}
	return false
}

// Job is an activity whose outcome someone collects.
type Job struct {
	sched  Scheduler
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// Start runs work as an activity of s.
func Start(ctx context.Context, s Scheduler, work func(context.Context) error) *Job {
	ctx, cancel := context.WithCancel(ctx)
	job := &Job{sched: s, cancel: cancel, done: make(chan struct{})}
	s.Go(func() {
		defer close(job.done)
		defer cancel()
		job.err = work(ctx)
	})
	return job
}

// Done reports whether the work has returned.
func (j *Job) Done() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// Await reports whether the work returns within the timeout.
func (j *Job) Await(ctx context.Context, timeout time.Duration) bool {
	return j.Done() || j.sched.Wait(ctx, j.done, timeout)
}

// Join waits for the work to return, and returns its error.
func (j *Job) Join() error {
	j.Await(context.Background(), Forever)
	return j.err
}

// Cancel ends the work's context without waiting.
func (j *Job) Cancel() { j.cancel() }

// Stop cancels the work and joins it.
func (j *Job) Stop() error {
	j.cancel()
	return j.Join()
}
