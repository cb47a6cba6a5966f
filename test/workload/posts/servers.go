package posts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Partitions is how many partitions Records fills.
const Partitions = 4

// Records returns posts that arrive evenly in [from, from+span), dealt out to the partitions of a topic.
func (g *Generator) Records(topic string, count int, from time.Time, span time.Duration) []*kgo.Record {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(i % Partitions), Value: g.Next(from.Add(span / time.Duration(count) * time.Duration(i)))}
	}
	return records
}

// CheckRedis expects a sorted set to hold the list of the window that ends at a time.
func CheckRedis(ctx context.Context, client *redis.Client, key string, lists map[int64][]Entry, end time.Time) error {
	tx := client.TxPipeline()
	window, set := tx.HGet(ctx, key+":window", "window_end"), tx.ZRangeWithScores(ctx, key, 0, -1)
	if _, err := tx.Exec(ctx); err != nil {
		return fmt.Errorf("read %s: %w", key, err)
	}
	var got []Entry
	for _, z := range set.Val() {
		got = append(got, Entry{fmt.Sprint(z.Member), int64(z.Score)})
	}
	if Rank(got); window.Val() != end.UTC().Format(time.RFC3339) || !slices.Equal(got, lists[end.Unix()]) {
		return fmt.Errorf("%s holds %v for %s, not %v for %s", key, got, window.Val(), lists[end.Unix()], end)
	}
	return nil
}
