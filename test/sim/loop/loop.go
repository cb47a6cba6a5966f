// Package loop runs simulated processes on one thread and in virtual time. A seed decides what runs next,
// so a run can be repeated exactly.
package loop

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"
)

// stepLimit is far above what any run needs, so reaching it means that something spins.
const stepLimit = 3_000_000

// Loop holds the clock, the timers and the activities that can run.
type Loop struct {
	Rand *rand.Rand

	origin    time.Time
	elapsed   time.Duration
	timers    timers
	scheduled int
	steps     int
	err       error

	processes, stirred []*Process
	ready, spare       []*activity
	current            *activity
}

// New returns a loop whose clock stands at origin. Close it.
func New(random *rand.Rand, origin time.Time) *Loop { return &Loop{Rand: random, origin: origin} }

// Now is the true time, which a process's clock may differ from.
func (l *Loop) Now() time.Time { return l.origin.Add(l.elapsed) }

// Elapsed is the time since the origin.
func (l *Loop) Elapsed() time.Duration { return l.elapsed }

// Between draws a duration.
func (l *Loop) Between(least, greatest time.Duration) time.Duration {
	return least + time.Duration(l.Rand.Int64N(int64(greatest-least)+1))
}

// OneIn is true once in n times.
func (l *Loop) OneIn(n int) bool { return l.Rand.IntN(n) == 0 }

// After calls event later, outside any activity.
func (l *Loop) After(delay time.Duration, event func()) { l.schedule(delay, &timer{event: event}) }

func (l *Loop) schedule(delay time.Duration, t *timer) {
	l.scheduled++
	t.at, t.order = l.elapsed+max(delay, 0), l.scheduled
	heap.Push(&l.timers, t)
}

// Fail ends the run, unless err is nil. The first failure stands.
func (l *Loop) Fail(err error) {
	if l.err == nil && err != nil {
		l.err = fmt.Errorf("at %s: %w", l.elapsed, err)
	}
}

// Run lets some time pass, and returns the run's failure if there has been one.
func (l *Loop) Run(span time.Duration) error {
	for until := l.elapsed + span; l.err == nil; {
		for _, p := range l.stirred {
			p.poll()
		}
		l.stirred = l.stirred[:0]
		switch {
		case len(l.ready) > 0:
			l.step()
		case len(l.timers) == 0 || l.timers[0].at > until:
			l.elapsed = until
			return nil
		default:
			l.fire(heap.Pop(&l.timers).(*timer))
		}
	}
	return l.err
}

func (l *Loop) fire(t *timer) {
	if l.elapsed = t.at; t.event != nil {
		t.event()
	} else {
		l.wake(t.sleeper, false)
	}
}

func (l *Loop) wake(a *activity, signalled bool) {
	if a.timer.index >= 0 {
		heap.Remove(&l.timers, a.timer.index)
	}
	a.parked, a.signalled = false, signalled
	l.ready = append(l.ready, a)
}

func (l *Loop) step() {
	i, last := l.Rand.IntN(len(l.ready)), len(l.ready)-1
	a := l.ready[i]
	l.ready[i], l.ready = l.ready[last], l.ready[:last]
	if p := a.process; p.frozen {
		p.held = append(p.held, a)
		return
	}
	if l.steps++; l.steps > stepLimit {
		l.Fail(fmt.Errorf("%s is still busy after %d steps", a.process.Name, stepLimit))
	}
	a.process.Stir()
	l.resume(a)
}

func (l *Loop) resume(a *activity) {
	l.current = a
	a.next()
	l.current = nil
}

// Close kills every process.
func (l *Loop) Close() {
	for _, p := range l.processes {
		p.Kill()
	}
	for _, a := range l.spare {
		a.stop()
	}
}

// timer either calls an event or wakes a sleeper.
type timer struct {
	at           time.Duration
	order, index int
	event        func()
	sleeper      *activity
}

type timers []*timer

func (h timers) Len() int { return len(h) }

func (h timers) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].order < h[j].order
}

func (h timers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timers) Push(item any) {
	t := item.(*timer)
	t.index, *h = len(*h), append(*h, t)
}

func (h *timers) Pop() any {
	t := (*h)[len(*h)-1]
	t.index, *h = -1, (*h)[:len(*h)-1]
	return t
}
