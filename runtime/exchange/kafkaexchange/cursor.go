package kafkaexchange

import (
	"context"
	"fmt"
	"time"

	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/kafka/fetch"
	"tidemark.dev/tidemark/runtime/source"
)

// nextBytes ends one call of Next.
const nextBytes = 1 << 20

type cursor struct {
	log       *Log
	partition int
	stream    *fetch.Stream
	ready     chan struct{}
}

// Read implements exchange.Log.
func (l *Log) Read(partition int, offset int64) exchange.Cursor {
	c := &cursor{log: l, partition: partition, ready: make(chan struct{}, 1)}
	target := fetch.Target{Topic: l.topic, ID: l.knownID(), Partition: int32(partition)}
	c.stream = l.fetcher.Open(target, source.Position{Offset: offset, Epoch: -1}, c.ready)
	return c
}

func (c *cursor) Next(ctx context.Context, wait time.Duration) (messages []exchange.Message, err error) {
	fetch.Await(ctx, wait, c.ready, func() bool {
		_, err = c.stream.Take(nextBytes, func(r *fetch.Record) {
			messages = append(messages, exchange.Message{Offset: r.Offset, Value: r.Value})
		})
		return len(messages) > 0 || err != nil
	})
	switch {
	case len(messages) > 0:
		// The stream repeats its error at the next call.
		return messages, nil
	case err != nil:
		return nil, fmt.Errorf("reading partition %d of the exchange: %w", c.partition, c.log.asLoss(err))
	}
	return nil, ctx.Err()
}

func (c *cursor) Close() { c.stream.Close() }
