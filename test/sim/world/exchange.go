package world

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sched"
)

// Exchange is the log between tasks.
type Exchange struct {
	// OnAppend is called after each frame has landed.
	OnAppend func()

	// topic is nil while there is none.
	topic   *exchangeTopic
	created int
}

type exchangeTopic struct {
	id         string
	partitions []*exchangePartition
}

type exchangePartition struct {
	exchange.Bounds
	messages []exchange.Message
	bytes    int
	bells    []*bell
}

var errExchangeLost = fault.Errorf(fault.ExchangeDataLoss, "the exchange has lost frames, or has been deleted")

// Bounds returns those of each partition.
func (e *Exchange) Bounds() (bounds []exchange.Bounds) {
	if e.topic != nil {
		for _, p := range e.topic.partitions {
			bounds = append(bounds, p.Bounds)
		}
	}
	return bounds
}

// Bytes returns what a partition holds.
func (e *Exchange) Bytes(partition int) int { return e.topic.partitions[partition].bytes }

// Delete removes the log.
func (e *Exchange) Delete() {
	if e.topic != nil {
		for _, p := range e.topic.partitions {
			p.ring()
		}
	}
	e.topic = nil
}

func (p *exchangePartition) ring() {
	for _, b := range p.bells {
		b.ring()
	}
}

// partition returns nil unless the topic is still there.
func (e *Exchange) partition(topic *exchangeTopic, n int) *exchangePartition {
	if topic == nil || topic != e.topic || n >= len(topic.partitions) {
		return nil
	}
	return topic.partitions[n]
}

type exchangeClient struct {
	*Link
	log *Exchange
}

// Exchange returns a client of the exchange.
func (l *Link) Exchange() exchange.Log { return exchangeClient{l, &l.world.Exchange} }

func (c exchangeClient) Ensure(ctx context.Context, partitions int) (string, error) {
	var id string
	err := c.write(ctx, ExchangeService, "ensure the exchange", true, func() error {
		if c.log.topic == nil {
			c.log.created++
			c.log.topic = &exchangeTopic{id: fmt.Sprint("exchange-", c.log.created)}
		}
		for topic := c.log.topic; len(topic.partitions) < partitions; {
			topic.partitions = append(topic.partitions, &exchangePartition{})
		}
		id = c.log.topic.id
		return nil
	})
	return id, err
}

func (c exchangeClient) Bounds(ctx context.Context) (id string, bounds []exchange.Bounds, err error) {
	err = c.read(ctx, ExchangeService, func() error {
		if c.log.topic == nil {
			return errExchangeLost
		}
		id, bounds = c.log.topic.id, c.log.Bounds()
		return nil
	})
	return id, bounds, err
}

// Trim goes by name, as Kafka does: it hits whichever topic is there when it is called.
func (c exchangeClient) Trim(ctx context.Context, id string, partition int, before int64) error {
	topic := c.log.topic
	return c.write(ctx, ExchangeService, fmt.Sprintf("trim %d to %d", partition, before), true, func() error {
		p := c.log.partition(topic, partition)
		if p == nil || topic.id != id || before > p.End {
			return errExchangeLost
		}
		for ; p.Start < before; p.Start++ {
			p.bytes, p.messages = p.bytes-len(p.messages[0].Value), p.messages[1:]
		}
		p.ring()
		return nil
	})
}

func (c exchangeClient) Delete(ctx context.Context) error {
	return c.write(ctx, ExchangeService, "delete the exchange", true, func() error {
		c.log.Delete()
		return nil
	})
}

type cursor struct {
	exchangeClient
	topic  *exchangeTopic
	number int
	offset int64
	bell   *bell
}

func (c exchangeClient) Read(partition int, offset int64) exchange.Cursor {
	r := &cursor{c, c.log.topic, partition, offset, c.newBell()}
	if p := c.log.partition(r.topic, partition); p != nil {
		p.bells = append(p.bells, r.bell)
	}
	return r
}

func (r *cursor) Next(ctx context.Context, wait time.Duration) ([]exchange.Message, error) {
	var p *exchangePartition
	if !r.await(ctx, ExchangeService, r.bell, wait, func() bool {
		p = r.log.partition(r.topic, r.number)
		return p == nil || r.offset != p.End
	}) {
		return nil, nil
	}
	if p == nil || r.offset < p.Start || r.offset > p.End {
		return nil, errExchangeLost
	}
	messages := p.messages[r.offset-p.Start:]
	messages = messages[:1+r.world.Rand.IntN(len(messages))]
	r.offset += int64(len(messages))
	r.process.Wait(ctx, nil, r.world.latency())
	return messages, nil
}

func (r *cursor) Close() {
	if p := r.log.partition(r.topic, r.number); p != nil {
		p.bells = slices.DeleteFunc(p.bells, func(b *bell) bool { return b == r.bell })
	}
}

// writer keeps a queue for each partition, and the queues move independently.
type writer struct {
	exchangeClient
	topic       *exchangeTopic
	queues      [][]queued
	sent, bytes int
	err         error
	bell        *bell
}

type queued struct {
	number int
	frame  []byte
}

func (c exchangeClient) NewWriter() exchange.Writer {
	return &writer{exchangeClient: c, topic: c.log.topic, bell: c.newBell()}
}

func (w *writer) Send(partition int, frame []byte) {
	if w.err != nil {
		return
	}
	for len(w.queues) <= partition {
		w.queues = append(w.queues, nil)
	}
	w.sent, w.bytes = w.sent+1, w.bytes+len(frame)
	if w.queues[partition] = append(w.queues[partition], queued{w.sent, frame}); len(w.queues[partition]) == 1 {
		w.world.After(w.world.latency(), func() { w.pump(partition) })
	}
}

// pump settles the first frame of a queue. Once the writer has failed or died, each may land or not.
func (w *writer) pump(partition int) {
	world, again := w.world, func() { w.pump(partition) }
	if down := w.downFor(ExchangeService); down > 0 || w.process.Frozen() {
		world.After(max(down, world.Between(0, time.Second)), again)
		return
	}
	frame, p := w.queues[partition][0].frame, w.log.partition(w.topic, partition)
	if p == nil {
		w.err = errExchangeLost
	} else if world.mishap(world.Weather.Dropping) {
		w.err = errors.New("the broker refused a frame")
	}
	if p != nil && (w.err == nil && !w.process.Dead() || world.OneIn(2)) {
		for again := true; again; again = world.mishap(world.Weather.Repeated) {
			if world.Trace != nil {
				world.Tracef("%s: frame %d/%d of %d bytes", w.process.Name, partition, p.End, len(frame))
			}
			p.messages = append(p.messages, exchange.Message{Offset: p.End, Value: frame})
			p.End, p.bytes = p.End+1, p.bytes+len(frame)
			w.log.OnAppend()
		}
		p.ring()
	}
	w.bytes, w.queues[partition] = w.bytes-len(frame), w.queues[partition][1:]
	w.bell.ring()
	if len(w.queues[partition]) > 0 {
		world.After(world.latency()/4, again)
	}
}

func (w *writer) Pending() (int, error) { return w.bytes, w.err }

func (w *writer) Flush(ctx context.Context) error {
	last := w.sent
	for w.err == nil && ctx.Err() == nil {
		if !slices.ContainsFunc(w.queues, func(q []queued) bool { return len(q) > 0 && q[0].number <= last }) {
			return nil
		}
		w.process.Wait(ctx, w.bell.rung, sched.Forever)
	}
	return errors.Join(w.err, ctx.Err())
}
