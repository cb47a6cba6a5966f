// Package demo sends messy records through a real pipeline on a fast clock, stops a worker midway, and checks
// what comes out against a recount. It has a story for each kind of pipeline.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/demo/cluster"
	"tidemark.dev/tidemark/demo/screen"
	"tidemark.dev/tidemark/runtime/control"
)

const (
	step = 50 * time.Millisecond
	// patience is the number of steps without progress after which the demo gives up. It counts steps, not time,
	// so a machine that is overloaded or suspended does not use it up.
	patience = int(time.Minute / step)

	// The idle timeout is real time, and long enough that no stall of the machine lets the watermark run ahead.
	spec = `{apiVersion: tidemark.dev/v1alpha1, kind: %s, metadata: {name: demo}, spec: {
  replicas: 2, shards: 5, emitInterval: 100ms, watermark: {idleTimeout: 8760h, %s},
  kafka: {brokers: [%q]}, source: {topics: [%s]}, sinks: [{kafka: {topic: %s}}], checkpoints: {url: %q, interval: 1s}, %s}}`
)

// story is what is particular to one demo.
type story interface {
	// limit returns how far the clock may be from the opening, given the results so far.
	limit() time.Duration
	// receive takes in what the sink's topics have gained.
	receive(records []*kgo.Record) error
	picture() []string
	// differences are those between the results so far and a recount of all the records.
	differences() []string
	// verdict returns the closing lines, once there are no differences.
	verdict() []string
}

// script is the course of one demo.
type script struct {
	// what names the records, and how says how they arrive.
	title, what, how string
	// fields and watermark are the story's own parts of a spec of its kind, in YAML's flow style.
	kind, fields, watermark string
	source                  string
	// topics are those of the sink that the story follows, the results first.
	topics []string
	// The records arrive over span. A story's limit must not fall between stopAt and moveAt.
	span, stopAt, moveAt time.Duration
}

// stage is what all demos share.
type stage struct {
	story   story
	cluster *cluster.Cluster
	screen  *screen.Screen
	opening time.Time
	// unsent are the records still to arrive, and clock is the story's time.
	unsent []*kgo.Record
	clock  time.Time

	status   cluster.Status
	counters control.Counters
	// news is the latest thing that happened to the workers.
	news string
	// stalled counts the steps since anything moved.
	stalled int
}

// yesterday returns a full hour of that day, because a reader believes no arrival time that is ahead of its own clock.
func yesterday(hour int) time.Time {
	return time.Now().UTC().Truncate(24 * time.Hour).Add(time.Duration(hour-24) * time.Hour)
}

func newStage(story story, on *screen.Screen, opening time.Time) stage {
	return stage{story: story, screen: on, opening: opening, clock: opening}
}

// run takes about the given length, or longer on a machine that cannot keep up. It fails if the pipeline and the
// recount differ.
func (s *stage) run(ctx context.Context, length time.Duration, script script) (err error) {
	if s.cluster, err = cluster.Start(script.source, partitions); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.cluster.Close()) }()
	pipeline, err := manifest.LoadAny(fmt.Appendf(nil, spec,
		script.kind, script.watermark, s.cluster.Broker(), script.source, script.topics[0], s.cluster.CheckpointURL(), script.fields))
	if err != nil {
		return err
	}
	config := control.ConfigOf(pipeline)
	config.Name = pipeline.GetName()
	s.cluster.Run(config)
	if err := s.perform(ctx, script, float64(script.span)/float64(length)); err != nil {
		return cmp.Or(s.screen.Close(), err)
	}
	return s.screen.Close(s.story.verdict()...)
}

