package kafkaexchange

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka"
)

const (
	// linger lets the frames that a worker's tasks send at one tick share a request.
	linger, urgentLinger = 5 * time.Millisecond, 200 * time.Microsecond
	// maxFrameBytes leaves room for the headers of a batch.
	maxFrameBytes = kafka.MaxBatchBytes - 1024
	// unknownTopicRetries outlasts a broker that has yet to learn of the topic.
	unknownTopicRetries = 12
)

// producer is an idempotent client. A failed frame fails those queued behind it, whoever sent them, and may
// leave the client unusable, so the first failure ends the producer and all its writers.
type producer struct {
	client  *kafka.Client
	failure atomic.Pointer[error]
	close   func()
}

func (p *producer) err() error {
	if err := p.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// fail keeps the first failure.
func (p *producer) fail(err error) {
	if p.failure.CompareAndSwap(nil, &err) {
		// Closing waits for the callbacks, from one of which this may be called.
		go p.close()
	}
}

func (l *Log) producer() (*producer, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, kgo.ErrClientClosed
	}
	if l.current != nil && l.current.err() == nil {
		return l.current, nil
	}
	wait := linger
	if l.cluster.Urgent {
		wait = urgentLinger
	}
	client, err := l.cluster.Client(
		kgo.DefaultProduceTopic(l.topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(wait),
		// Send must not block. The callers bound what they queue, by Pending.
		kgo.MaxBufferedRecords(math.MaxInt),
		// By default the client carries on after the broker reports a hole in its sequence.
		kgo.StopProducerOnDataLossDetected(),
		// A broker that hangs up while it restarts is an outage.
		kgo.AlwaysRetryEOF(),
		kgo.UnknownTopicRetries(unknownTopicRetries),
	)
	if err != nil {
		return nil, err
	}
	l.current = &producer{client: client, close: sync.OnceFunc(client.Close)}
	l.producers = append(slices.DeleteFunc(l.producers, func(p *producer) bool { return p.err() != nil }), l.current)
	return l.current, nil
}

type writer struct {
	log *Log
	// producer is chosen at the first Send, and belongs to the sending activity.
	producer *producer

	mu sync.Mutex
	// sent numbers the frames. Of those, unacknowledged are still under way, with pendingBytes.
	sent                         uint64
	unacknowledged, pendingBytes int
	flushes                      []*flush
	err                          error
}

// flush waits for the frames numbered up to through. Partitions acknowledge in any order, so it counts them.
type flush struct {
	through uint64
	left    int
	done    chan struct{}
}

// NewWriter implements exchange.Log.
func (l *Log) NewWriter() exchange.Writer { return &writer{log: l} }

func (w *writer) Send(partition int, frame []byte) {
	var err error
	if w.producer == nil {
		w.producer, err = w.log.producer()
	} else {
		err = w.producer.err()
	}
	if len(frame) > maxFrameBytes {
		err = fmt.Errorf("a frame of %d bytes is above the limit of %d", len(frame), maxFrameBytes)
	}

	w.mu.Lock()
	if err != nil || w.err != nil {
		w.fail(err)
		w.mu.Unlock()
		return
	}
	w.sent++
	w.unacknowledged++
	w.pendingBytes += len(frame)
	number, p := w.sent, w.producer
	w.mu.Unlock()

	p.client.Produce(context.Background(), &kgo.Record{Partition: int32(partition), Value: frame}, func(r *kgo.Record, err error) {
		if err != nil {
			p.fail(w.log.explainWrite(p.client, err))
			err = p.err()
		}
		w.settle(number, len(r.Value), err)
	})
}

func (l *Log) explainWrite(client *kafka.Client, err error) error {
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		return l.asLoss(&fault.Error{Reason: fault.TopicMissing, Err: err})
	case errors.Is(err, kerr.MessageTooLarge):
		err = fault.Errorf(fault.TopicUnsafe, "topic %q refused a frame; set its max.message.bytes to at least %d", l.topic, kafka.MaxBatchBytes)
	}
	return client.Explain(kafka.TopicACL("Write", l.topic).Wrap(err))
}

func (w *writer) settle(number uint64, size int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unacknowledged--
	w.pendingBytes -= size
	if err != nil {
		w.fail(err)
	}
	w.flushes = slices.DeleteFunc(w.flushes, func(f *flush) bool {
		if number <= f.through {
			f.left--
		}
		if f.left == 0 {
			close(f.done)
		}
		return f.left == 0
	})
}

// fail keeps the first failure and ends every Flush.
func (w *writer) fail(err error) {
	if w.err != nil {
		return
	}
	w.err = fmt.Errorf("writing to the exchange: %w", err)
	for _, f := range w.flushes {
		close(f.done)
	}
	w.flushes = nil
}

func (w *writer) Pending() (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pendingBytes, w.err
}

func (w *writer) Flush(ctx context.Context) error {
	w.mu.Lock()
	if w.err != nil || w.unacknowledged == 0 {
		defer w.mu.Unlock()
		return w.err
	}
	f := &flush{through: w.sent, left: w.unacknowledged, done: make(chan struct{})}
	w.flushes = append(w.flushes, f)
	w.mu.Unlock()

	select {
	case <-f.done:
	case <-ctx.Done():
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil || f.left == 0 {
		return w.err
	}
	w.flushes = slices.DeleteFunc(w.flushes, func(other *flush) bool { return other == f })
	return ctx.Err()
}
