package kafkasource

import (
	"context"
	"errors"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/kafka/fetch"
	"tidemark.dev/tidemark/runtime/source"
)

const (
	// pollBytes ends a Poll, and partitionBytes one partition's part in it, so that a backlog is read evenly.
	pollBytes      = 2 << 20
	partitionBytes = 512 << 10
)

type consumer struct {
	fetcher *fetch.Fetcher
	topics  []fetch.Target
	ready   chan struct{}
	// reading is served in turn, from next on.
	reading []reading
	next    int

	// These are reused by each Poll.
	batches []source.Batch
	records []source.Record
	headers []source.Header
}

type reading struct {
	partition source.Partition
	stream    *fetch.Stream
}

// Consume implements source.Source. A topic that is deleted ends its partitions with fault.TopicMissing,
// and one that is replaced with fault.SourceDataLoss.
func (s *Source) Consume(topics []source.Topic) (source.Consumer, error) {
	c := &consumer{ready: make(chan struct{}, 1)}
	for _, topic := range topics {
		id, err := kafka.ParseTopicID(topic.ID)
		if err != nil {
			return nil, err
		}
		c.topics = append(c.topics, fetch.Target{Topic: topic.Name, ID: id})
	}
	var err error
	if c.fetcher, err = fetch.New(s.cluster, fetch.Options{OneReader: true}); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *consumer) find(p source.Partition) int {
	return slices.IndexFunc(c.reading, func(r reading) bool { return r.partition == p })
}

func (c *consumer) Add(p source.Partition, at source.Position) {
	c.Remove(p)
	target := c.topics[p.Topic]
	target.Partition = int32(p.Number)
	c.reading = append(c.reading, reading{p, c.fetcher.Open(target, at, c.ready)})
}

func (c *consumer) Remove(p source.Partition) {
	if i := c.find(p); i >= 0 {
		c.reading[i].stream.Close()
		c.reading = slices.Delete(c.reading, i, i+1)
	}
}

func (c *consumer) Pause(p source.Partition, paused bool) {
	if i := c.find(p); i >= 0 {
		c.reading[i].stream.Pause(paused)
	}
}

func (c *consumer) Poll(ctx context.Context, wait time.Duration) []source.Batch {
	c.fetcher.Recycle()
	clear(c.records)
	clear(c.batches)
	clear(c.headers)
	c.batches, c.records, c.headers = c.batches[:0], c.records[:0], c.headers[:0]
	fetch.Await(ctx, wait, c.ready, c.gather)
	return c.batches
}

func (c *consumer) add(r *fetch.Record) {
	c.records = append(c.records, r.Record)
	kept := &c.records[len(c.records)-1]
	if kept.Headers = nil; len(r.Headers) > 0 {
		c.headers = append(c.headers, r.Headers...)
		kept.Headers = slices.Clip(c.headers[len(c.headers)-len(r.Headers):])
	}
}

// gather reports whether it found anything.
func (c *consumer) gather() bool {
	for visited, size := 0, 0; visited < len(c.reading) && size < pollBytes; visited++ {
		c.next = (c.next + 1) % len(c.reading)
		r := c.reading[c.next]
		first, from := len(c.records), r.stream.Position()
		n, err := r.stream.Take(partitionBytes, c.add)
		size += n
		if errors.Is(err, kafka.ErrReplaced) {
			err = &fault.Error{Reason: fault.SourceDataLoss, Err: err}
		}
		if next := r.stream.Position(); next != from || err != nil {
			c.batches = append(c.batches, source.Batch{Partition: r.partition, Records: slices.Clip(c.records[first:]), Next: next, Err: err})
		}
	}
	for _, batch := range c.batches {
		if batch.Err != nil {
			c.Remove(batch.Partition)
		}
	}
	return len(c.batches) > 0
}

func (c *consumer) Close() { c.fetcher.Close() }
