//go:build servers

package crash

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload"
)

// strays returns purchases that are not part of the truth, so that counting any of them shows.
func strays(p *rig.Pipeline, feed *rig.Feed, partition int32, n int) (records []*kgo.Record) {
	at := feed.Now()
	for i := range n {
		records = append(records, &kgo.Record{Topic: p.Topic(), Partition: partition, Timestamp: at, Value: rig.Purchase(fmt.Sprintf("stray-%d", i), at, 100)})
	}
	return records
}

// awaitNoLag waits until every reader is at the very end of its partition.
func awaitNoLag(p *rig.Pipeline) {
	p.AwaitStatus("the lag to reach zero", func(s control.Status) bool {
		ends := p.Ends()[p.Topic()] // Kafka writes a transaction's markers only after it has answered the producer.
		return len(s.Partitions) == len(ends) &&
			!slices.ContainsFunc(s.Partitions, func(r control.PartitionStatus) bool { return r.Lag != 0 || r.Offset != ends[r.Partition] })
	})
}

func TestTransactions(t *testing.T) {
	t.Parallel()
	p, feed := running(t, rig.Options{Edit: postgresOnly})
	producer := p.Producer(kgo.TransactionalID(p.Topic()), kgo.TransactionTimeout(10*time.Minute))
	begin := func(records []*kgo.Record) {
		rig.Must(t, producer.BeginTransaction())
		p.Produce(producer, records...)
	}
	end := func(how kgo.TransactionEndTry) { rig.Must(t, producer.EndTransaction(t.Context(), how)) }

	begin(strays(p, feed, 0, 50))
	end(kgo.TryAbort)
	begin(feed.Take(2000))
	end(kgo.TryCommit)
	feed.Drain()
	awaitNoLag(p) // A commit marker is last.

	visible := int64(feed.Taken())
	begin(feed.Take(2000))
	feed.Send(1000) // These wait behind the open transaction.
	allWaiting := func(s control.Status) bool {
		return s.Totals != nil && len(s.Partitions) == rig.Partitions &&
			!slices.ContainsFunc(s.Partitions, func(r control.PartitionStatus) bool { return r.Waiting != "a transaction is open" })
	}
	p.AwaitStatus("the readers to wait for the transaction", allWaiting)
	p.Kill()
	p.Start()
	if records := p.AwaitStatus("the readers to wait again", allWaiting).Totals.Counters.Records; records > visible {
		t.Errorf("%d records are accounted for, but only %d are committed", records, visible)
	}
	end(kgo.TryCommit)

	begin(strays(p, feed, 1, 50))
	end(kgo.TryAbort)
	awaitNoLag(p) // An abort marker is last.
	feed.Finish()
}

func TestTombstonesAndCompactionHoles(t *testing.T) {
	t.Parallel()
	p := shared.NewPipeline(t, rig.Options{Edit: postgresOnly})
	rig.Must(t, p.Kafka.CreateTopic(t.Context(), p.Topic(), rig.Partitions, map[string]string{
		"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "7200000", // Segments roll by the records' timestamps.
	}))
	feed, producer := p.NewFeed(workload.Options{}), p.Producer()
	keyed := 0
	take := func(n int) []*kgo.Record {
		records := feed.Take(n)
		for _, r := range records {
			keyed++
			r.Key = fmt.Append(nil, keyed)
		}
		return records
	}

	// Each stray is replaced by a later record with its key, which leaves a hole.
	var early []*kgo.Record
	for i, r := range take(2000) {
		if i%10 == 0 {
			stray := strays(p, feed, r.Partition, 1)[0]
			stray.Key, stray.Timestamp = r.Key, r.Timestamp
			early = append(early, stray)
		}
		early = append(early, r)
	}
	p.Produce(producer, early...)
	for feed.Left() > 0 {
		p.Produce(producer, take(2000)...)
	}
	p.Await("compaction", func() error {
		values, err := rig.Kcat(t.Context(), p.Kafka.Addrs(), p.Topic())
		return cmp.Or(err, rig.Expect(len(values) == feed.Taken(), "%d records are left, not %d", len(values), feed.Taken()))
	})

	p.Start()
	feed.Drain()
	for n := range int32(rig.Partitions) {
		p.Produce(producer, feed.Tombstone(int(n)))
	}
	awaitNoLag(p)
	feed.Finish()
	if filtered := p.AwaitReady().Totals.Counters.Filtered; filtered != rig.Partitions {
		t.Errorf("%d records are filtered, want the %d tombstones", filtered, rig.Partitions)
	}
}

func TestPartitionsAreAdded(t *testing.T) {
	t.Parallel()
	p, feed := running(t, rig.Options{Edit: postgresOnly})
	topic := p.Topic()
	// grow moves the input to the last partitions of a larger topic.
	grow := func(to int) {
		responses, err := p.Admin.UpdatePartitions(t.Context(), to, topic)
		rig.Must(t, cmp.Or(err, responses.Error()))
		feed.Route = func(n int) (string, int32) { return topic, int32(n + to - rig.Partitions) }
		p.Await("the new partitions", func() error { return rig.Expect(len(p.Ends()[topic]) == to, "they are not listed") })
		feed.Reconnect()
		feed.Send(4000)
	}
	grow(5)
	feed.Drain()
	p.Kill()
	grow(7)
	p.Start()
	feed.Finish()
	if n := len(p.AwaitReady().Partitions); n != 7 {
		t.Errorf("%d partitions are read, want 7", n)
	}
}

// Retries land in any partition, so here they cross between topics.
func TestSeveralTopics(t *testing.T) {
	t.Parallel()
	p := shared.NewPipeline(t, rig.Options{Shards: 3, Edit: func(s *spec) {
		s.Source.Topics = append(s.Source.Topics, s.Source.Topics[0]+"-web")
	}})
	topics := p.Spec().Source.Topics
	rig.Must(t, p.Kafka.CreateTopic(t.Context(), topics[0], 1, nil))
	rig.Must(t, p.Kafka.CreateTopic(t.Context(), topics[1], 3, nil))
	feed := p.NewFeed(workload.Options{})
	feed.Route = func(n int) (string, int32) { return topics[min(n, 1)], int32(max(n-1, 0)) }
	warmUp(t, p, feed)
	feed.Send(5000)
	p.Workers[0].Kill()
	p.Start()
	feed.Finish()
}
