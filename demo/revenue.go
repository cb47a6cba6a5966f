package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/demo/cluster"
	"tidemark.dev/tidemark/demo/screen"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/revenue"
)

const (
	sourceTopic    = "purchases"
	resultsTopic   = "hourly-revenue"
	tooLateTopic   = resultsTopic + ".too-late"
	conflictsTopic = resultsTopic + ".conflicts"
	invalidTopic   = resultsTopic + ".invalid"

	// The idle timeout is real time, and long enough that no stall of the machine lets the watermark run ahead.
	spec = `
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata: {name: shop}
spec:
  replicas: 2
  shards: 5
  kafka: {brokers: [%q]}
  source: {topics: [` + sourceTopic + `]}
  window: {size: 1h, allowedLateness: %s}
  watermark: {idleTimeout: 8760h}
  emitInterval: 100ms
  sinks: [{kafka: {topic: ` + resultsTopic + `}}]
  checkpoints: {url: %q, interval: 1s}
`

	// These lie in one hour, because the clock waits for the pipeline at each full hour.
	stopAt, moveAt = 6*time.Hour + 10*time.Minute, 6*time.Hour + 55*time.Minute
)

// show tells the story of a shop's day.
type show struct {
	stage
	got books
	// onTime holds each hour's cents as first published after its end.
	onTime map[time.Time]int64
}

// Revenue runs the demo for about the given length, or longer on a machine that cannot keep up.
// It fails if the pipeline and the recount differ.
func Revenue(ctx context.Context, out io.Writer, length time.Duration) (err error) {
	c, err := cluster.Start(sourceTopic, partitions)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	pipeline, err := manifest.Load(fmt.Appendf(nil, spec, c.Broker(), lateness, c.CheckpointURL()))
	if err != nil {
		return err
	}
	c.Run(control.Config{Name: pipeline.Name, Revenue: &pipeline.Spec})

	// The day is yesterday, because a reader believes no arrival time that is ahead of its own clock.
	s := newShow(screen.New(out), time.Now().UTC().Truncate(24*time.Hour).Add(-16*time.Hour))
	s.cluster = c
	want := recount(s.unsent)
	if err := s.play(ctx, length, want); err != nil {
		return cmp.Or(s.screen.Close(), err)
	}
	return s.screen.Close(s.verdict()...)
}

func newShow(on *screen.Screen, opening time.Time) *show {
	s := &show{got: books{hours: map[time.Time]result{}}, onTime: map[time.Time]int64{}}
	s.stage = stage{story: s, screen: on, opening: opening, clock: opening, unsent: purchases(opening)}
	return s
}

func (s *show) play(ctx context.Context, length time.Duration, want books) error {
	return s.perform(ctx, script{
		title: title, what: "Purchases", how: "some twice, some hours late, some broken",
		topics: []string{resultsTopic, tooLateTopic, conflictsTopic, invalidTopic},
		speed:  float64(span) / float64(length), stopAt: stopAt, moveAt: moveAt,
		differences: func() []string { return s.got.differences(want) },
	})
}

// limit makes the clock wait for a pipeline that is behind, so on any machine each hour is ON_TIME before its
// later corrections are sent.
func (s *show) limit() time.Duration {
	open := s.opening
	for _, ended := s.onTime[open]; ended; _, ended = s.onTime[open] {
		open = open.Add(time.Hour)
	}
	return min(open.Add(lead-time.Millisecond).Sub(s.opening), span)
}

func (s *show) receive(records []*kgo.Record) error {
	s.got.counters = s.counters
	for _, record := range records {
		switch record.Topic {
		case tooLateTopic:
			s.got.tooLate++
		case conflictsTopic:
			s.got.conflicts++
		case invalidTopic:
			s.got.invalid++
		case resultsTopic:
			if err := s.revise(record.Value); err != nil {
				return fmt.Errorf("the result %s: %w", record.Value, err)
			}
		}
	}
	return nil
}

// revise takes in a result, and logs it if it gives its hour another label.
func (s *show) revise(value []byte) error {
	var row struct {
		Start   time.Time `json:"window_start"`
		Revenue string    `json:"revenue"`
		Events  int64     `json:"event_count"`
		State   string    `json:"result_state"`
	}
	if err := json.Unmarshal(value, &row); err != nil {
		return err
	}
	amount, exact := cents(row.Revenue)
	start, next := row.Start.UTC(), result{amount, row.Events, row.State}
	before, label := s.got.hours[start], s.label(start)
	if !exact {
		return errors.New("is not a whole number of cents")
	} else if before.state == revenue.Final && next != before {
		return fmt.Errorf("changes an hour that had %s", before)
	}
	s.got.hours[start] = next
	if _, ended := s.onTime[start]; !ended && row.State != revenue.Early {
		s.onTime[start] = amount
	}
	if s.label(start) != label {
		s.screen.Log(fmt.Sprintf("%s  hour %s  %-9s %12s", s.clock.Format(clockFormat), start.Format(clockFormat), s.label(start), dollars(amount)))
	}
	return nil
}
