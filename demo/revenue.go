package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/demo/screen"
	"tidemark.dev/tidemark/runtime/revenue"
)

const (
	resultsTopic   = "hourly-revenue"
	tooLateTopic   = resultsTopic + ".too-late"
	conflictsTopic = resultsTopic + ".conflicts"
	invalidTopic   = resultsTopic + ".invalid"

	// These lie in one hour, because the clock waits for the pipeline at each full hour.
	stopAt, moveAt = 6*time.Hour + 10*time.Minute, 6*time.Hour + 55*time.Minute
)

// show tells the story of a shop's day.
type show struct {
	stage
	got, want books
	// onTime holds each hour's cents as first published after its end.
	onTime map[time.Time]int64
}

// Revenue runs the demo of a RevenuePipeline.
func Revenue(ctx context.Context, out io.Writer, length time.Duration) error {
	return newShow(screen.New(out), yesterday(8)).run(ctx, length, script{
		title: title, what: "Purchases", how: "some twice, some hours late, some broken",
		kind: "RevenuePipeline", fields: fmt.Sprintf("window: {size: 1h, allowedLateness: %s}", lateness),
		source: "purchases", topics: []string{resultsTopic, tooLateTopic, conflictsTopic, invalidTopic},
		span: span, stopAt: stopAt, moveAt: moveAt,
	})
}

func newShow(on *screen.Screen, opening time.Time) *show {
	s := &show{got: books{hours: map[time.Time]result{}}, onTime: map[time.Time]int64{}}
	s.stage = newStage(s, on, opening)
	s.unsent = purchases(opening)
	s.want = recount(s.unsent)
	return s
}

func (s *show) differences() []string { return s.got.differences(s.want) }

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
