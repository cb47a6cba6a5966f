//go:build e2e

package e2e

import (
	"cmp"
	"testing"
	"time"

	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload/posts"
)

func TestTrendingIsExactThroughAKillAndARescale(t *testing.T) {
	t.Parallel()
	p, redis, g := newPipeline(t, "trending", ""), servers.NewRedis(t, servers.RedisOptions{Host: *host}), posts.NewGenerator(1)
	p.setSecret("redis", "url: %q", redis.URL())
	p.killAndRescale(t, sample{resource: "trendingpipeline/hashtags", topic: "posts", partitions: posts.Partitions, records: g.Records, check: func(end time.Time) error {
		lists := g.Lists()
		if err := posts.CheckRedis(t.Context(), redis.Client, "trending", lists, end); err != nil {
			return err
		}
		rows, err := rig.Kcat(t.Context(), kafka.Addrs(), "trending-hashtags")
		return cmp.Or(err, posts.Check(lists, rows, end.Add(-posts.OutOfOrderness-time.Minute)))
	}})
}