// perform runs the clock at a multiple of real time.
func (s *stage) perform(ctx context.Context, script script, speed float64) error {
	s.screen.Log(script.title)
	s.tell("Starting an embedded Kafka broker and two workers.")
	ready := func() bool { return s.status.Ready }
	if err := s.until(ctx, 0, ready); err != nil {
		return err
	}
	s.cluster.Follow(script.topics...)

	past := func(elapsed time.Duration) func() bool {
		return func() bool { return s.clock.Sub(s.opening) >= elapsed }
	}
	s.tell(script.what + " arrive: " + script.how + ".")
	if err := s.until(ctx, speed, past(script.stopAt)); err != nil {
		return err
	}
	stopped := s.cluster.StopLeader()
	s.tell("Stopped " + stopped + ". " + script.what + " keep arriving.")
	if err := s.until(ctx, speed, past(script.moveAt)); err != nil {
		return err
	}
	heir := s.cluster.MoveTasks()
	s.tell("Stopped " + stopped + ". Moving its tasks to " + heir + ".")
	if err := s.until(ctx, speed, ready); err != nil {
		return err
	}
	s.tell("Stopped " + stopped + ". " + heir + " has resumed its tasks from their checkpoints.")
	err := s.until(ctx, speed, func() bool { return len(s.unsent) == 0 && len(s.story.differences()) == 0 })
	if errors.Is(err, errStuck) && len(s.unsent) == 0 {
		return fmt.Errorf("the pipeline differs from the recount:\n  %s\n%w", strings.Join(s.story.differences(), "\n  "), err)
	}
	return err
}

func (s *stage) tell(news string) {
	s.news = news
	s.screen.Log(s.clock.Format(clockFormat) + "  " + news)
}

var errStuck = errors.New("the pipeline has stopped making progress")

// until runs the clock at a multiple of real time, and keeps the screen up to date, until done.
func (s *stage) until(ctx context.Context, speed float64, done func() bool) error {
	ticks := time.NewTicker(step)
	defer ticks.Stop()
	for last := time.Now(); ; {
		now := time.Now()
		s.stalled++
		room := s.story.limit() - s.clock.Sub(s.opening)
		if err := s.advance(ctx, time.Duration(min(float64(now.Sub(last))*speed, float64(room)))); err != nil {
			return err
		}
		last = now
		if err := s.observe(); err != nil {
			return err
		}
		if err := s.screen.Draw(s.story.picture()); err != nil || done() {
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

// advance moves the clock and sends what has arrived by then.
func (s *stage) advance(ctx context.Context, by time.Duration) error {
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
func (s *stage) observe() error {
	if s.status = s.cluster.Status(); s.status.Totals != nil && s.status.Totals.Counters.Records > s.counters.Records {
		s.counters, s.stalled = s.status.Totals.Counters, 0
	}
	records, err := s.cluster.Received()
	if err != nil {
		return fmt.Errorf("read the results: %w", err)
	}
	if len(records) > 0 {
		s.stalled = 0
	}
	return s.story.receive(records)
}

// heading returns a picture's first lines.
func (s *stage) heading(title, rule string) []string {
	paint, watermark := s.screen.Paint, "--:--"
	if totals := s.status.Totals; totals != nil && !totals.Watermark.IsZero() {
		watermark = totals.Watermark.Format(clockFormat)
	}
	return []string{
		paint(screen.Bold, title),
		fmt.Sprintf("clock %s   watermark %s   %s", paint(screen.Bold, s.clock.Format(clockFormat)), paint(screen.Bold, watermark), paint(screen.Dim, rule)),
		"",
	}
}

func (s *stage) figure(n int64, what string) string {
	return s.screen.Paint(screen.Bold, grouped(n)) + " " + what
}

// footing returns a picture's last lines.
func (s *stage) footing(figures ...string) []string {
	var workers []string
	for _, w := range s.status.Workers {
		state := s.screen.Paint(screen.Green, fmt.Sprintf("runs %d tasks", w.Tasks))
		if w.Stopped {
			state = s.screen.Paint(screen.Red, "stopped")
		}
		workers = append(workers, w.Name+" "+state)
	}
	return []string{"", strings.Join(figures, "  "), strings.Join(workers, "   "), s.screen.Paint(screen.Dim, s.news)}
}

// trouble returns why the demo cannot go on, if so.
func (s *stage) trouble() error {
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
