// Package world is what lies outside a simulated worker: a source, an exchange, an object store, sinks and disks,
// each as badly behaved as its contract allows. It knows nothing of any workload.
package world

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"tidemark.dev/tidemark/test/sim/loop"
)

// Service is something that can be down.
type Service int

// The services. Sink number i is FirstSink + i.
const (
	SourceService Service = iota
	ExchangeService
	StoreService
	FirstSink
	Services = FirstSink + 2
)

// Weather says what may happen to any call.
type Weather struct {
	// Slow calls take up to seconds.
	Slow bool
	// Failing calls return an error, perhaps after they have taken effect.
	Failing bool
	// Late writes return an error and take effect up to LongestDelay afterwards.
	Late bool
	// Repeated writes take effect twice.
	Repeated bool
	// Dropping exchange writers fail for good.
	Dropping bool
}

// LongestDelay is how long a write may be under way.
const LongestDelay = 5 * time.Second

// mishapOdds is the number of calls for each mishap of a kind that the weather allows.
const mishapOdds = 40

// World holds the services.
type World struct {
	*loop.Loop
	Weather Weather
	Outages
	Source   Source
	Exchange Exchange
	Store    Store
	Sinks    [Services - FirstSink]Sink

	// OnWrite is told of each write as a process issues it.
	OnWrite func(p *loop.Process)
	// Trace, if set, receives a line for everything that happens.
	Trace io.Writer
}

// Tracef adds a line to the trace.
func (w *World) Tracef(format string, args ...any) {
	if w.Trace != nil {
		_, _ = fmt.Fprintf(w.Trace, "%10.6f %s\n", w.Elapsed().Seconds(), fmt.Sprintf(format, args...))
	}
}

// Outages holds the elapsed time until which each service cannot be reached.
type Outages [Services]time.Duration

// Link is one process's way to the services.
type Link struct {
	// Outages are those that only this process suffers.
	Outages
	world   *World
	process *loop.Process
}

// Link connects a process.
func (w *World) Link(p *loop.Process) *Link { return &Link{world: w, process: p} }

var errUnreachable = errors.New("the service did not answer")

// downFor returns how much longer a service cannot be reached.
func (l *Link) downFor(s Service) time.Duration {
	return max(0, max(l.Outages[s], l.world.Outages[s])-l.world.Elapsed())
}

func (w *World) mishap(allowed bool) bool { return allowed && w.OneIn(mishapOdds) }

func (w *World) latency() time.Duration {
	if w.mishap(w.Weather.Slow) {
		return w.Between(0, 1500*time.Millisecond)
	}
	return w.Between(100*time.Microsecond, 8*time.Millisecond)
}

// sleep lets other activities run.
func (l *Link) sleep(ctx context.Context, d time.Duration) error {
	l.process.Wait(ctx, nil, d)
	return ctx.Err()
}

// read makes a call that changes nothing. Its answer is out of date by the time that it arrives.
func (l *Link) read(ctx context.Context, s Service, effect func() error) error {
	w := l.world
	if down := l.downFor(s); down > 0 || w.mishap(w.Weather.Failing) {
		return errors.Join(errUnreachable, l.sleep(ctx, w.Between(time.Millisecond, time.Millisecond+min(down, 10*time.Second))))
	}
	err := effect()
	if cancelled := l.sleep(ctx, w.latency()); cancelled != nil {
		return cancelled
	}
	return err
}

// write makes a call whose effect, once sent, no longer depends on the caller. A call that is idempotent may be repeated.
func (l *Link) write(ctx context.Context, s Service, what string, idempotent bool, effect func() error) error {
	w := l.world
	if l.process.Dead() || ctx.Err() != nil {
		return l.sleep(ctx, 0)
	}
	w.OnWrite(l.process)
	var result error
	land := func() {
		if result = effect(); w.Trace != nil {
			w.Tracef("%s: %s: %v", l.process.Name, what, result)
		}
	}
	there, lost := w.latency(), false
	answered := there + w.latency()
	switch down := l.downFor(s); {
	case down > 0:
		return errors.Join(errUnreachable, l.sleep(ctx, w.Between(time.Millisecond, time.Millisecond+min(down, 10*time.Second))))
	case w.mishap(w.Weather.Failing):
		return errors.Join(errUnreachable, l.sleep(ctx, answered))
	case w.mishap(w.Weather.Failing):
		lost = true
	case w.mishap(w.Weather.Late):
		there, lost = w.Between(there, LongestDelay), true
	case w.mishap(w.Weather.Repeated && idempotent):
		w.After(w.Between(0, there), land)
	case w.mishap(w.Weather.Repeated && w.Weather.Late && idempotent):
		w.After(w.Between(answered, LongestDelay), func() {
			w.Tracef("%s: %s again: %v", l.process.Name, what, effect())
		})
	}
	w.After(there, land)
	if err := l.sleep(ctx, answered); err != nil {
		return err
	} else if lost {
		return errUnreachable
	}
	return result
}

// bell wakes a process that waits for something to happen in a service.
type bell struct {
	process *loop.Process
	rung    chan struct{}
}

func (l *Link) newBell() *bell { return &bell{l.process, make(chan struct{}, 1)} }

func (b *bell) ring() {
	select {
	case b.rung <- struct{}{}:
		b.process.Stir()
	default:
	}
}

// await reports whether there is something to fetch from a service before wait has passed. An outage is silence.
func (l *Link) await(ctx context.Context, s Service, b *bell, wait time.Duration, available func() bool) bool {
	w := l.world
	for until := w.Elapsed() + max(wait, time.Microsecond); ctx.Err() == nil; {
		left := until - w.Elapsed()
		switch down := l.downFor(s); {
		case down == 0 && available():
			return true
		case left <= 0:
			return false
		case down > 0:
			l.process.Wait(ctx, nil, min(left, down))
		default:
			l.process.Wait(ctx, b.rung, left)
		}
	}
	return false
}
