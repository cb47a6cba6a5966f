package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/test/measure"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload"
)

const warmRecords = 200_000

// broker is one Kafka broker and its controller.
type broker struct {
	*servers.Kafka
	names int
}

// newBroker starts a broker with the full JIT compiler, and warms that up, last with each of some engines,
// so that the order of measurements does not matter.
func (b *bench) newBroker(t testing.TB, engines ...string) *broker {
	k := &broker{Kafka: servers.NewKafka(t, servers.KafkaOptions{
		JVMArgs: []string{"-XX:TieredStopAtLevel=4", keepCompilers, "-Xms1g", "-Xmx1g"},
		Properties: map[string]string{
			// Trimmed segments stay on the disk, where written counts them.
			"log.segment.delete.delay.ms": strconv.FormatInt((24 * time.Hour).Milliseconds(), 10),
			// A test's broker is quick to notice a dead peer, at a cost in CPU. These are Kafka's defaults.
			"broker.heartbeat.interval.ms": "2000", "broker.session.timeout.ms": "9000",
		},
	})}
	within(t, "warming up the broker", k.warm)
	from := k.backlog(t, warmRecords, b.partitions)
	for _, engine := range engines {
		within(t, "warming up the broker with "+titles[engine], func(t testing.TB) {
			j := b.newJob(t, k, from, setup{engine: engine})
			j.start()
			j.awaitExact(kgo.ReadCommitted())
		})
	}
	return k
}

// warm writes and reads often enough for the JIT compiler to finish: first plain records in transactions,
// and then compressed ones, one small request at a time, for a consumer that is waiting.
func (k *broker) warm(t testing.TB) {
	topic := k.topic(t, "warm", 4)
	consumer := k.Client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxPartitionBytes(8192))
	var consuming sync.WaitGroup
	t.Cleanup(consuming.Wait)
	consuming.Go(func() {
		for t.Context().Err() == nil {
			consumer.PollFetches(t.Context())
		}
	})
	producer := func(options ...kgo.Opt) *kgo.Client {
		return k.Client(t, append(options, kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))...)
	}
	value := make([]byte, 200)
	produce := func(client *kgo.Client, n int) {
		records := make([]*kgo.Record, n)
		for i := range records {
			records[i] = &kgo.Record{Value: value}
		}
		rig.Must(t, client.ProduceSync(t.Context(), records...).FirstErr())
	}
	plain := producer(kgo.TransactionalID(topic), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(4096))
	for range 100 {
		rig.Must(t, plain.BeginTransaction())
		produce(plain, 2000)
		rig.Must(t, plain.EndTransaction(t.Context(), kgo.TryCommit))
	}
	compressed := producer(kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	for range 20_000 {
		produce(compressed, 8)
	}
}

// topic creates a topic whose name starts with a prefix.
func (k *broker) topic(t testing.TB, prefix string, partitions int) string {
	k.names++
	name := fmt.Sprintf("%s%03d", prefix, k.names)
	rig.Must(t, k.CreateTopic(t.Context(), name, int32(partitions), nil))
	return name
}

// cpu leaves out the JIT compiler, whose work falls to whichever engine first takes a path.
func (k *broker) cpu(t testing.TB) time.Duration {
	pids := []int{k.Brokers[0].PID(), k.Controller.PID()}
	used, err := measure.CPU(pids...)
	rig.Must(t, err)
	return used - compiling(pids...)
}

func (k *broker) written(t testing.TB) map[string]int64 {
	topics, err := segmentBytes(filepath.Join(k.Brokers[0].Command.Dir, "data"))
	rig.Must(t, err)
	return topics
}

// segmentBytes returns the bytes that have been appended to each topic in a log directory, trimmed ones included.
func segmentBytes(dir string) (map[string]int64, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*-*", "*.log*"))
	// A compacted segment has the name of the original, which is the larger.
	segments := map[string]int64{}
	for _, path := range paths {
		segment := strings.TrimSuffix(path, ".deleted")
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			info, err = os.Stat(segment + ".deleted")
		}
		if err != nil {
			return nil, err
		}
		if strings.HasSuffix(segment, ".log") {
			segments[segment] = max(segments[segment], info.Size())
		}
	}
	topics := map[string]int64{}
	for segment, size := range segments {
		partition := filepath.Base(filepath.Dir(segment))
		topics[partition[:strings.LastIndexByte(partition, '-')]] += size
	}
	return topics, err
}

// source is a topic of purchases, written as Java's producer would with compression.type=lz4.
type source struct {
	topic      string
	partitions int
	truth      workload.Truth
	// bytes counts the values, uncompressed, and last is the latest arrival.
	bytes int64
	last  time.Time

	client  *kgo.Client
	failure atomic.Pointer[error]
}

func (k *broker) newSource(t testing.TB, partitions int) *source {
	s := &source{topic: k.topic(t, "purchases", partitions), partitions: partitions}
	// Java's batches hold 16 KiB after compression, and this limit is before it.
	s.client = k.Client(t, kgo.DefaultProduceTopic(s.topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MaxBufferedRecords(100_000),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(32<<10), kgo.ProducerLinger(5*time.Millisecond))
	return s
}

// backlog returns a source that holds a whole input.
func (k *broker) backlog(t testing.TB, records, partitions int) *source {
	t.Logf("loading %d records into %d partitions", records, partitions)
	s := k.newSource(t, partitions)
	var err error
	s.truth, err = workload.Generate(workload.Options{Records: records, Partitions: partitions, Seed: 1}, s.send)
	rig.Must(t, err)
	s.close(t)
	return s
}

// send produces a record, and returns the error of any earlier one.
func (s *source) send(r workload.Record) error {
	s.bytes, s.last = s.bytes+int64(len(r.Line)), r.Arrival
	s.client.Produce(context.Background(), &kgo.Record{Partition: int32(r.Partition), Timestamp: r.Arrival, Value: r.Line}, s.sent)
	return s.err()
}

func (s *source) sent(_ *kgo.Record, err error) {
	if err != nil {
		failure := fmt.Errorf("produce to %s: %w", s.topic, err)
		s.failure.Store(&failure)
	}
}

func (s *source) err() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// close ends each partition with a marker from two days later, which makes every window of the input FINAL.
func (s *source) close(t testing.TB) {
	at := s.last.Add(2 * workload.AllowedLateness)
	for partition := range s.partitions {
		rig.Must(t, s.send(workload.Marker(fmt.Sprint("last-", partition), "ZZ", partition, at)))
	}
	rig.Must(t, s.client.Flush(t.Context()))
	rig.Must(t, s.err())
	syscall.Sync() // Or the first engine would share the machine with the writing back of the input.
}

// check holds an output to the truth of a closed source.
func (s *source) check(out workload.Output) error {
	_, err := s.truth.CheckAt(out, s.last.Add(-time.Hour))
	return err
}
