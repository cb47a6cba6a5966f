//go:build servers

package crash

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload/posts"
)

var (
	postRate     = flag.Int("post-rate", 50_000, "how many posts a second BenchmarkTrendingIntoRedis sends")
	postDuration = flag.Duration("post-duration", 2*time.Minute, "for how long")
)

const redisSink = "{redis: {connection: {name: redis, key: url}, key: tags}}"

// prepareTrending returns a TrendingPipeline that has not started, with an empty source topic, and its Redis.
func prepareTrending(t testing.TB, o rig.Options, fields string) (*rig.Pipeline, *servers.Redis) {
	p, redis := shared.NewPipeline(t, o), servers.NewRedis(t, servers.RedisOptions{})
	p.SetSecret(v1alpha1.SecretKey{Name: "redis", Key: "url"}, redis.URL())
	p.Become("TrendingPipeline", "fields: {eventTime: timestamp, arrivalTime: received_at}, watermark: {outOfOrderness: 10m}, "+fields)
	rig.Must(t, shared.Kafka.CreateTopic(t.Context(), p.Topic(), posts.Partitions, nil))
	return p, redis
}

func TestTrendingIsExactThroughAKillARestoreAndAnEmptiedRedis(t *testing.T) {
	t.Parallel()
	p, redis := prepareTrending(t, rig.Options{}, "sinks: ["+redisSink+
		", {kafka: {topic: trending-tags}}, {postgres: {connection: {name: postgres, key: url}, table: tags}}]")
	g, producer, now := posts.NewGenerator(1), p.Producer(), time.Now().Truncate(time.Minute).Add(-24*time.Hour)
	send := func() {
		rig.Must(t, producer.ProduceSync(t.Context(), g.Records(p.Topic(), 8000, now, 30*time.Minute)...).FirstErr())
		now = now.Add(30 * time.Minute)
	}
	// The last posts are a few seconds old, so the watermark lies in the minute that starts eleven minutes ago.
	expectExact := func() {
		t.Helper()
		lists, closed := g.Lists(), now.Add(-posts.OutOfOrderness-time.Minute)
		p.Await("exact lists", func() error {
			err := cmp.Or(posts.CheckRedis(t.Context(), redis.Client, "tags", lists, now), posts.CheckRedis(t.Context(), redis.Client, "tags:final", lists, closed))
			for _, sink := range p.Config.Pipeline().Sinks[1:] {
				if err == nil {
					rows, readErr := p.Rows(sink, "results")
					err = cmp.Or(readErr, posts.Check(lists, rows, closed))
				}
			}
			return err
		})
	}

	send()
	p.Start()
	p.AwaitRecords(g.Posts())
	savepoint := p.Savepoint("first")
	send()
	p.Workers[1].Kill()
	p.Assign(p.Workers[0])
	expectExact()

	rig.Must(t, redis.Kill())
	rig.Must(t, redis.Start())
	send()
	expectExact()

	// The open windows need posts that the savepoint lacks, from minutes that the sinks have as FINAL.
	p.Restore(savepoint)
	send()
	late := &kgo.Record{Topic: p.Topic(), Value: fmt.Appendf(nil, `{"timestamp":%q,"received_at":%q,"hashtags":["late"]}`,
		now.Add(-time.Hour).Format(time.RFC3339), now.Add(-time.Second).Format(time.RFC3339))}
	expectExact()
	rig.Must(t, producer.ProduceSync(t.Context(), late).FirstErr())
	want := control.Counters{Records: int64(g.Posts()) + 1, Counted: int64(g.Posts()), TooLate: 1}
	if got := p.AwaitRecords(g.Posts() + 1).Totals.Counters; got != want {
		t.Errorf("the counters are %+v, want %+v", got, want)
	}
	p.Await("the late post", func() error {
		keys, err := rig.Query[string](p, "SELECT keys->>0 FROM tags_too_late")
		streamed := redis.Client.XLen(t.Context(), "tags:too-late").Val()
		return cmp.Or(err, rig.Expect(slices.Equal(keys, []string{"late"}) && streamed == 1, "PostgreSQL has %q, and Redis %d rows", keys, streamed))
	})
}

// BenchmarkTrendingIntoRedis sends live posts at a steady rate to one worker with the default settings, and reports
// the most that it was behind in the second and in the last quarter of the time.
func BenchmarkTrendingIntoRedis(b *testing.B) {
	const step = 50 * time.Millisecond
	p, redis := prepareTrending(b, rig.Options{Workers: 1, Shards: 24}, "emitInterval: 10s, checkpoints: {interval: 10s}, sinks: ["+redisSink+"]")
	p.Start()
	p.AwaitReady()
	g, producer, began := posts.NewGenerator(1), p.Producer(kgo.MaxBufferedRecords(*postRate)), time.Now()
	var lags [4]int64
	var last time.Time
	for due := time.Duration(0); due < *postDuration; due += step {
		last = began.Add(due)
		time.Sleep(time.Until(last))
		for _, record := range g.Records(p.Topic(), *postRate/int(time.Second/step), last, 0) {
			producer.Produce(b.Context(), record, func(_ *kgo.Record, err error) {
				if err != nil {
					b.Error(err)
				}
			})
		}
		if due%time.Second == 0 {
			status, err := p.Status()
			rig.Must(b, err)
			// Shards report their counts once an emit interval, so this lag swings by that much.
			quarter := 4 * due / *postDuration
			lags[quarter] = max(lags[quarter], int64(g.Posts())-status.Totals.Counters.Records)
		}
	}
	rig.Must(b, producer.Flush(b.Context()))
	b.ReportMetric(float64(g.Posts())/time.Since(began).Seconds(), "posts/s")
	b.ReportMetric(p.Workers[0].CPU().Seconds()/time.Since(began).Seconds(), "cores")
	b.ReportMetric(float64(lags[1])/float64(*postRate), "s-behind-early")
	b.ReportMetric(float64(lags[3])/float64(*postRate), "s-behind-late")

	p.AwaitRecords(g.Posts())
	lists := g.Lists()
	p.Await("the exact list", func() error {
		end, err := redis.Client.HGet(b.Context(), "tags:window", "window_end_ms").Int64()
		return cmp.Or(err, rig.Expect(end > last.Add(-time.Second).UnixMilli(), "the list is old"),
			posts.CheckRedis(b.Context(), redis.Client, "tags", lists, time.UnixMilli(end)))
	})
	b.ReportMetric(float64(p.Workers[0].PeakMemory()>>20), "MiB-peak")
}
