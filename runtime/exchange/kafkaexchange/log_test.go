package kafkaexchange_test

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/exchange/kafkaexchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
)

// The brokers' defaults are all unsafe, to show that none is relied on.
func TestMain(m *testing.M) {
	kafkatest.Main(m, kafkatest.Options{Brokers: 2, Properties: map[string]string{
		"log.retention.ms": "60000", "log.retention.bytes": "1000000", "log.cleanup.policy": "compact",
		"unclean.leader.election.enable": "true", "default.replication.factor": "1", "message.max.bytes": "500000",
	}})
}

var must = kafkatest.Must

func open(t testing.TB, k kafkatest.Kafka, topic string, replicas int16) *kafkaexchange.Log {
	t.Helper()
	log, err := kafkaexchange.New(k.Cluster(), topic, replicas)
	must(t, err)
	t.Cleanup(log.Close)
	return log
}

func ensure(t testing.TB, log exchange.Log, partitions int) string {
	t.Helper()
	id, err := log.Ensure(t.Context(), partitions)
	must(t, err)
	return id
}

func create(t testing.TB, k kafkatest.Kafka, partitions int) (*kafkaexchange.Log, string) {
	t.Helper()
	topic := kafkatest.Name()
	log := open(t, k, topic, 0)
	ensure(t, log, partitions)
	return log, topic
}

func write(t testing.TB, w exchange.Writer, partition int, frames ...string) {
	t.Helper()
	for _, frame := range frames {
		w.Send(partition, []byte(frame))
	}
	must(t, w.Flush(t.Context()))
}

// read returns at least n messages, or those before an error.
func read(t testing.TB, c exchange.Cursor, n int) (all []exchange.Message, _ error) {
	t.Helper()
	for len(all) < n {
		messages, err := c.Next(t.Context(), kafkatest.Patience)
		if err != nil {
			return all, err
		}
		if len(messages) == 0 {
			t.Fatalf("got %d of %d messages", len(all), n)
		}
		all = append(all, messages...)
	}
	return all, nil
}

func wantFrames(t testing.TB, c exchange.Cursor, from int64, frames ...string) {
	t.Helper()
	got, err := read(t, c, len(frames))
	must(t, err)
	for i, m := range got {
		if i >= len(frames) || string(m.Value) != frames[i] || m.Offset != from+int64(i) {
			t.Fatalf("message %d of %d is %.40q at offset %d", i, len(frames), m.Value, m.Offset)
		}
	}
}

