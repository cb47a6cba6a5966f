package kafkasource_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
)

// answerFetches has a fake answer every fetch of a single partition as edit says.
func answerFetches(k kafkatest.Kafka, edit func(*kmsg.FetchResponseTopicPartition)) {
	k.Fake.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.KeepControl()
		p := kmsg.NewFetchResponseTopicPartition()
		edit(&p)
		response := r.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{TopicID: r.(*kmsg.FetchRequest).Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{p}}}
		return response, nil, true
	})
}

func TestOutagesAreSilenceAndRefusalsAreNot(t *testing.T) {
	t.Parallel()
	k := kafkatest.NewFake(t, kfake.NumBrokers(3))
	topic := k.Create(t, "events", 1)
	r, client := newReader(t, k, topic), k.Client(t)
	r.Add(first, start)
	want := "a"
	produce(t, client, topic, 0, "a")
	for i, err := range []*kerr.Error{kerr.NotLeaderForPartition, kerr.UnknownTopicID, kerr.OffsetOutOfRange, kerr.KafkaStorageError, kerr.InconsistentTopicID} {
		r.want(first, int64(i+1), want)
		failing := k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: err})
		must(t, k.Fake.MoveTopicPartition(topic, 0, int32(i%3)))
		produce(t, client, topic, 0, "a")
		want += " a"
		kafkatest.Eventually(t, "the fault is met", func() bool { return failing.Hits() > 0 })
	}
	r.want(first, 6, want)
	k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: kerr.TopicAuthorizationFailed, Count: -1})
	kafkatest.WantError(t, r.failure(first), fault.AccessDenied, `Read on topic "events"`)
}

func TestAnUnreadableBatchEndsThePartition(t *testing.T) {
	t.Parallel()
	k := kafkatest.NewFake(t, kfake.NumBrokers(1))
	r := newReader(t, k, k.Create(t, "events", 1))
	answerFetches(k, func(p *kmsg.FetchResponseTopicPartition) {
		p.LastStableOffset = 1
		p.RecordBatches = (&kmsg.RecordBatch{Length: 49, Magic: 2, CRC: 1}).AppendTo(nil)
	})
	r.Add(first, start)
	kafkatest.WantError(t, r.failure(first), "", `topic "events", partition 0`, "offset 0", "checksum")
	r.want(first, 0, "")
}

// Brokers before 4.0 keep no trace of a compacted tail, and a slow remote tier looks just the same.
func TestOffsetsWithoutBatchesAreSkippedUnlessTheyAreRemote(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ localStart, next int64 }{"compacted": {0, 7}, "remote": {5, 0}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := kafkatest.NewFake(t, kfake.NumBrokers(1))
			r := newReader(t, k, k.Create(t, "events", 1))
			answerFetches(k, func(p *kmsg.FetchResponseTopicPartition) { p.LastStableOffset = 7 })
			asked := make(chan struct{}, 100)
			k.Fake.ControlKey(int16(kmsg.ListOffsets), func(r kmsg.Request) (kmsg.Response, error, bool) {
				k.Fake.KeepControl()
				asked <- struct{}{}
				response := r.ResponseKind().(*kmsg.ListOffsetsResponse)
				response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "events", Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: c.localStart}}}}
				return response, nil, true
			})
			r.Add(first, start)
			kafkatest.Eventually(t, "the consumer asks", func() bool { return len(asked) > 0 })
			r.pollFor(200 * time.Millisecond)
			r.want(first, c.next, "")
		})
	}
}
