//go:build servers

package kafkasource_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
	"tidemark.dev/tidemark/runtime/source"
)

// The broker loses the unsynced end of a log, and new records take the same offsets. No offset is ever out
// of range, so only the leader epoch shows the loss.
func TestACrashThatTruncatesTheLogIsALoss(t *testing.T) {
	k, broker := kafkatest.Shared, kafkatest.Real.Brokers[0]
	topic := k.Create(t, kafkatest.Name(), 2)
	intact := source.Partition{Number: 1}
	client := k.Client(t)
	produce(t, client, topic, 0, "a", "b")
	segment := filepath.Join(broker.Command.Dir, "data", topic+"-0", "00000000000000000000.log")
	synced, err := os.Stat(segment)
	must(t, err)
	produce(t, client, topic, 0, "c", "d")
	produce(t, client, topic, 1, "x")
	r := newReader(t, k, topic)
	r.Add(first, start)
	r.Add(intact, start)
	r.want(first, 4, "a b c d")
	r.want(intact, 1, "x")
	r.Pause(first, true)

	must(t, broker.Kill())
	must(t, os.Truncate(segment, synced.Size()))
	_, err = r.Describe(t.Context(), []string{topic})
	kafkatest.WantError(t, err, "", "unreachable", broker.Addr)
	r.pollFor(time.Second)
	must(t, broker.Start())

	client = k.Client(t)
	produce(t, client, topic, 0, "C", "D", "E")
	produce(t, client, topic, 1, "y")
	r.want(intact, 2, "x y")
	wantLoss(t, r.Check(t.Context(), topic, 0, r.next[first]), 4, 2)
	must(t, r.Check(t.Context(), topic, 0, source.Position{Offset: 2, Epoch: r.next[first].Epoch}))
	r.Pause(first, false)
	wantLoss(t, r.failure(first), 4, 2)
	r.want(first, 4, "a b c d")
}

func TestTheBrokersTimestampWinsWhereItIsSet(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topic := k.Create(t, kafkatest.Name(), 1, "message.timestamp.type=LogAppendTime")
	before := time.Now()
	must(t, k.Client(t).ProduceSync(t.Context(), &kgo.Record{Topic: topic, Timestamp: before.Add(-time.Hour), Value: []byte("a")}).FirstErr())
	r := newReader(t, k, topic)
	r.Add(first, start)
	r.want(first, 1, "a")
	if got := r.records[first][0].Timestamp; got < before.UnixMilli() {
		t.Errorf("got the producer's timestamp %d", got)
	}
}

func TestCompactionHolesAreCrossed(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topic := k.Create(t, kafkatest.Name(), 1, "segment.ms=1", "min.cleanable.dirty.ratio=0")
	plain, aborted, open := k.Client(t), newTransactor(t, k, topic), newTransactor(t, k, topic)
	write := func(client *kgo.Client, key, value string) {
		must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}).FirstErr())
		time.Sleep(5 * time.Millisecond) // a segment each
	}
	for i, key := range []string{"a", "b", "a", "a"} {
		write(plain, key, strconv.Itoa(i))
	}
	// Compaction will empty offset 4, and the open transaction makes that the end of what can be read.
	write(aborted.begin().client, "c", "4")
	write(open.begin().client, "d", "5")
	aborted.end(kgo.TryAbort)
	_, err := k.Admin(t).AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, topic)
	must(t, err)

	r := newReader(t, k, topic)
	kafkatest.Eventually(t, "the log is compacted", func() bool {
		r.records[first], r.next[first] = nil, start
		r.Add(first, start)
		r.pollUntil(first, func() bool { return r.next[first].Offset == 5 })
		return r.values(first) == "1 3"
	})
	must(t, r.Check(t.Context(), topic, 0, r.next[first]))
	open.end(kgo.TryCommit)
	r.want(first, 8, "1 3 5")
}
