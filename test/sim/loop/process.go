package loop

import (
	"context"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/sched"
)

// Process is a sched.Scheduler whose activities freeze and die together.
type Process struct {
	Name string
	// Skew is how far its clock is ahead.
	Skew time.Duration

	loop                  *Loop
	frozen, dead, stirred bool
	// held are the activities that would run if the process were not frozen.
	activities, held []*activity
}

// activity is a coroutine. It is reused, because growing a new stack costs more than most activities do.
type activity struct {
	process *Process
	work    func()
	next    func() (struct{}, bool)
	yield   func(struct{}) bool
	stop    func()

	parked, signalled bool
	ctx               context.Context
	signal            <-chan struct{}
	timer             timer
}

// killed is the panic that unwinds the activities of a dead process.
type killed struct{}

// Start returns a process with no activities.
func (l *Loop) Start(name string) *Process {
	p := &Process{Name: name, loop: l}
	l.processes = append(l.processes, p)
	return p
}

// Now implements sched.Scheduler.
func (p *Process) Now() time.Time { return p.loop.Now().Add(p.Skew) }

// Go implements sched.Scheduler.
func (p *Process) Go(work func()) {
	if p.dead {
		return
	}
	l := p.loop
	if len(l.spare) == 0 {
		l.spare = append(l.spare, l.newActivity())
	}
	a := l.spare[len(l.spare)-1]
	l.spare = l.spare[:len(l.spare)-1]
	a.process, a.work = p, work
	p.activities, l.ready = append(p.activities, a), append(l.ready, a)
}

func (l *Loop) newActivity() *activity {
	a := &activity{}
	a.timer = timer{sleeper: a, index: -1}
	a.next, a.stop = iter.Pull(func(yield func(struct{}) bool) {
		a.yield = yield
		for more := true; more; more = yield(struct{}{}) {
			a.run()
			a.process.activities = slices.DeleteFunc(a.process.activities, func(other *activity) bool { return other == a })
			l.spare = append(l.spare, a)
		}
	})
	return a
}

func (a *activity) run() {
	defer func() {
		if cause := recover(); cause != nil && cause != (killed{}) {
			a.process.loop.Fail(fmt.Errorf("%s panicked: %v\n%s", a.process.Name, cause, debug.Stack()))
		}
	}()
	if !a.process.dead {
		a.work()
	}
}

// Wait implements sched.Scheduler. It never returns in a process that has been killed.
func (p *Process) Wait(ctx context.Context, signal <-chan struct{}, timeout time.Duration) bool {
	a := p.loop.current
	if !p.dead {
		a.parked, a.ctx, a.signal = true, ctx, signal
		if timeout < sched.Forever {
			p.loop.schedule(timeout, &a.timer)
		}
		a.yield(struct{}{})
	}
	if p.dead {
		panic(killed{})
	}
	return a.signalled
}

// Stir has the process's signals and contexts looked at. Whoever changes one from outside calls it.
func (p *Process) Stir() {
	if !p.stirred {
		p.stirred, p.loop.stirred = true, append(p.loop.stirred, p)
	}
}

func (p *Process) poll() {
	p.stirred = false
	for _, a := range p.activities {
		if !a.parked {
			continue
		}
		select {
		case <-a.signal:
			p.loop.wake(a, true)
		default:
			if a.ctx.Err() != nil {
				p.loop.wake(a, false)
			}
		}
	}
}

// Freeze stops the process, as SIGSTOP does.
func (p *Process) Freeze() { p.frozen = true }

// Thaw lets a frozen process go on.
func (p *Process) Thaw() {
	p.loop.ready = append(p.loop.ready, p.held...)
	p.frozen, p.held = false, nil
}

// Frozen reports whether the process is frozen.
func (p *Process) Frozen() bool { return p.frozen }

// Dead reports whether the process has been killed.
func (p *Process) Dead() bool { return p.dead }

// Kill ends every activity where it stands. Deferred calls run only until they wait, which all I/O does first.
// It is called from outside any activity.
func (p *Process) Kill() {
	l := p.loop
	p.dead, p.frozen, p.held = true, false, nil
	for _, a := range p.activities {
		l.wake(a, false)
	}
	l.ready = slices.DeleteFunc(l.ready, func(a *activity) bool { return a.process == p })
	for len(p.activities) > 0 {
		l.resume(p.activities[0])
	}
}
