package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/source"
)

// commitInterval is how often positions are published for lag tools, in milliseconds.
const commitInterval = 5_000

// leastCountAge keeps a very short idleTimeout from stopping a reader whose source is merely slow.
const leastCountAge = 2 * time.Second

// reading moves the records of a worker's source partitions to the shards.
type reading struct {
	prober
	*engine.Reader
	timing   engine.Timing
	slots    []int
	parser   engine.Parser
	consumer source.Consumer
	writer   exchange.Writer

	// resume holds the least mark of any shard's checkpoint. Shards drop what they see twice.
	resume     engine.Inputs
	partitions []*partition
	byID       map[source.Partition]*partition
	seen       *sighting
	// held says why the reader is taking no records at all.
	held string
	// flushed is the time of the last frames for all partitions, and hurried of the last for any.
	flushed, hurried, committed int64
	// paused is when a partition was last found too far ahead.
	paused  int64
	payload []byte
}

type partition struct {
	*engine.Partition
	id     source.Partition
	bounds source.Bounds
	// keptUp is the time since which every sighting's records have been read before the next, or engine.End.
	keptUp int64
	ahead  bool
}

// read runs the reader of the source partitions that go with some shards.
func (c *crew) read(ctx context.Context, a *attempt, slots []int) (err error) {
	r := &reading{
		timing: c.workload.Timing(), slots: slots,
		writer: c.meter.writer(c.site.Exchange), byID: map[source.Partition]*partition{},
	}
	r.crew = c
	r.Reader = engine.NewReader(r.timing, c.generation.Origin, c.FrameBytes, r.writer.Send)
	if r.parser, err = c.workload.NewParser(c.site.Format); err != nil {
		return err
	} else if c.Observer != nil {
		r.parser = c.Observer.Parser(r.parser, c.site.Format)
	}
	if err := r.findMarks(ctx); err != nil {
		return err
	}
	if err := r.sight(ctx); err != nil {
		return err
	}
	if r.consumer, err = c.site.Source.Consume(c.generation.Sources); err != nil {
		return control.Blame(control.Source, err)
	}
	defer r.consumer.Close()
	if err := r.follow(ctx); err != nil {
		return err
	}
	defer stop(c.Sched, 0, c.keep(ctx, "source offsets", r.watchSource), c.keep(ctx, "exchange offsets", r.watchExchange))

	for ctx.Err() == nil {
		if err := r.follow(ctx); err != nil {
			return err
		}
		if err := r.step(ctx); err != nil {
			return err
		}
		a.working()
	}
	return nil
}

func (r *reading) findMarks(ctx context.Context) error {
	g := r.generation
	states := make([]engine.State, g.Shards)
	err := r.site.Each(ctx, g.Shards, func(ctx context.Context, i int) (err error) {
		if _, states[i], err = r.checkpoint(ctx, i); err == nil && states[i].Generation != g.Generation {
			err = fmt.Errorf("the shards are in generation %d: %w", states[i].Generation, fault.ErrFenced)
		}
		return err
	})
	if err != nil {
		return err
	}
	r.resume = states[0].Inputs
	for _, state := range states[1:] {
		for t, inputs := range state.Inputs {
			r.resume[t] = r.resume[t][:min(len(inputs), len(r.resume[t]))]
			for n, least := range r.resume[t] {
				if inputs[n].Mark < least.Mark {
					r.resume[t][n] = inputs[n]
				}
			}
		}
	}
	return nil
}

// follow takes in a new sighting: it starts the partitions that have appeared, and notes which have kept up.
func (r *reading) follow(ctx context.Context) error {
	latest, previous := r.latest.Load(), r.seen
	if latest == previous {
		return nil
	}
	r.seen = latest
	unbroken := previous != nil && latest.at.Sub(previous.at) < r.staleAfter()
	for t, topic := range latest.topics {
		r.Count(t, len(topic.Partitions))
		for n, bounds := range topic.Partitions {
			id := source.Partition{Topic: t, Number: n}
			p := r.byID[id]
			switch {
			case p != nil && unbroken && p.To >= p.bounds.End:
				p.keptUp = min(p.keptUp, previous.at.UnixMilli())
			case p != nil:
				p.keptUp = engine.End
			case slices.Contains(r.slots, (t+n)%r.generation.Shards):
				var err error
				if p, err = r.open(ctx, id); err != nil {
					return err
				}
			default:
				continue
			}
			p.bounds = bounds
		}
	}
	r.post()
	return nil
}

