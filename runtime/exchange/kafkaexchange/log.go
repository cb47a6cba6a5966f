// Package kafkaexchange keeps the exchange in a Kafka topic.
package kafkaexchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/kafka/fetch"
	"tidemark.dev/tidemark/runtime/source"
)

// segmentAge bounds how long trimmed frames stay on the brokers' disks when few arrive.
const segmentAge = 10 * time.Minute

// Log implements exchange.Log. Its cursors share one fetcher, and its writers one producer.
type Log struct {
	cluster  kafka.Cluster
	topic    string
	replicas int
	admin    *kafka.Client
	fetcher  *fetch.Fetcher

	mu sync.Mutex
	// id and partitions are what Ensure or Bounds last saw. Cursors that open later hold to that ID.
	id         kafka.TopicID
	partitions int
	// current serves new writers. Older producers serve theirs until they fail.
	current   *producer
	producers []*producer
	closed    bool
}

var _ exchange.Log = (*Log)(nil)

// New opens no connection. A replication factor of 0 means the number of brokers, at most 3.
func New(cluster kafka.Cluster, topic string, replicationFactor int16) (*Log, error) {
	cluster = cluster.Needing("Read, Write, Delete and DescribeConfigs")
	admin, err := cluster.Client()
	if err != nil {
		return nil, err
	}
	fetcher, err := fetch.New(cluster, fetch.Options{})
	if err != nil {
		admin.Close()
		return nil, err
	}
	return &Log{cluster: cluster, topic: topic, replicas: int(replicationFactor), admin: admin, fetcher: fetcher}, nil
}

// Close fails every cursor and writer. Frames that were not acknowledged may or may not land.
func (l *Log) Close() {
	l.mu.Lock()
	l.closed = true
	producers := l.producers
	l.mu.Unlock()
	for _, p := range producers {
		p.fail(kgo.ErrClientClosed)
		p.close()
	}
	l.fetcher.Close()
	l.admin.Close()
}

// Ensure accepts more partitions than were asked for, and adds those that are missing.
func (l *Log) Ensure(ctx context.Context, partitions int) (string, error) {
	spec := kafka.TopicSpec{Name: l.topic, Partitions: partitions, Replicas: l.replicas, SegmentAge: segmentAge}
	topic, err := l.admin.Ensure(ctx, spec)
	if err == nil {
		err = l.admin.CheckSettings(ctx, spec, topic)
	}
	if err != nil {
		return "", err
	}
	l.observe(topic)
	return topic.ID.String(), nil
}

// Bounds returns fault.ExchangeDataLoss if the topic does not exist.
func (l *Log) Bounds(ctx context.Context) (id string, bounds []exchange.Bounds, err error) {
	err = l.admin.Do(ctx, func(ctx context.Context) error {
		topic, err := l.admin.Topic(ctx, l.topic, kafka.TopicID{})
		if err != nil {
			return err
		}
		starts, err := l.admin.Offsets(ctx, topic.Partitions, kafka.Start)
		if err != nil {
			return err
		}
		ends, err := l.admin.Offsets(ctx, topic.Partitions, kafka.End)
		if err != nil {
			return err
		}
		l.observe(topic)
		id, bounds = topic.ID.String(), make([]exchange.Bounds, len(starts))
		for i := range bounds {
			bounds[i] = exchange.Bounds{Start: starts[i], End: ends[i]}
		}
		return nil
	})
	return id, bounds, l.asLoss(err)
}

// observe keeps new writers off a producer whose idea of the topic is out of date.
func (l *Log) observe(topic kafka.Topic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.id != (kafka.TopicID{}) && topic.ID != l.id {
		for _, p := range l.producers {
			p.fail(l.asLoss(kafka.ErrReplaced))
		}
		l.partitions = 0
	}
	if len(topic.Partitions) > l.partitions {
		l.current, l.partitions = nil, len(topic.Partitions)
	}
	l.id = topic.ID
}

// asLoss turns the errors that mean that frames are gone into fault.ExchangeDataLoss.
func (l *Log) asLoss(err error) error {
	var what string
	switch loss, lost := errors.AsType[*source.Loss](err); {
	case lost:
		what = fmt.Sprintf("has lost frames (%v)", loss)
	case errors.Is(err, kafka.ErrReplaced):
		what = "was deleted and created again"
	case fault.ReasonOf(err) == fault.TopicMissing:
		what = "does not exist"
	default:
		return err
	}
	return fault.Errorf(fault.ExchangeDataLoss, "%s: the exchange topic %q %s; restore a savepoint, or raise state.reset to start from empty state", l.cluster, l.topic, what)
}

// Trim does nothing if the messages are already gone.
func (l *Log) Trim(ctx context.Context, id string, partition int, before int64) error {
	topicID, err := kafka.ParseTopicID(id)
	if err != nil {
		return err
	}
	var offsets kadm.Offsets
	offsets.AddOffset(l.topic, int32(partition), before, -1)
	return l.asLoss(l.admin.Do(ctx, func(ctx context.Context) error {
		// Kafka trims by name, and an offset in one topic means nothing in its replacement.
		topic, err := l.admin.Topic(ctx, l.topic, topicID)
		if err != nil {
			return err
		}
		p, err := topic.Partition(partition)
		if err != nil {
			return err
		}
		// This also keeps -1 from Kafka, which reads it as the end of the log.
		if start, err := l.admin.Offset(ctx, p, kafka.Start); err != nil || before <= start {
			return err
		}
		responses, err := kadm.NewClient(l.admin.Client).DeleteRecords(ctx, offsets)
		if err == nil {
			err = responses.Error()
		}
		return kafka.TopicACL("Delete", l.topic).Wrap(err)
	}))
}

// Delete succeeds if the topic is already gone.
func (l *Log) Delete(ctx context.Context) error {
	return l.admin.Do(ctx, func(ctx context.Context) error {
		_, err := kadm.NewClient(l.admin.Client).DeleteTopic(ctx, l.topic)
		if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return kafka.TopicACL("Delete", l.topic).Wrap(err)
		}
		// An Ensure that follows must not find the old topic on a broker that has yet to hear.
		_, err = l.admin.Topic(ctx, l.topic, kafka.TopicID{})
		if fault.ReasonOf(err) == fault.TopicMissing {
			return nil
		}
		return cmp.Or(err, fmt.Errorf("topic %q is still being deleted: %w", l.topic, kerr.RequestTimedOut))
	})
}

func (l *Log) knownID() kafka.TopicID {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.id
}
