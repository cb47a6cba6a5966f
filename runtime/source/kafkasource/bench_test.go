//go:build servers

package kafkasource_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
	"tidemark.dev/tidemark/runtime/source"
)

const benchPartitions = 12

func purchase(random *rand.Rand) []byte {
	return fmt.Appendf(nil, `{"event_id":"%016x%016x","event_time":"2026-03-01T10:%02d:%02d.%03dZ","user_id":"user-%d","amount":"%d.%02d","country":"DE","platform":"android","app_version":"4.12.0"}`,
		random.Uint64(), random.Uint64(), random.IntN(60), random.IntN(60), random.IntN(1000), random.IntN(1e6), random.IntN(200), random.IntN(100))
}

// cpu is the time that this process, and so not the broker, has used.
func cpu(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func (r *reader) addAll() {
	for number := range benchPartitions {
		r.Add(source.Partition{Number: number}, start)
	}
}

func (r *reader) count(wait time.Duration) (records int) {
	for _, batch := range r.Poll(r.t.Context(), wait) {
		must(r.t, batch.Err)
		records += len(batch.Records)
	}
	return records
}

func BenchmarkBacklog(b *testing.B) {
	const records = 1_000_000
	for name, codec := range map[string]kgo.CompressionCodec{"plain": kgo.NoCompression(), "zstd": kgo.ZstdCompression()} {
		b.Run(name, func(b *testing.B) {
			k, random := kafkatest.Shared, rand.New(rand.NewPCG(1, 2))
			topic := k.Create(b, kafkatest.Name(), benchPartitions)
			client := k.Client(b, kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(64<<10), kgo.ProducerLinger(time.Second))
			for i := range records {
				client.Produce(b.Context(), &kgo.Record{Topic: topic, Partition: int32(i % benchPartitions), Value: purchase(random)}, nil)
			}
			must(b, client.Flush(b.Context()))
			r, before := newReader(b, k, topic), cpu(b)
			b.ReportAllocs()
			for b.Loop() {
				r.addAll()
				for read := 0; read < records; {
					read += r.count(time.Second)
				}
			}
			b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
			b.ReportMetric(float64(cpu(b)-before)/float64(b.N*records), "cpu-ns/record")
		})
	}
}

// BenchmarkSteady does what a reader does for a second: it polls, and describes the topic once.
func BenchmarkSteady(b *testing.B) {
	for _, rate := range []int{0, 20_000} {
		b.Run(fmt.Sprint(rate), func(b *testing.B) {
			const ticks = 50
			k, random := kafkatest.Shared, rand.New(rand.NewPCG(1, 2))
			topic := k.Create(b, kafkatest.Name(), benchPartitions)
			kcat := exec.Command("kcat", "-b", k.Addrs[0], "-P", "-t", topic, "-X", "sticky.partitioning.linger.ms=0")
			input, err := kcat.StdinPipe()
			must(b, err)
			must(b, kcat.Start())
			var lines bytes.Buffer
			for range rate / ticks {
				lines.Write(append(purchase(random), '\n'))
			}
			go func() {
				for tick := time.Tick(time.Second / ticks); rate > 0; <-tick {
					if _, err := input.Write(lines.Bytes()); err != nil {
						return
					}
				}
			}()
			r := newReader(b, k, topic)
			r.addAll()
			for until := time.Now().Add(time.Second); time.Now().Before(until); {
				r.count(time.Until(until))
			}
			read, before := 0, cpu(b)
			for b.Loop() {
				for until := time.Now().Add(time.Second); time.Now().Before(until); {
					read += r.count(time.Until(until))
				}
				_, err := r.Describe(b.Context(), []string{topic})
				must(b, err)
			}
			b.ReportMetric(float64(read)/b.Elapsed().Seconds(), "records/s")
			b.ReportMetric(100*float64(cpu(b)-before)/float64(b.Elapsed()), "%core")
			must(b, input.Close())
			must(b, kcat.Wait())
		})
	}
}
