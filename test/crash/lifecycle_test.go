//go:build servers

package crash

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload"
)

// twoDays makes windows FINAL from about half-way on.
var twoDays = workload.Options{Span: 48 * time.Hour}

// awaitFinal waits until PostgreSQL holds all that has been sent, some of it FINAL.
func awaitFinal(p *rig.Pipeline, feed *rig.Feed) {
	awaitPublished(p, feed, postgresSink)
	p.Await("a FINAL window", func() error {
		final, err := rig.Query[int32](p, "SELECT 1 FROM revenue WHERE result_state = 'FINAL'")
		return cmp.Or(err, rig.Expect(len(final) > 0, "there is none"))
	})
}

func TestLatenessIsEditedUnderLoad(t *testing.T) {
	t.Parallel()
	p, feed := prepare(t, shared, rig.Options{}, twoDays)
	warmUp(t, p, feed)
	feed.Send(9000)
	awaitFinal(p, feed)
	before := p.AwaitReady().Generation

	stop := feed.Trickle()
	p.Edit(func(s *spec) { s.Window.AllowedLateness.Duration = 36 * time.Hour })
	if after := p.AwaitReady().Generation; after <= before {
		t.Errorf("the generation went from %d to %d", before, after)
	}
	stop()
	feed.Send(feed.Left())
	feed.Drain()
	// Too late under the old rule, but its window had not closed at the edit.
	feed.SendPurchase(feed.Now().Add(-27*time.Hour), 4200)
	feed.Finish()
}

// Windows go FINAL between the savepoint and the restore, and must not be published again.
func TestSavepointAndRestore(t *testing.T) {
	t.Parallel()
	p, feed := prepare(t, shared, rig.Options{}, twoDays)
	warmUp(t, p, feed)
	stop := feed.Trickle()
	savepoint := p.Savepoint("under-load")
	feed.Send(10_000)
	stop()
	awaitFinal(p, feed)

	stop = feed.Trickle()
	p.Restore(savepoint)
	stop()
	feed.Finish()
}

// recount adds up, by the hour, the first copy of each valid event that arrived from a time on.
func recount(t *testing.T, feed *rig.Feed, from time.Time) map[time.Time]int64 {
	t.Helper()
	hours, seen := map[time.Time]int64{}, map[string]bool{}
	for _, r := range feed.Records() {
		var e workload.Event
		if r.Arrival.Before(from) || json.Unmarshal(r.Line, &e) != nil || e.Time.After(r.Arrival.Add(time.Hour)) || seen[e.ID] {
			continue
		}
		var whole, cents int64
		_, err := fmt.Sscanf(e.Amount.String(), "%d.%d", &whole, &cents)
		rig.Must(t, err)
		seen[e.ID] = true
		hours[e.Time.Truncate(workload.Window)] += 100*whole + cents
	}
	return hours
}

// awaitHourlySums waits until a plain SUM over PostgreSQL, with what was too late, gives the cents of every hour.
func awaitHourlySums(p *rig.Pipeline, feed *rig.Feed, want map[time.Time]int64) {
	p.Await("the sums by the hour", func() error {
		sums, err := rig.Query[[]int64](p, `
			SELECT ARRAY[extract(epoch FROM hour), sum(amount) * 100]::bigint[] FROM (
				SELECT window_start AS hour, revenue AS amount FROM revenue
				UNION ALL SELECT date_trunc('hour', event_time, 'UTC'), amount FROM revenue_too_late
			) money GROUP BY hour`)
		got := map[time.Time]int64{}
		for _, sum := range sums {
			if hour := time.Unix(sum[0], 0).UTC(); !hour.After(feed.Now()) {
				got[hour] = sum[1]
			}
		}
		for _, hour := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
			err = cmp.Or(err, rig.Expect(got[hour] == want[hour], "%v has %d cents, want %d", hour, got[hour], want[hour]))
		}
		return err
	})
}

func TestStartAtAndEmitFrom(t *testing.T) {
	t.Parallel()
	p, feed := prepare(t, shared, rig.Options{Edit: postgresOnly}, workload.Options{})
	first := feed.Records()[0].Arrival
	emitFrom, startAt := first.Add(8*time.Hour), first.Add(10*time.Hour+30*time.Minute)
	p.Edit(func(s *spec) {
		s.Source.StartAt, s.EmitFrom = &v1alpha1.StartAt{Time: &metav1.Time{Time: startAt}}, &metav1.Time{Time: emitFrom}
	})
	feed.Skip(slices.IndexFunc(feed.Records(), func(r workload.Record) bool { return !r.Arrival.Before(startAt) }))
	feed.Send(feed.Left())
	p.Start()
	feed.Close()

	want := recount(t, feed, startAt)
	maps.DeleteFunc(want, func(hour time.Time, _ int64) bool { return hour.Before(emitFrom) })
	awaitHourlySums(p, feed, want)
	partial, err := rig.Query[time.Time](p, "SELECT window_start FROM revenue GROUP BY 1 HAVING bool_or(partial) ORDER BY 1")
	if rig.Must(t, err); !slices.EqualFunc(partial, []time.Time{emitFrom, emitFrom.Add(time.Hour), emitFrom.Add(2 * time.Hour)}, time.Time.Equal) {
		t.Errorf("the partial windows are %v, want those from %v that start before %v", partial, emitFrom, startAt)
	}
	if totals := p.AwaitReady().Totals; totals.Counters.Filtered == 0 || totals.Counters.Records != int64(feed.Taken()) {
		t.Errorf("want %d records, those before emitFrom filtered, got %+v", feed.Taken(), totals.Counters)
	}
}

func TestResetWithOtherDimensionsDoublesNoSum(t *testing.T) {
	t.Parallel()
	p, feed := prepare(t, shared, rig.Options{Edit: postgresOnly}, twoDays)
	warmUp(t, p, feed)
	feed.Send(10_000)
	awaitFinal(p, feed)

	stop := feed.Trickle()
	p.Edit(func(s *spec) {
		s.Fields.Dimensions = map[string]string{"platform": "platform"}
		s.State.Reset++
	})
	p.AwaitReady()
	stop()
	feed.Close()
	awaitHourlySums(p, feed, recount(t, feed, time.Time{}))
	// An hour that was FINAL keeps its countries, and every other is by platform.
	kinds, err := rig.Query[string](p, `
		SELECT DISTINCT string_agg(DISTINCT name, ' and ') FROM revenue, jsonb_object_keys(dimensions) name
		WHERE event_count > 0 GROUP BY window_start ORDER BY 1`)
	if rig.Must(t, err); !slices.Equal(kinds, []string{"country", "platform"}) {
		t.Errorf("the hours are by %q", kinds)
	}
}
