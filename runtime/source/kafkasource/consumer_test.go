package kafkasource_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
	"tidemark.dev/tidemark/runtime/source"
)

func TestOnlyCommittedRecordsAreRead(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topic := k.Create(t, kafkatest.Name(), 1)
	r := newReader(t, k, topic)
	r.Add(first, start)
	x, y := newTransactor(t, k, topic), newTransactor(t, k, topic)

	x.begin("a", "b").end(kgo.TryCommit)
	r.want(first, 3, "a b") // the marker is the last offset, and the lag is zero
	x.begin("aborted").end(kgo.TryAbort)
	r.want(first, 5, "a b")

	x.begin("open")
	y.begin("aborted").end(kgo.TryAbort)
	produce(t, k.Client(t), topic, 0, "behind")
	r.pollFor(1500 * time.Millisecond) // longer than a compaction hole takes to be skipped
	r.want(first, 5, "a b")
	x.end(kgo.TryCommit)
	r.want(first, 10, "a b open behind")
}

func TestEveryResumePointAmongTransactions(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topic := k.Create(t, kafkatest.Name(), 1)
	random := rand.New(rand.NewPCG(1, 2))
	var transactors [3]transactor
	for i := range transactors {
		transactors[i] = newTransactor(t, k, topic)
	}
	markers, records := 0, 0
	for range 6 {
		commits := [len(transactors)]bool{}
		for i, x := range transactors {
			commits[i] = random.IntN(2) == 0
			x.begin(fmt.Sprint(commits[i]), fmt.Sprint(commits[i]))
			records += 2
		}
		for _, i := range random.Perm(len(transactors)) {
			produce(t, transactors[i].client, topic, 0, fmt.Sprint(commits[i]))
			transactors[i].end(kgo.TransactionEndTry(commits[i]))
			records, markers = records+1, markers+1
		}
	}
	end := int64(records + markers)
	// What each record says of itself, read without regard to transactions, is the truth.
	var committed []int64
	for plain, seen := k.Client(t, kgo.ConsumeTopics(topic)), 0; seen < records; {
		for record := range plain.PollFetches(t.Context()).RecordsAll() {
			if seen++; string(record.Value) == "true" {
				committed = append(committed, record.Offset)
			}
		}
	}
	r := newReader(t, k, topic)
	for from := end - 1; from >= 0; from -= 1 + random.Int64N(3) {
		r.records[first], r.next[first] = nil, start
		r.Add(first, source.Position{Offset: from, Epoch: -1})
		var want []string
		for _, offset := range committed {
			if offset >= from {
				want = append(want, "true")
			}
		}
		r.want(first, end, strings.Join(want, " "))
	}
}

func TestRecordsKeepTheirFieldsUnderEveryCodec(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topic := k.Create(t, kafkatest.Name(), 1)
	at := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	var want []string
	for i, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		long := strings.Repeat(fmt.Sprint(i), 5000)
		must(t, k.Client(t, kgo.ProducerBatchCompression(codec), kgo.DefaultProduceTopic(topic)).ProduceSync(t.Context(),
			&kgo.Record{Timestamp: at, Key: []byte("key"), Value: []byte(long), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("1")}, {Key: "i"}}},
			&kgo.Record{Timestamp: at.Add(-time.Second), Key: []byte("other"), Headers: []kgo.RecordHeader{{Key: "j", Value: []byte("2")}}},
			&kgo.Record{Timestamp: at.Add(-2 * time.Second), Value: []byte{}},
		).FirstErr())
		want = append(want, long, "(tombstone)", "")
	}
	r := newReader(t, k, topic)
	r.Add(first, start)
	r.want(first, 15, strings.Join(want, " "))
	for i, record := range r.records[first] {
		if record.Offset != int64(i) || record.Epoch != 0 || record.Timestamp != at.UnixMilli()-int64(i%3*1000) {
			t.Errorf("record %d has offset %d, epoch %d and timestamp %d", i, record.Offset, record.Epoch, record.Timestamp)
		}
		if got, want := fmt.Sprintf("%s %s", record.Key, record.Headers), []string{"key [{h 1} {i }]", "other [{j 2}]", " []"}[i%3]; got != want {
			t.Errorf("record %d has the key and headers %q, want %q", i, got, want)
		}
	}
}

func TestPartitionsOfSeveralTopicsPauseAndLeaveApart(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topics := []string{k.Create(t, kafkatest.Name(), 2), k.Create(t, kafkatest.Name(), 1)}
	r, client := newReader(t, k, topics...), k.Client(t)
	paused, removed, other := source.Partition{Number: 0}, source.Partition{Number: 1}, source.Partition{Topic: 1}
	all := []source.Partition{paused, removed, other}
	for _, p := range all {
		r.Add(p, start)
		produce(t, client, topics[p.Topic], p.Number, fmt.Sprint(p.Topic, p.Number))
	}
	for _, p := range all {
		r.want(p, 1, fmt.Sprint(p.Topic, p.Number))
	}
	for _, p := range all {
		produce(t, client, topics[p.Topic], p.Number, "next")
	}
	r.Pause(paused, true)
	r.Remove(removed)
	r.want(other, 2, "1 0 next")
	r.pollFor(200 * time.Millisecond)
	r.want(paused, 1, "0 0")
	r.Pause(paused, false)
	r.want(paused, 2, "0 0 next")
	r.want(removed, 1, "0 1")

	_, err := k.Admin(t).UpdatePartitions(t.Context(), 2, topics[1])
	must(t, err)
	added := source.Partition{Topic: 1, Number: 1}
	r.Add(added, start)
	kafkatest.Eventually(t, "the partition is served", func() bool {
		described, err := r.Describe(t.Context(), topics)
		return err == nil && len(described[1].Partitions) == 2
	})
	produce(t, k.Client(t), topics[1], 1, "new")
	r.want(added, 1, "new")
}

func TestAReplacedTopicIsNeverRead(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topic := k.Create(t, kafkatest.Name(), 1)
	produce(t, k.Client(t), topic, 0, "old")
	running, paused, late := newReader(t, k, topic), newReader(t, k, topic), newReader(t, k, topic)
	for _, r := range []*reader{running, paused} {
		r.Add(first, start)
		r.want(first, 1, "old")
	}
	paused.Pause(first, true)

	k.Delete(t, topic)
	kafkatest.WantError(t, running.failure(first), fault.TopicMissing, topic)

	k.Create(t, topic, 1)
	produce(t, k.Client(t), topic, 0, "new", "newer")
	paused.Pause(first, false)
	late.Add(first, source.Position{Offset: 1, Epoch: -1})
	kafkatest.WantError(t, late.failure(first), fault.SourceDataLoss, topic, "deleted and created again")
	late.want(first, 1, "")
	// A fetch that was under way may have seen the topic missing.
	if reason := fault.ReasonOf(paused.failure(first)); reason != fault.SourceDataLoss && reason != fault.TopicMissing {
		t.Errorf("got %v", paused.errs[first])
	}
	paused.want(first, 1, "old")
}
