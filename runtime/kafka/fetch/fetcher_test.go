package fetch

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
	"tidemark.dev/tidemark/runtime/source"
)

// backlog opens a stream on each partition of a topic whose records each fill a batch and hold their offset.
func backlog(t *testing.T, options Options, partitions, records, size int) (*Fetcher, []*Stream, chan struct{}) {
	k := kafkatest.NewFake(t, kfake.NumBrokers(2), kfake.SeedTopics(int32(partitions), "events"))
	client := k.Client(t, kgo.ProducerBatchCompression(kgo.NoCompression()))
	for offset := range records {
		value := make([]byte, size)
		binary.BigEndian.PutUint64(value, uint64(offset))
		var round []*kgo.Record
		for partition := range partitions {
			round = append(round, &kgo.Record{Topic: "events", Partition: int32(partition), Value: value})
		}
		kafkatest.Must(t, client.ProduceSync(t.Context(), round...).FirstErr())
	}
	f, err := New(k.Cluster(), options)
	kafkatest.Must(t, err)
	t.Cleanup(f.Close)
	ready := make(chan struct{}, 1)
	var streams []*Stream
	for partition := range partitions {
		streams = append(streams, f.Open(Target{Topic: "events", Partition: int32(partition)}, source.Position{Epoch: -1}, ready))
	}
	return f, streams, ready
}

func (f *Fetcher) locked(condition func() bool) func() bool {
	return func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return condition()
	}
}

// takeOne takes at most a batch, and requires that it is the next.
func takeOne(t *testing.T, s *Stream) {
	next := s.Position().Offset
	_, err := s.Take(1, func(r *Record) {
		if r.Offset != next || binary.BigEndian.Uint64(r.Value) != uint64(next) {
			t.Fatalf("got offset %d, want %d", r.Offset, next)
		}
	})
	kafkatest.Must(t, err)
}

func TestOneReadersMemoryIsBoundedHoweverItPauses(t *testing.T) {
	t.Parallel()
	const partitions, records, size = 80, 3, 600 << 10
	f, streams, ready := backlog(t, Options{OneReader: true}, partitions, records, size)
	bounded := f.locked(func() bool {
		total := 0
		for _, s := range streams {
			total += s.buffered
		}
		return total <= bufferBytes+2*inFlightBytes
	})
	kafkatest.Eventually(t, "the buffers are full", f.locked(func() bool { return f.stopped }))

	// Whatever is buffered is paused, round after round, while the last stream must get through.
	last := streams[partitions-1]
	kafkatest.Eventually(t, "the last stream is read", func() bool {
		for _, s := range streams[:partitions-1] {
			if f.locked(func() bool { return s.buffered > 0 })() {
				s.Pause(true)
			}
		}
		if takeOne(t, last); !bounded() {
			t.Fatal("too much is buffered")
		}
		return last.Position().Offset == records
	})

	random, done := rand.New(rand.NewPCG(1, 2)), false
	Await(t.Context(), kafkatest.Patience, ready, func() bool {
		done = true
		for _, s := range streams {
			s.Pause(random.IntN(4) == 0)
			s.Pause(false)
			takeOne(t, s)
			done = done && s.Position().Offset == records
		}
		return done
	})
	if !done {
		t.Fatal("a stream is stuck")
	}
}

func TestAFullStreamGoesOnWhenItsShareHasGrown(t *testing.T) {
	t.Parallel()
	const records = 12
	f, streams, _ := backlog(t, Options{}, 16, records, 100<<10)
	s := streams[0]
	kafkatest.Eventually(t, "the stream is full", f.locked(func() bool { return s.leftOut }))
	for _, other := range streams[1:] {
		other.Close()
	}
	kafkatest.Eventually(t, "the stream is read", func() bool {
		takeOne(t, s)
		return s.Position().Offset == records
	})
}

func TestBrokersThatFetchByNameAreRefused(t *testing.T) {
	t.Parallel()
	k := kafkatest.NewFake(t, kfake.NumBrokers(1), kfake.SeedTopics(1, "events"), kfake.MaxVersions(kversion.V3_0_0()))
	f, err := New(k.Cluster(), Options{})
	kafkatest.Must(t, err)
	defer f.Close()
	s := f.Open(Target{Topic: "events"}, source.Position{Epoch: -1}, nil)
	kafkatest.Eventually(t, "the stream fails", func() bool {
		_, err = take(s, 1)
		return err != nil
	})
	kafkatest.WantError(t, err, fault.InvalidSpec, "Kafka 3.1")
}
