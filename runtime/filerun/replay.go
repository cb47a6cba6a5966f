package filerun

import (
	"container/heap"
	"context"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/frame"
)

// replay plays the files to a reader in the order of arrival, with arrival time as the clock. Records without
// one go at once, so a batch is read file by file on a clock that stands still. All of it follows from the
// files' content alone, and so does every byte of the output.
type replay struct {
	reader *engine.Reader
	timing engine.Timing
	files  []*playing
	// queue holds the files that have not ended, with the earliest next record first.
	queue queue
	// clock is 0 until a record has had an arrival time.
	clock, nextTick int64
	// unsorted counts the records that their place in a file, not their arrival, may have made too late.
	unsorted int64
	progress *Progress
}

type playing struct {
	*engine.Partition
	size   int64
	blocks chan *block
	// block holds the next record, at index next, which is due at arrival.
	block   *block
	next    int
	arrival int64
	// shown is how much of the file counts as done.
	shown int64
}

type queue []*playing

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q queue) Less(i, j int) bool {
	return q[i].arrival < q[j].arrival || q[i].arrival == q[j].arrival && q[i].Topic < q[j].Topic
}
func (q *queue) Push(f any) { *q = append(*q, f.(*playing)) }
func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func (r *replay) add(ctx context.Context, at position, blocks chan *block) error {
	f := &playing{
		Partition: r.reader.Add(len(r.files), 0, engine.Input{Mark: at.Line, Watermark: at.Watermark}, at.Advanced),
		size:      at.Size, blocks: blocks,
	}
	if r.clock != 0 {
		f.CaughtUp, r.nextTick = engine.None, r.timing.NextEmit(r.clock)
	}
	r.files = append(r.files, f)
	more, err := r.fill(ctx, f)
	if more {
		heap.Push(&r.queue, f)
	}
	return err
}

// fill finds a file's next record, and reports whether there is one.
func (r *replay) fill(ctx context.Context, f *playing) (bool, error) {
	for f.block == nil || f.next == len(f.block.records) {
		if done := f.block; done != nil {
			r.reader.Pass(f.Partition, done.End, 0)
			r.progress.Done.Add(done.Read - f.shown)
			if f.shown = done.Read; done.err != nil {
				f.Flags |= frame.Ended
				return false, nil
			}
			blocks.Put(done)
		}
		var ok bool
		if f.block, ok = receive(ctx, f.blocks); !ok {
			return false, ctx.Err()
		}
		if f.block.parsed.Wait(); f.block.failed() {
			return false, f.block.err
		}
		f.next = 0
	}
	f.arrival = f.block.records[f.next].Arrival
	return true, nil
}

// play proposes records until all files have ended or enough says so, which it asks only with nothing buffered.
func (r *replay) play(ctx context.Context, enough func() bool) (ended bool, err error) {
	for len(r.queue) > 0 {
		f := r.queue[0]
		if f.arrival > r.clock {
			r.advance(f.arrival)
		}
		if !r.reader.Buffered() && enough() {
			return false, nil
		}
		if f.arrival != engine.None && r.clock-f.arrival > r.timing.Lateness+r.timing.OutOfOrderness {
			r.unsorted++
		}
		b, start := f.block, int32(0)
		if f.next > 0 {
			start = b.records[f.next-1].payloadEnd
		}
		record := &b.records[f.next]
		r.reader.Propose(f.Partition, b.First+int64(record.line), 0, b.payloads[start:record.payloadEnd], record.Proposal, r.clock)
		f.next++
		if more, err := r.fill(ctx, f); err != nil {
			return false, err
		} else if more {
			heap.Fix(&r.queue, 0)
		} else {
			heap.Pop(&r.queue)
		}
	}
	r.reader.Flush(r.clock)
	return true, nil
}

// advance moves the clock on. Of the ticks on the way it plays only those at which something can happen:
// the first, those at which a file turns idle, and the last.
func (r *replay) advance(to int64) {
	if r.clock == 0 {
		for _, f := range r.files {
			f.Advanced, f.CaughtUp = to, engine.None
		}
		r.nextTick = r.timing.NextEmit(to)
	}
	for last := engine.Floor(to, r.timing.EmitInterval); r.nextTick <= to; {
		tick := r.nextTick
		r.reader.Flush(tick)
		r.nextTick = max(last, r.timing.NextEmit(tick))
		for _, f := range r.queue {
			if idle := r.reader.IdleAt(f.Partition); idle > tick {
				r.nextTick = min(r.nextTick, r.timing.NextEmit(idle-1))
			}
		}
	}
	r.clock = to
}

// positions returns where each file stands. Nothing may be buffered.
func (r *replay) positions() []position {
	positions := make([]position, len(r.files))
	for i, f := range r.files {
		positions[i] = position{
			Size: f.size, Line: f.To, Blocks: f.block.count, Hash: f.block.hash,
			Watermark: f.Watermark, Advanced: f.Advanced, Ended: f.Flags&frame.Ended != 0,
		}
	}
	return positions
}
