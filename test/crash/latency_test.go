//go:build servers

package crash

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
)

var (
	swipeCards    = flag.Int("swipe-cards", 5_000_000, "how many cards BenchmarkFraudLatency loads before it measures")
	swipeRate     = flag.Int("swipe-rate", 5_000, "how many swipes a second it sends")
	swipeWarmUp   = flag.Duration("swipe-warm-up", 30*time.Second, "for how long, while the broker compiles its code")
	swipeDuration = flag.Duration("swipe-duration", 2*time.Minute, "and for how long after that")
)

const (
	decisionsTopic = "swipe-decisions"
	// One live swipe in so many is on the other side of the world.
	abroadEvery = 200
)

// BenchmarkFraudLatency measures the time from when a swipe is due to be sent, however late the sender is, until a
// read_committed consumer has its decision. One worker has the default settings, and takes a savepoint half-way.
func BenchmarkFraudLatency(b *testing.B) {
	r := shared
	// The suite's broker trades speed for a quick start.
	r.Kafka = servers.NewKafka(b, servers.KafkaOptions{JVMArgs: []string{"-XX:TieredStopAtLevel=4", "-Xms1g", "-Xmx1g", "-XX:-UseSerialGC", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"}})
	p := r.NewPipeline(b, rig.Options{Workers: 1, Shards: 24})
	p.Become("FraudPipeline", fmt.Sprintf(`watermark: null, emitInterval: null, checkpoints: {interval: null, url: "s3://%s/checkpoints?endpoint=%s"}, sinks: [{kafka: {topic: %s}}]`,
		p.Bucket, r.S3.Endpoint, decisionsTopic))
	rig.Must(b, r.Kafka.CreateTopic(b.Context(), p.Topic(), rig.Partitions, nil))
	p.Start()
	p.AwaitReady()

	random, producer := rand.New(rand.NewPCG(1, 2)), p.Producer(kgo.ProducerLinger(0), kgo.MaxBufferedRecords(1<<16))
	send := func(card int, at time.Time, longitude int, headers ...kgo.RecordHeader) {
		value := fmt.Appendf(nil, `{"transaction_id":"%08x-0000-4000-8000-%012x","card_id":"c%d","timestamp":%d,"lat":40.%04d,"lon":%d.%04d}`,
			random.Uint32(), random.Uint64()>>16, card, at.UnixMilli(), card%1000, longitude, card%997)
		producer.Produce(b.Context(), &kgo.Record{Topic: p.Topic(), Partition: int32(card % rig.Partitions), Value: value, Headers: headers}, func(_ *kgo.Record, err error) {
			if err != nil {
				b.Error(err)
			}
		})
	}
	for card := range *swipeCards {
		send(card, time.Now().Add(-time.Hour), -74)
	}
	p.AwaitRecords(*swipeCards)
	p.AwaitCheckpoints()
	loading := p.Workers[0].CPU()
	b.ReportMetric(float64(loading.Microseconds())/float64(*swipeCards), "µs-CPU/loaded")

	period := time.Second / time.Duration(*swipeRate)
	warm, all := int(*swipeWarmUp/period), int((*swipeWarmUp+*swipeDuration)/period)
	began, latencies := time.Now().Add(time.Second), make(chan []time.Duration, 1)
	due := func(n int) time.Time { return began.Add(time.Duration(n) * period) }
	consumer := r.Kafka.Client(b, kgo.ConsumeTopics(decisionsTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))
	go func() { latencies <- awaitDecisions(b, consumer, all, due) }()
	for n := range all {
		time.Sleep(time.Until(due(n)))
		longitude := -74
		if n%abroadEvery == 0 {
			longitude = 116
		}
		send(random.IntN(*swipeCards), due(n), longitude, kgo.RecordHeader{Key: "correlation-id", Value: strconv.AppendInt(nil, int64(n), 10)})
		if n == (warm+all)/2 {
			p.Config.Savepoints = []control.SavepointRequest{{ID: "half-way"}}
			p.Publish()
		}
	}
	measured := (<-latencies)[warm:]
	b.ReportMetric((p.Workers[0].CPU()-loading).Seconds()/time.Since(began).Seconds(), "cores")
	if status, err := p.Status(); err != nil || len(status.Savepoints) != 1 || !status.Savepoints[0].Done {
		b.Errorf("the savepoint did not fall within the measurement: %+v, %v", status.Savepoints, err)
	}

	var worst []int64
	for second := range slices.Chunk(measured, *swipeRate) {
		worst = append(worst, slices.Max(second).Milliseconds())
	}
	b.Log("the slowest decision of each second, in ms:", worst)
	slices.Sort(measured)
	for name, share := range map[string]float64{"p50": 0.5, "p99": 0.99, "p99.9": 0.999, "max": 1} {
		b.ReportMetric(measured[int(share*float64(len(measured)-1))].Seconds()*1000, "ms-"+name)
	}
	b.ReportMetric(float64(p.Workers[0].PeakMemory()>>20), "MiB-peak")
}

// awaitDecisions checks that each live swipe gets the right decision, once, and returns how long each took.
func awaitDecisions(b *testing.B, consumer *kgo.Client, swipes int, due func(int) time.Time) []time.Duration {
	ctx, cancel := context.WithDeadline(b.Context(), due(swipes).Add(time.Minute))
	defer cancel()
	latencies := make([]time.Duration, swipes)
	for left := swipes; left > 0 && !b.Failed(); {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			b.Errorf("%d swipes have no decision: %v", left, err)
		}
		for record := range fetches.RecordsAll() {
			n, err := strconv.Atoi(string(record.Headers[0].Value))
			if declined := bytes.Contains(record.Value, []byte("DECLINE")); err != nil || latencies[n] != 0 || declined != (n%abroadEvery == 0) {
				b.Errorf("swipe %d has a second or a wrong decision: %s", n, record.Value)
				break
			}
			latencies[n] = time.Since(due(n))
			left--
		}
	}
	return latencies
}