func TestEnsureCreatesASafeTopic(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topic := kafkatest.Name()
	ids := make(chan string)
	for range 3 {
		log := open(t, k, topic, 0)
		go func() {
			id, err := log.Ensure(t.Context(), 4)
			if err != nil {
				t.Error(err)
			}
			ids <- id
		}()
	}
	if a, b, c := <-ids, <-ids, <-ids; a == "" || a != b || b != c {
		t.Fatalf("workers that raced got the IDs %q, %q and %q", a, b, c)
	}

	admin := k.Admin(t)
	details, err := admin.ListTopics(t.Context(), topic)
	must(t, err)
	if got := details[topic].Partitions; len(got) != 4 || got.NumReplicas() != len(k.Addrs) {
		t.Errorf("got %+v", got)
	}
	configs, err := admin.DescribeTopicConfigs(t.Context(), topic)
	must(t, err)
	got := map[string]string{}
	for _, c := range configs[0].Configs {
		if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
			got[c.Key] = c.MaybeValue()
		}
	}
	want := map[string]string{
		"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", "unclean.leader.election.enable": "false",
		"min.insync.replicas": "2", "max.message.bytes": "1048576", "segment.bytes": "67108864", "segment.ms": "600000",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEnsureNamesEachUnsafeSetting(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topic := k.Create(t, kafkatest.Name(), 2, "cleanup.policy=compact,delete", "retention.ms=86400000", "retention.bytes=5000000",
		"unclean.leader.election.enable=true", "min.insync.replicas=1", "max.message.bytes=999999")
	_, err := open(t, k, topic, 4).Ensure(t.Context(), 2)
	kafkatest.WantError(t, err, fault.TopicUnsafe, topic, "cleanup.policy is compact,delete and must be delete", "retention.ms is 86400000 and must be -1",
		"retention.bytes is 5000000", "unclean.leader.election.enable is true", "min.insync.replicas is 1 and must be at least 2",
		"max.message.bytes is 999999", "replication factor is "+strconv.Itoa(len(k.Addrs))+" and must be at least 4")
}

func TestEnsureRefusesWhatKafkaCannotCreate(t *testing.T) {
	t.Parallel()
	_, err := open(t, kafkatest.Shared, kafkatest.Name(), 9).Ensure(t.Context(), 1)
	kafkatest.WantError(t, err, fault.InvalidSpec, "replication factor 9")
}

func TestOneCopyAmongThreeBrokersMustBeAskedFor(t *testing.T) {
	t.Parallel()
	k := kafkatest.NewFake(t, kfake.NumBrokers(3))
	ensure(t, open(t, k, "exchange", 1), 1)
	_, err := open(t, k, "exchange", 0).Ensure(t.Context(), 1)
	kafkatest.WantError(t, err, fault.TopicUnsafe, "replication factor is 1")
}

func TestPartitionsAreAddedAndSpareOnesAccepted(t *testing.T) {
	t.Parallel()
	log, _ := create(t, kafkatest.Shared, 2)
	early := log.NewWriter()
	write(t, early, 1, "a")
	if ensure(t, log, 5) != ensure(t, log, 3) {
		t.Fatal("the ID has changed")
	}
	write(t, log.NewWriter(), 4, "b")
	write(t, early, 1, "c")
	wantFrames(t, log.Read(4, 0), 0, "b")
	wantFrames(t, log.Read(1, 0), 0, "a", "c")
}

func TestTrimmedFramesAreALoss(t *testing.T) {
	t.Parallel()
	log, topic := create(t, kafkatest.Shared, 2)
	w := log.NewWriter()
	write(t, w, 1, "a", "b", "c")
	for _, before := range []int64{-1, 2, 1} {
		must(t, log.Trim(t.Context(), ensure(t, log, 2), 1, before))
	}
	id, bounds, err := log.Bounds(t.Context())
	if err != nil || id != ensure(t, log, 2) || !slices.Equal(bounds, []exchange.Bounds{{}, {Start: 2, End: 3}}) {
		t.Fatalf("got %q, %v, %v", id, bounds, err)
	}
	for offset, phrase := range map[int64]string{0: "offsets 0 to 1 were deleted", 5: "offsets 3 to 4 were read but are gone"} {
		cursor := log.Read(1, offset)
		for range 2 {
			_, err = read(t, cursor, 1)
			kafkatest.WantError(t, err, fault.ExchangeDataLoss, topic, "partition 1", phrase)
		}
		cursor.Close()
	}
	// Trimming all that a producer wrote must not look to it like a hole in its sequence.
	must(t, log.Trim(t.Context(), id, 1, 3))
	write(t, w, 1, "d")
	wantFrames(t, log.Read(1, 3), 3, "d")
}

func TestAReplacedTopicEndsCursorsAndWriters(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	log, topic := create(t, k, 2)
	old := ensure(t, log, 2)
	w, running := log.NewWriter(), log.Read(0, 0)
	write(t, w, 0, "old")
	wantFrames(t, running, 0, "old")

	other := open(t, k, topic, 0)
	must(t, other.Delete(t.Context()))
	must(t, other.Delete(t.Context()))
	_, _, err := log.Bounds(t.Context())
	kafkatest.WantError(t, err, fault.ExchangeDataLoss, topic, "does not exist")
	if ensure(t, other, 2) == old {
		t.Fatal("the ID has not changed")
	}
	write(t, other.NewWriter(), 0, "new", "newer")

	for _, cursor := range []exchange.Cursor{running, log.Read(1, 0)} {
		_, err = read(t, cursor, 1)
		kafkatest.WantError(t, err, fault.ExchangeDataLoss, topic)
		cursor.Close()
	}
	kafkatest.WantError(t, other.Trim(t.Context(), old, 0, 1), fault.ExchangeDataLoss, "created again")
	w.Send(0, []byte("stray"))
	kafkatest.WantError(t, w.Flush(t.Context()), fault.ExchangeDataLoss, topic)

	// Once it has seen the new ID, the same Log serves the new topic.
	_, _, err = log.Bounds(t.Context())
	must(t, err)
	write(t, log.NewWriter(), 0, "newest")
	wantFrames(t, log.Read(0, 0), 0, "new", "newer", "newest")
}

func TestABrokerThatLagsDoesNotMakeATopicMissing(t *testing.T) {
	t.Parallel()
	k := kafkatest.NewFake(t, kfake.NumBrokers(3))
	log, topic := create(t, k, 1)
	lagging := k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Nodes: []int32{0, 1}, Topic: topic, Err: kerr.UnknownTopicOrPartition, Count: -1})
	for lagging.Hits() < 5 {
		_, _, err := log.Bounds(t.Context())
		must(t, err)
	}
}

func TestCloseEndsCursorsAndWriters(t *testing.T) {
	t.Parallel()
	log, _ := create(t, kafkatest.Shared, 2)
	cursor, w := log.Read(0, 0), log.NewWriter()
	write(t, w, 1, "a")
	log.Close()
	for _, cursor := range []exchange.Cursor{cursor, log.Read(1, 0)} {
		_, err := cursor.Next(t.Context(), time.Minute)
		kafkatest.WantError(t, err, "", "closed")
	}
	for _, w := range []exchange.Writer{w, log.NewWriter()} {
		w.Send(0, []byte("b"))
		kafkatest.WantError(t, w.Flush(t.Context()), "", "closed")
	}
}