// staleAfter is the longest time without a sighting that is not an outage.
func (r *reading) staleAfter() time.Duration {
	return min(5*time.Second, time.Duration(r.timing.IdleTimeout)*time.Millisecond)
}

// unsighted reports whether the last frames were sent during an outage of the source.
func (r *reading) unsighted() bool {
	return r.flushed-r.seen.at.UnixMilli() >= r.staleAfter().Milliseconds()
}

func (r *reading) open(ctx context.Context, id source.Partition) (*partition, error) {
	input := engine.NewInput(0)
	if id.Number < len(r.resume[id.Topic]) {
		input = r.resume[id.Topic][id.Number]
	}
	at := source.Position{Offset: input.Mark, Epoch: input.Cursor}
	if err := r.site.Source.Check(ctx, r.generation.Topics[id.Topic], id.Number, at); err != nil {
		return nil, r.explain(id, err)
	}
	p := &partition{Partition: r.Add(id.Topic, id.Number, input, r.Sched.Now().UnixMilli()), id: id, keptUp: engine.End}
	p.Goal = r.generation.Goal(id.Topic, id.Number)
	r.partitions, r.byID[id] = append(r.partitions, p), p
	r.consumer.Add(id, at)
	return p, nil
}

func (r *reading) explain(id source.Partition, err error) error {
	if loss, ok := errors.AsType[*source.Loss](err); ok {
		err = generation.LossFault(r.generation.Topics[id.Topic], id.Number, loss)
	}
	return control.Blame(control.Source, err)
}

// step reads what has arrived and sends the frames that are due. A reader that is held back sends nothing,
// so the leases of its idle partitions run out.
func (r *reading) step(ctx context.Context) error {
	if err := r.checkRoom(); err != nil {
		return err
	} else if r.held != "" {
		r.Sched.Wait(ctx, nil, busyPoll)
		return nil
	}
	now := r.Sched.Now().UnixMilli()
	r.align(now)
	batches := r.consumer.Poll(ctx, r.patience(now))
	if len(batches) > 0 && !r.awaitCounts(ctx) {
		return nil
	}
	now = r.Sched.Now().UnixMilli()
	fresh := now-r.seen.at.UnixMilli() < r.staleAfter().Milliseconds()
	for _, p := range r.partitions {
		if p.CaughtUp = engine.End; fresh && p.To >= p.bounds.End {
			p.CaughtUp = p.keptUp
		}
	}
	var failed error
	for _, batch := range batches {
		p := r.byID[batch.Partition]
		if err := r.propose(p, batch, now); err != nil {
			p.CaughtUp, failed = engine.End, r.explain(p.id, err)
			break
		}
	}
	if now >= r.due() || failed != nil {
		r.flush(now)
	} else if now >= r.urgentlyDue() {
		r.hurried = now
		r.FlushMoved(now)
	}
	return failed
}

// awaitCounts waits for a recent count of the partitions, and reports false if ctx ends first. Without one, the
// backlog of an outage would move the watermark past the events of a partition that was added meanwhile.
func (r *reading) awaitCounts(ctx context.Context) bool {
	for ; ctx.Err() == nil; r.Sched.Wait(ctx, nil, busyPoll) {
		if latest := r.latest.Load(); r.Sched.Now().Sub(latest.at) < max(r.staleAfter(), leastCountAge) {
			for t, topic := range latest.topics {
				r.Count(t, len(topic.Partitions))
			}
			return true
		}
		r.held = "the source's partitions cannot be listed"
		r.post()
	}
	return false
}

func (r *reading) propose(p *partition, batch source.Batch, now int64) error {
	record := &decode.Record{Topic: r.generation.Topics[p.id.Topic], Partition: p.id.Number}
	for _, record.Record = range batch.Records {
		if record.Timestamp < 0 {
			record.Timestamp = now
		}
		payload, proposal, err := r.parser.Parse(r.payload[:0], record, now)
		if err != nil {
			return err
		}
		r.payload = payload
		r.Propose(p.Partition, record.Offset, record.Epoch, payload, proposal, now)
	}
	r.Pass(p.Partition, batch.Next.Offset, batch.Next.Epoch)
	return batch.Err
}

func (r *reading) flush(now int64) {
	if r.flushed, r.hurried = now, now; len(r.partitions) == 0 {
		return
	}
	if r.Flush(now); r.unsighted() {
		r.post() // Otherwise each sighting does.
	}
	if now-r.committed >= commitInterval {
		positions := map[source.Partition]int64{}
		for _, p := range r.partitions {
			positions[p.id] = p.To
		}
		r.committed = now
		r.positions.Store(&positions)
	}
}
