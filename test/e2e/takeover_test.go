//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTakingOverAndStartingAgain(t *testing.T) {
	t.Parallel()
	must(t, kafka.CreateTopic(t.Context(), "takeover", 1, nil))
	producer := kafka.Client(t, kgo.DefaultProduceTopic("takeover"))
	for _, e := range []struct {
		id, at, arrival, country string
		amount                   int
	}{
		{"skipped", "08:10", "08:10", "US", 1},
		{"theirs", "08:50", "08:50", "US", 10},
		{"theirs", "08:50", "09:05", "US", 10},
		{"a", "09:10", "09:10", "US", 100},
		{"b", "09:20", "09:20", "JP", 1000},
		{"c", "10:20", "10:20", "JP", 10000},
	} {
		line := fmt.Sprintf(`{"event_id":%q,"event_time":"2026-09-24T%s:00Z","received_at":"2026-09-24T%s:00Z","country":%q,"amount":%d}`,
			e.id, e.at, e.arrival, e.country, e.amount)
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(line)).FirstErr())
	}
	database := postgres.NewDatabase(t)
	conn, err := pgx.Connect(t.Context(), database)
	must(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	awaitHours := func(want string) {
		t.Helper()
		eventually(t, time.Minute, func() error {
			var got string
			err := conn.QueryRow(t.Context(), `SELECT coalesce(string_agg(hour, ', ' ORDER BY hour), '') FROM (
				SELECT to_char(window_start AT TIME ZONE 'UTC', 'HH24h ') || sum(revenue)::bigint || CASE WHEN bool_or(partial) THEN ' partial' ELSE '' END AS hour
				FROM revenue GROUP BY window_start) hours`).Scan(&got)
			if err == nil && got != want {
				err = fmt.Errorf("the table sums to %q, want %q", got, want)
			}
			return err
		})
	}

	p := newPipeline(t, "takeover", database).edit(small + ", " + tableSink)
	p.edit("source: {topics: [takeover], startAt: {offsets: [{topic: takeover, partition: 0, offset: 1}]}}, emitFrom: '2026-09-24T09:00:00Z'")
	p.apply().await("Running")
	awaitHours("09h 1100, 10h 10000")

	// New state without dimensions, which also owns the hour that the source covers in part.
	p.edit("fields: {dimensions: null}, emitFrom: null, state: {reset: 1}").apply().await("Running")
	awaitHours("08h 10 partial, 09h 1100, 10h 10000")
}
