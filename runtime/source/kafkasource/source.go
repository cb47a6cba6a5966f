// Package kafkasource reads a pipeline's events from Kafka topics, committed records only.
package kafkasource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/source"
)

// Source implements source.Source.
type Source struct {
	cluster kafka.Cluster
	client  *kafka.Client
	group   string
}

var _ source.Source = (*Source)(nil)

// New opens no connection. The group is never joined: it only shows the positions to lag tools.
func New(cluster kafka.Cluster, group string) (*Source, error) {
	client, err := cluster.Client()
	if err != nil {
		return nil, err
	}
	return &Source{cluster: cluster, client: client, group: group}, nil
}

// Close ends the source's own connections. Each Consumer is closed apart.
func (s *Source) Close() { s.client.Close() }

// Describe costs one request for the metadata and three to each leader, however many partitions there are.
func (s *Source) Describe(ctx context.Context, names []string) (described []source.Topic, err error) {
	err = s.client.Do(ctx, func(ctx context.Context) error {
		topics, err := s.client.Topics(ctx, names...)
		if err != nil {
			return err
		}
		var partitions []kafka.Partition
		for _, topic := range topics {
			partitions = append(partitions, topic.Partitions...)
		}
		// Each of the three only grows, so asking in this order keeps them in order.
		var offsets [3][]int64
		for i, point := range []kafka.Point{kafka.Start, kafka.Stable, kafka.End} {
			if offsets[i], err = s.client.Offsets(ctx, partitions, point); err != nil {
				return err
			}
		}
		bounds := make([]source.Bounds, len(partitions))
		for i := range bounds {
			bounds[i] = source.Bounds{Start: offsets[0][i], Stable: offsets[1][i], End: offsets[2][i]}
		}
		for _, topic := range topics {
			n := len(topic.Partitions)
			described = append(described, source.Topic{Name: topic.Name, ID: topic.ID.String(), Partitions: slices.Clip(bounds[:n])})
			bounds = bounds[n:]
		}
		return nil
	})
	return described, err
}

// OffsetsAt implements source.Source.
func (s *Source) OffsetsAt(ctx context.Context, name string, at time.Time) (offsets []int64, err error) {
	err = s.client.Do(ctx, func(ctx context.Context) error {
		topic, err := s.client.Topic(ctx, name, kafka.TopicID{})
		if err != nil {
			return err
		}
		// The end comes first, or a record that arrives between the two questions would be passed over.
		stable, err := s.client.Offsets(ctx, topic.Partitions, kafka.Stable)
		if err != nil {
			return err
		}
		found, err := s.client.Offsets(ctx, topic.Partitions, kafka.FirstAt(at))
		if err != nil {
			return err
		}
		for i, offset := range found {
			if offset >= 0 {
				stable[i] = min(offset, stable[i])
			}
		}
		offsets = stable
		return nil
	})
	return offsets, err
}

// Check implements source.Source.
func (s *Source) Check(ctx context.Context, name string, partition int, at source.Position) error {
	err := s.client.Do(ctx, func(ctx context.Context) error {
		topic, err := s.client.Topic(ctx, name, kafka.TopicID{})
		if err != nil {
			return err
		}
		p, err := topic.Partition(partition)
		if err != nil {
			return err
		}
		if err := s.client.CheckEpoch(ctx, p, at); err != nil {
			return err
		}
		return s.client.CheckBounds(ctx, p, at.Offset)
	})
	if loss, ok := errors.AsType[*source.Loss](err); ok {
		return loss
	}
	return err
}

// Commit writes as a client outside the group, which Kafka accepts while the group has no members.
func (s *Source) Commit(ctx context.Context, topics []string, offsets map[source.Partition]int64) error {
	if len(offsets) == 0 {
		return nil
	}
	var commits kadm.Offsets
	for p, offset := range offsets {
		commits.AddOffset(topics[p.Topic], int32(p.Number), offset, -1)
	}
	acl := kafka.ACL{Operation: "Read", Resource: "group", Name: s.group}
	return s.client.Do(ctx, func(ctx context.Context) error {
		responses, err := kadm.NewClient(s.client.Client).CommitOffsets(ctx, s.group, commits)
		for _, response := range responses.Sorted() {
			if errors.Is(response.Err, kerr.TopicAuthorizationFailed) {
				return kafka.TopicACL("Read", response.Topic).Wrap(response.Err)
			}
		}
		if err == nil {
			err = responses.Error()
		}
		if errors.Is(err, kerr.UnknownMemberID) {
			err = fmt.Errorf("another consumer has joined it, so the pipeline's lag cannot be published; give that consumer a group of its own: %w", err)
		}
		return acl.Wrap(err)
	})
}
