// Package kafkasink writes a pipeline's outputs to Kafka topics, in transactions that also hold the mark.
package kafkasink

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/sink"
)

const (
	// The marks are read from the start at each claim, so they are compacted soon. Rows stay uncompacted for
	// a day, so that a consumer that keeps up sees every revision.
	marksSegmentAge = time.Hour
	rowsSegmentAge  = 24 * time.Hour
	// streamRetention bounds results that are never revised. There is one for each event, and compaction removes none.
	streamRetention = 7 * 24 * time.Hour
)

// Sink implements sink.Sink. It holds no connection outside a call or a session.
type Sink struct {
	cluster  kafka.Cluster
	topic    string
	identity string
	// topics has one name for each output.
	topics []string
	marks  string
	// revised says that the results are.
	revised bool
}

var _ sink.Sink = (*Sink)(nil)

// New returns a sink that writes the first output to topic and each other to topic.OUTPUT. The identity tells
// this pipeline's marks from those of others that write to the same topic.
func New(cluster kafka.Cluster, topic, identity string, outputs []sink.Output) *Sink {
	s := &Sink{cluster: cluster.Needing("Write"), topic: topic, identity: identity, marks: topic + ".marks"}
	for i, output := range outputs {
		if i == 0 {
			s.topics, s.revised = append(s.topics, topic), output.Revised
		} else {
			s.topics = append(s.topics, topic+"."+output.Name)
		}
	}
	return s
}

func (s *Sink) String() string { return fmt.Sprintf("topic %q of %s", s.topic, s.cluster) }

// transactionalID starts with the identity, so that one prefixed ACL covers a pipeline. No part holds a slash.
func (s *Sink) transactionalID(task string) string { return s.identity + "/" + s.topic + "/" + task }

// Peek implements sink.Sink.
func (s *Sink) Peek(ctx context.Context, task string) (sink.Mark, error) {
	client, err := s.cluster.Client()
	if err != nil {
		return sink.Mark{}, err
	}
	defer client.Close()
	return s.readMark(ctx, client, task, markerDelay)
}

// Claim implements sink.Sink. Kafka gives a transactional ID to whoever asked last, not to the latest owner,
// so the mark decides: it is read after the producer is initialised, when no earlier session can change it.
func (s *Sink) Claim(ctx context.Context, task string, owner sink.Owner) (sink.Session, sink.Mark, error) {
	session, err := s.newSession(task)
	if err != nil {
		return nil, sink.Mark{}, err
	}
	mark, err := s.claim(ctx, session, owner)
	if err != nil {
		session.Close()
		return nil, mark, err
	}
	return session, mark, nil
}

func (s *Sink) claim(ctx context.Context, session *session, owner sink.Owner) (sink.Mark, error) {
	claimed := func() (sink.Mark, error) {
		mark, err := s.readMark(ctx, session.client, session.task, 0)
		if err != nil {
			return mark, err
		}
		return mark.ClaimedBy(owner)
	}
	if err := s.ensureTopics(ctx, session.client); err != nil {
		return sink.Mark{}, err
	}
	// An owner that is out of date mostly learns so here, before it interrupts the rightful one.
	if mark, err := claimed(); err != nil {
		return mark, err
	}
	if err := session.initialise(ctx); err != nil {
		return sink.Mark{}, err
	}
	mark, err := claimed()
	if err == nil {
		_, err = session.Write(ctx, nil, mark)
	}
	return mark, err
}

// ensureTopics checks the settings of the marks alone: how long rows are kept is up to their readers.
func (s *Sink) ensureTopics(ctx context.Context, client *kafka.Client) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range s.topics {
		group.Go(func() error {
			spec := kafka.TopicSpec{Name: name, Partitions: 1, Compacted: true, SegmentAge: rowsSegmentAge}
			if name == s.topic && !s.revised {
				spec.Compacted, spec.Retention = false, streamRetention
			}
			_, err := client.Ensure(ctx, spec)
			return err
		})
	}
	group.Go(func() error {
		spec := kafka.TopicSpec{Name: s.marks, Partitions: 1, Compacted: true, SegmentAge: marksSegmentAge}
		topic, err := client.Ensure(ctx, spec)
		if err != nil {
			return err
		}
		// The spec has no replication factor for a sink, so whatever the topic has is accepted.
		spec.Replicas = topic.Replicas
		return client.CheckSettings(ctx, spec, topic)
	})
	return group.Wait()
}
