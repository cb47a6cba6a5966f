package sample

import (
	"container/heap"
	"context"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
)

// Moment is when a record is judged, in Unix milliseconds. Both times are engine.None until a record has set them.
type Moment struct {
	// Clock is the latest arrival so far.
	Clock     int64
	Watermark int64
}

// Replay reads each record into an item, and visits the items of all partitions in the order of arrival.
// It stops after limit of them, unless that is 0. An item must share no memory with its record.
func Replay[T any](ctx context.Context, s Sample, timing engine.Timing, limit int64,
	read func(*decode.Record) (T, engine.Proposal, error), visit func(*T, Moment) error,
) error {
	clock, err := newClock(timing, s.Partitions())
	if err != nil {
		return err
	}
	r := &replay[T]{sample: s, read: read, clock: clock, lanes: make([]lane[T], s.Partitions())}
	for i := range r.lanes {
		r.lanes[i].index, r.lanes[i].more = i, true
	}
	for i := range r.lanes {
		if waiting, err := r.fill(ctx, &r.lanes[i]); err != nil {
			return err
		} else if waiting {
			heap.Push(&r.queue, &r.lanes[i])
		}
	}
	for visited := int64(1); len(r.queue) > 0; visited++ {
		l := r.queue[0]
		next := &l.items[l.next]
		clock.advance(next.Arrival)
		if err := visit(&next.item, clock.Moment); err != nil || visited == limit {
			return err
		}
		if err := clock.propose(l.index, next.Proposal); err != nil {
			return err
		}
		l.next++
		if waiting, err := r.fill(ctx, l); err != nil {
			return err
		} else if waiting {
			heap.Fix(&r.queue, 0)
		} else {
			heap.Pop(&r.queue)
		}
	}
	return nil
}

type replay[T any] struct {
	sample Sample
	read   func(*decode.Record) (T, engine.Proposal, error)
	clock  *clock
	lanes  []lane[T]
	queue  queue[T]
}

// lane holds the items of a partition that have been read, of which those from next on are still to be visited.
type lane[T any] struct {
	index, next int
	items       []proposed[T]
	more        bool
}

type proposed[T any] struct {
	engine.Proposal
	item T
}

// fill reports whether a lane has a next item.
func (r *replay[T]) fill(ctx context.Context, l *lane[T]) (_ bool, err error) {
	for l.next == len(l.items) {
		if l.items, l.next = l.items[:0], 0; !l.more {
			r.clock.end(l.index)
			return false, nil
		} else if err := ctx.Err(); err != nil {
			return false, err
		}
		l.more, err = r.sample.Fill(ctx, l.index, func(partition int, record *decode.Record) error {
			item, proposal, err := r.read(record)
			r.lanes[partition].items = append(r.lanes[partition].items, proposed[T]{proposal, item})
			return err
		})
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// queue has the lane with the earliest next arrival first. A record without an arrival goes at once.
type queue[T any] []*lane[T]

func (q queue[T]) Len() int      { return len(q) }
func (q queue[T]) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q queue[T]) Less(i, j int) bool {
	a, b := q[i].items[q[i].next].Arrival, q[j].items[q[j].next].Arrival
	return a < b || a == b && q[i].index < q[j].index
}
func (q *queue[T]) Push(l any) { *q = append(*q, l.(*lane[T])) }
func (q *queue[T]) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
