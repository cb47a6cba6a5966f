package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/sched"
	"tidemark.dev/tidemark/runtime/sink"
)

// batch holds every row that the inputs since the last batch caused.
type batch struct {
	rows  []sink.Row
	bytes int
	// next is the offset after those inputs.
	next, closedThrough int64
}

// delivery writes the merger's rows to one sink, each once, for as long as it takes.
type delivery struct {
	sched    sched.Scheduler
	sink     sink.Sink
	owner    sink.Owner
	activity *activity
	// stored is an offset that the sink's mark is known to have reached.
	stored int64

	arrived, advanced chan struct{}
	mu                sync.Mutex
	queue             []batch
	progress          progress
}

type progress struct {
	claimed bool
	// added and written count batches, and bytes is the size of those between.
	added, written, bytes int
	rejected              int64
	fenced                error
}

func (c *crew) deliver(ctx context.Context, s sink.Sink, owner sink.Owner, stored int64) *delivery {
	d := &delivery{sched: c.Sched, sink: s, owner: owner, stored: stored, arrived: make(chan struct{}, 1), advanced: make(chan struct{}, 1)}
	d.activity = c.keep(ctx, "sink "+s.String(), func(ctx context.Context, a *attempt) error {
		err := d.run(ctx, a)
		if err != nil {
			err = control.Blame(control.Sinks, fmt.Errorf("%s: %w", s, err))
		}
		return err
	})
	return d
}

func (d *delivery) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *delivery) snapshot() (p progress) {
	d.update(func() { p = d.progress })
	return p
}

func (d *delivery) add(b batch) {
	d.update(func() {
		d.queue = append(d.queue, b)
		d.progress.added++
		d.progress.bytes += b.bytes
	})
	signal(d.arrived)
}

func (d *delivery) flush(ctx context.Context) error {
	for target := d.snapshot().added; ; d.sched.Wait(ctx, d.advanced, sched.Forever) {
		if p := d.snapshot(); p.written >= target {
			return nil
		} else if err := errors.Join(p.fenced, ctx.Err()); err != nil {
			return err
		}
	}
}

// run is one session. The mark that its claim returns says which of the queued rows the sink already has.
func (d *delivery) run(ctx context.Context, a *attempt) error {
	session, mark, err := d.sink.Claim(ctx, generation.MergerTask, d.owner)
	if errors.Is(err, fault.ErrFenced) {
		d.update(func() { d.progress.fenced = control.Blame(control.Sinks, fmt.Errorf("%s: %w", d.sink, err)) })
		signal(d.advanced)
		return nil
	} else if err != nil {
		return err
	}
	defer session.Close()
	if _, volatile := d.sink.(sink.Volatile); mark.Offset < d.stored && !volatile {
		return fault.Errorf(fault.SinkIncompatible, "it has lost rows that it had acknowledged (its mark is at %d, not %d), or it is another one: point the pipeline at the right one, or restore a savepoint to write them again", mark.Offset, d.stored)
	}
	d.update(func() { d.progress.claimed = true })
	for ctx.Err() == nil {
		var queue []batch
		if d.update(func() { queue = slices.Clip(d.queue) }); len(queue) == 0 {
			a.working()
			wait := sched.Forever
			if a.failures > 0 {
				wait = settleTime
			}
			d.sched.Wait(ctx, d.arrived, wait)
			continue
		}
		rejected, err := d.write(ctx, session, &mark, queue)
		if err != nil {
			return err
		}
		d.update(func() {
			for _, b := range queue {
				d.progress.bytes -= b.bytes
			}
			d.queue = slices.Delete(d.queue, 0, len(queue))
			d.progress.written += len(queue)
			d.progress.rejected += int64(rejected)
		})
		signal(d.advanced)
		a.working()
	}
	return nil
}

func (d *delivery) write(ctx context.Context, session sink.Session, mark *sink.Mark, queue []batch) (rejected int, err error) {
	last := queue[len(queue)-1]
	if last.next > mark.Offset {
		var rows []sink.Row
		for _, b := range queue {
			if first := slices.IndexFunc(b.rows, func(row sink.Row) bool { return row.Offset >= mark.Offset }); first >= 0 {
				rows = append(rows, b.rows[first:]...)
			}
		}
		next := sink.Mark{Owner: d.owner, Offset: last.next, ClosedThrough: max(mark.ClosedThrough, last.closedThrough)}
		if rejected, err = session.Write(ctx, rows, next); err != nil {
			return 0, err
		}
		*mark = next
	}
	d.stored = mark.Offset
	return rejected, nil
}
