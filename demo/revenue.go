// Package demo tells the story of a shop's day: it sends messy purchases through a real pipeline on a fast
// clock, stops a worker midway, and checks what comes out against a recount.
package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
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

	step = 50 * time.Millisecond
	// patience is the number of steps without progress after which the demo gives up. It counts steps, not time,
	// so a machine that is overloaded or suspended does not use it up.
	patience = int(time.Minute / step)
)

// show is one run of the demo.
type show struct {
	cluster *cluster.Cluster
	screen  *screen.Screen
	opening time.Time
	// unsent are the records still to arrive, and clock is the shop's time.
	unsent []*kgo.Record
	clock  time.Time

	status cluster.Status
	got    books
	// onTime holds each hour's cents as first published after its end.
	onTime map[time.Time]int64
	// news is the latest thing that happened to the workers.
	news string
	// stalled counts the steps since anything moved.
	stalled int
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
	return &show{
		screen: on, opening: opening, clock: opening, unsent: purchases(opening),
		got: books{hours: map[time.Time]result{}}, onTime: map[time.Time]int64{},
	}
}

func (s *show) play(ctx context.Context, length time.Duration, want books) error {
	s.screen.Log(title)
	s.tell("Starting an embedded Kafka broker and two workers.")
	if err := s.until(ctx, 0, func() bool { return s.status.Ready }); err != nil {
		return err
	}
	s.cluster.Follow(resultsTopic, tooLateTopic, conflictsTopic, invalidTopic)

	speed := float64(span) / float64(length)
	past := func(elapsed time.Duration) func() bool {
		return func() bool { return s.clock.Sub(s.opening) >= elapsed }
	}
	s.tell("Purchases arrive: some twice, some hours late, some broken.")
	if err := s.until(ctx, speed, past(stopAt)); err != nil {
		return err
	}
	stopped := s.cluster.StopLeader()
	s.tell("Stopped " + stopped + ". Purchases keep arriving.")
	if err := s.until(ctx, speed, past(moveAt)); err != nil {
		return err
	}
	heir := s.cluster.MoveTasks()
	s.tell("Stopped " + stopped + ". Moving its tasks to " + heir + ".")
	if err := s.until(ctx, speed, func() bool { return s.status.Ready }); err != nil {
		return err
	}
	s.tell("Stopped " + stopped + ". " + heir + " has resumed its tasks from their checkpoints.")
	err := s.until(ctx, speed, func() bool { return len(s.unsent) == 0 && len(s.got.differences(want)) == 0 })
	if errors.Is(err, errStuck) && len(s.unsent) == 0 {
		return fmt.Errorf("the pipeline differs from the recount:\n  %s\n%w", strings.Join(s.got.differences(want), "\n  "), err)
	}
	return err
}

func (s *show) tell(news string) {
	s.news = news
	s.screen.Log(s.clock.Format(clockFormat) + "  " + news)
}

var errStuck = errors.New("the pipeline has stopped making progress")

// until runs the shop's clock at a multiple of real time, and keeps the screen up to date, until done.
func (s *show) until(ctx context.Context, speed float64, done func() bool) error {
	ticks := time.NewTicker(step)
	defer ticks.Stop()
	for last := time.Now(); ; {
		now := time.Now()
		s.stalled++
		if err := s.advance(ctx, time.Duration(min(float64(now.Sub(last))*speed, float64(span)))); err != nil {
			return err
		}
		last = now
		if err := s.observe(); err != nil {
			return err
		}
		if err := s.screen.Draw(s.picture()); err != nil || done() {
			return err
		}
		if err := s.trouble(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks.C:
		}
	}
}

// advance moves the clock and sends what has arrived by then. The clock waits for a pipeline that is behind,
// so on any machine each hour is ON_TIME before its later corrections are sent.
func (s *show) advance(ctx context.Context, by time.Duration) error {
	open := s.opening
	for _, ended := s.onTime[open]; ended; _, ended = s.onTime[open] {
		open = open.Add(time.Hour)
	}
	by = min(by, open.Add(lead-time.Millisecond).Sub(s.clock), s.opening.Add(span).Sub(s.clock))
	if by > 0 {
		s.clock, s.stalled = s.clock.Add(by), 0
	}
	due := 0
	for due < len(s.unsent) && !s.unsent[due].Timestamp.After(s.clock) {
		due++
	}
	records := s.unsent[:due]
	s.unsent = s.unsent[due:]
	return s.cluster.Send(ctx, records)
}

// observe reads the workers' status and the sink's topics.
func (s *show) observe() error {
	if s.status = s.cluster.Status(); s.status.Totals != nil && s.status.Totals.Counters.Records > s.got.counters.Records {
		s.got.counters, s.stalled = s.status.Totals.Counters, 0
	}
	records, err := s.cluster.Received()
	if err != nil {
		return fmt.Errorf("read the results: %w", err)
	}
	for _, record := range records {
		s.stalled = 0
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

// trouble returns why the demo cannot go on, if so.
func (s *show) trouble() error {
	var problems []error
	stuck := s.stalled > patience
	for _, problem := range s.status.Problems {
		stuck = stuck || problem.Stalled
		problems = append(problems, errors.New(problem.Message))
	}
	if !stuck {
		return nil
	}
	return errors.Join(errStuck, errors.Join(problems...))
}
