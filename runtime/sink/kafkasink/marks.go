package kafkasink

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/kafka/fetch"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/source"
)

const (
	markVersion = 1
	// marksPartition holds every mark, so that adding partitions to the topic moves none.
	marksPartition = 0
	// markerDelay is how long Peek waits for the outcome of a transaction: Kafka confirms a commit before it
	// writes the marker that makes it visible.
	markerDelay = 2 * time.Second
)

type storedMark struct {
	Version int `json:"version"`
	sink.Mark
}

func (s *Sink) markKey(task string) string { return s.identity + "/" + task }

func encodeMark(mark sink.Mark) ([]byte, error) { return json.Marshal(storedMark{markVersion, mark}) }

func (s *Sink) decodeMark(task string, value []byte) (sink.Mark, error) {
	if value == nil {
		return sink.NoMark, nil
	}
	var stored storedMark
	if err := json.Unmarshal(value, &stored); err != nil || stored.Version != markVersion {
		return sink.Mark{}, fault.Errorf(fault.SinkIncompatible, "%s: the record with key %q in topic %q is not a mark of version %d; run the release that wrote it, or use another topic",
			s.cluster, s.markKey(task), s.marks, markVersion)
	}
	return stored.Mark, nil
}

// history finds the last committed value of one key in a log that is read uncommitted. A read_committed
// reader would stop at another pipeline's open transaction, and miss the marks committed behind it.
type history struct {
	key   string
	value []byte
	// open holds the values whose transactions have not ended, oldest first.
	open []fetch.Record
}

func (h *history) add(r *fetch.Record) {
	switch {
	case r.Marker:
		ended := func(o fetch.Record) bool { return o.Transaction == r.Transaction }
		for _, o := range h.open {
			if ended(o) && r.Commits() {
				h.value = o.Value
			}
		}
		h.open = slices.DeleteFunc(h.open, ended)
	case string(r.Key) != h.key:
	case r.Transaction < 0:
		h.value = r.Value
	default:
		h.open = append(h.open, *r)
	}
}

// readMark returns a task's committed mark. If a transaction of the task is open, it waits up to patience for its end.
func (s *Sink) readMark(ctx context.Context, client *kafka.Client, task string, patience time.Duration) (sink.Mark, error) {
	var topic kafka.Topic
	var start, end int64
	err := client.Do(ctx, func(ctx context.Context) (err error) {
		if topic, err = client.Topic(ctx, s.marks, kafka.TopicID{}); err != nil {
			return err
		}
		if start, err = client.Offset(ctx, topic.Partitions[marksPartition], kafka.Start); err != nil {
			return err
		}
		end, err = client.Offset(ctx, topic.Partitions[marksPartition], kafka.End)
		return err
	})
	if fault.ReasonOf(err) == fault.TopicMissing || err == nil && start == end {
		return sink.NoMark, nil
	} else if err != nil {
		return sink.Mark{}, err
	}

	fetcher, err := fetch.New(s.cluster, fetch.Options{Uncommitted: true})
	if err != nil {
		return sink.Mark{}, err
	}
	defer fetcher.Close()
	ready := make(chan struct{}, 1)
	stream := fetcher.Open(fetch.Target{Topic: s.marks, ID: topic.ID, Partition: marksPartition}, source.Position{Offset: start, Epoch: -1}, ready)
	h := history{key: s.markKey(task)}
	// The end is followed as it moves: compaction may have removed a mark in favour of one written since.
	caughtUp := func() bool { return stream.Position().Offset >= max(end, stream.End()) }
	readUntil := func(wait time.Duration, done func() bool) {
		fetch.Await(ctx, wait, ready, func() bool {
			_, err = stream.Take(math.MaxInt, h.add)
			return err != nil || done()
		})
	}
	readUntil(kafka.CallTimeout, caughtUp)
	if err == nil && !caughtUp() {
		err = client.Explain(fmt.Errorf("reading topic %q: %w", s.marks, cmp.Or(ctx.Err(), context.DeadlineExceeded)))
	}
	if err == nil && len(h.open) > 0 {
		awaited := h.open[len(h.open)-1].Offset
		readUntil(patience, func() bool { return len(h.open) == 0 || h.open[0].Offset > awaited })
	}
	if err != nil {
		return sink.Mark{}, err
	}
	return s.decodeMark(task, h.value)
}
