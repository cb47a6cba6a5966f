package kafkasource_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
	"tidemark.dev/tidemark/runtime/source"
)

func TestDescribeFollowsTheTopics(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	a, b := k.Create(t, kafkatest.Name(), 1), k.Create(t, kafkatest.Name(), 2)
	s := open(t, k)
	describe := func() []source.Topic {
		topics, err := s.Describe(t.Context(), []string{b, a})
		must(t, err)
		return topics
	}
	client := k.Client(t)
	produce(t, client, a, 0, "1", "2", "3")
	produce(t, client, b, 1, "1")
	k.Trim(t, a, 1)
	newTransactor(t, k, a).begin("open")
	before := describe()
	if before[0].Name != b || !slices.Equal(before[0].Partitions, []source.Bounds{{}, {Stable: 1, End: 1}}) ||
		before[1].Name != a || !slices.Equal(before[1].Partitions, []source.Bounds{{Start: 1, Stable: 3, End: 4}}) {
		t.Fatalf("got %+v", before)
	}

	_, err := k.Admin(t).UpdatePartitions(t.Context(), 5, b)
	must(t, err)
	kafkatest.Eventually(t, "the new partitions show", func() bool { return len(describe()[0].Partitions) == 5 })

	k.Delete(t, b)
	_, err = s.Describe(t.Context(), []string{b, a})
	kafkatest.WantError(t, err, fault.TopicMissing, b, "does not exist")

	k.Create(t, b, 1)
	if after := describe(); after[0].ID == before[0].ID || after[1].ID != before[1].ID {
		t.Fatalf("only the first ID should differ: %+v, then %+v", before, after)
	}
}

func TestOffsetsAt(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topic := k.Create(t, kafkatest.Name(), 3)
	noon := time.Now().Add(-time.Hour).Truncate(time.Second)
	client := k.Client(t)
	for _, r := range []*kgo.Record{
		{Partition: 0, Timestamp: noon.Add(-time.Minute)},
		{Partition: 1, Timestamp: noon.Add(-time.Millisecond)}, {Partition: 1, Timestamp: noon}, {Partition: 1, Timestamp: noon.Add(time.Minute)},
	} {
		r.Topic = topic
		must(t, client.ProduceSync(t.Context(), r).FirstErr())
	}
	newTransactor(t, k, topic).begin("open", "still open")
	s := open(t, k)
	for at, want := range map[time.Time][]int64{noon: {1, 1, 0}, noon.Add(2 * time.Hour): {1, 3, 0}, time.UnixMilli(-1): {0, 0, 0}} {
		got, err := s.OffsetsAt(t.Context(), topic, at)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("at %v: got %v, %v, want %v", at, got, err, want)
		}
	}
}

func TestPositionsThatAreGoneAreLosses(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topic := k.Create(t, kafkatest.Name(), 1)
	produce(t, k.Client(t), topic, 0, "0", "1", "2", "3", "4")
	k.Trim(t, topic, 3)
	for _, epoch := range []int64{-1, 0} {
		for offset, resume := range map[int64]int64{2: 3, 6: 5} {
			r, at := newReader(t, k, topic), source.Position{Offset: offset, Epoch: epoch}
			wantLoss(t, r.Check(t.Context(), topic, 0, at), offset, resume)
			r.Add(first, at)
			wantLoss(t, r.failure(first), offset, resume)
			r.want(first, offset, "")

			r.errs[first], r.next[first] = nil, start
			r.Add(first, source.Position{Offset: 3, Epoch: epoch})
			r.want(first, 5, "3 4")
		}
		for _, offset := range []int64{3, 5} {
			must(t, open(t, k).Check(t.Context(), topic, 0, source.Position{Offset: offset, Epoch: epoch}))
		}
	}
}

func TestWorkersCommitTheirOwnPartitions(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topics := []string{k.Create(t, kafkatest.Name(), 3), k.Create(t, kafkatest.Name(), 3)}
	var workers sync.WaitGroup
	for worker := range 3 {
		s := open(t, k)
		workers.Go(func() {
			for _, base := range []int64{50, 10} {
				offsets := map[source.Partition]int64{{Topic: 0, Number: worker}: base + int64(worker), {Topic: 1, Number: worker}: 2*base + int64(worker)}
				if err := s.Commit(t.Context(), topics, offsets); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
	committed, err := k.Admin(t).FetchOffsets(t.Context(), "group-"+t.Name())
	must(t, err)
	for i, topic := range topics {
		for worker := range 3 {
			if got, _ := committed.Lookup(topic, int32(worker)); got.At != int64(10*(i+1)+worker) {
				t.Errorf("topic %d, partition %d: got %+v", i, worker, got)
			}
		}
	}
}

func TestCommitSaysThatTheGroupHasMembers(t *testing.T) {
	t.Parallel()
	k := kafkatest.Shared
	topic := k.Create(t, kafkatest.Name(), 1)
	produce(t, k.Client(t), topic, 0, "a")
	must(t, k.Client(t, kgo.ConsumerGroup("group-"+t.Name()), kgo.ConsumeTopics(topic)).PollFetches(t.Context()).Err())
	err := open(t, k).Commit(t.Context(), []string{topic}, map[source.Partition]int64{first: 1})
	kafkatest.WantError(t, err, "", "another consumer has joined")
}
