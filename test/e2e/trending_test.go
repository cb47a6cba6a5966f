//go:build e2e

package e2e

import (
	"cmp"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload/posts"
)

func TestTrendingIsExactThroughAKillAndARescale(t *testing.T) {
	t.Parallel()
	p, redis := newPipeline(t, "trending", ""), servers.NewRedis(t, servers.RedisOptions{Host: *host})
	p.setSecret("redis", "url: %q", redis.URL())
	var err error
	p.manifest, err = os.ReadFile("../../config/samples/trending.yaml")
	must(t, err)
	must(t, kafka.CreateTopic(t.Context(), "posts", posts.Partitions, nil))
	g, producer := posts.NewGenerator(1), kafka.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	now := time.Now().Truncate(time.Minute).Add(-24 * time.Hour)
	send := func() {
		must(t, producer.ProduceSync(t.Context(), g.Records("posts", 20_000, now, 40*time.Minute)...).FirstErr())
		now = now.Add(40 * time.Minute)
	}
	awaitReady := func() {
		p.kubectl("", "wait", "trendingpipeline/hashtags", "--for=condition=Ready", "--timeout="+stepLimit.String())
	}

	send()
	p.edit(`shards: 4, fields: {arrivalTime: received_at}, watermark: {idleTimeout: 1h}, emitInterval: 1s, checkpoints: {interval: 1s},
		storage: {emptyDir: true}`).apply()
	awaitReady()
	p.awaitRecords(int64(g.Posts()), stepLimit)

	send()
	p.kubectl("", "delete", "pod", p.pods()[0].Name, "--grace-period=0", "--force")
	p.kubectl("", "scale", "trendingpipeline/hashtags", "--replicas=2")
	send()
	eventually(t, stepLimit, func() error {
		pods := p.pods()
		err := rig.Expect(len(pods) == 2, "there are %d pods", len(pods))
		for _, pod := range pods {
			status, statusErr := workerStatus(t.Context(), p.namespace, pod.Name)
			err = cmp.Or(err, statusErr, rig.Expect(status.Ready && len(status.Tasks) >= 2, "%s has %+v", pod.Name, status))
		}
		return err
	})

	send()
	lists, closed := g.Lists(), now.Add(-posts.OutOfOrderness-time.Minute)
	eventually(t, stepLimit, func() error {
		if err := posts.CheckRedis(t.Context(), redis.Client, "trending", lists, now); err != nil {
			return err
		}
		rows, err := rig.Kcat(t.Context(), kafka.Addrs(), "trending-hashtags")
		return cmp.Or(err, posts.Check(lists, rows, closed))
	})
	awaitReady()
}
