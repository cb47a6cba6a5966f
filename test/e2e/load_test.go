//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/workload"
)

const (
	partitions = 4
	tableSink  = "sinks: [{postgres: {connection: {name: database, key: url}}}]"
)

// load sends purchases to a topic: a first part at once, then at a steady rate, and the rest when asked to finish.
type load struct {
	sent    atomic.Int64
	hurried atomic.Bool
	done    chan error
	truth   workload.Truth
}

func startLoad(t *testing.T, topic string, options workload.Options, first, perSecond int64) *load {
	t.Helper()
	must(t, kafka.CreateTopic(t.Context(), topic, partitions, nil))
	producer := kafka.Client(t, kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	l := &load{done: make(chan error, 1)}
	options.Partitions = partitions
	go func() {
		ctx, fail := context.WithCancelCause(t.Context())
		defer fail(nil)
		delivered := func(_ *kgo.Record, err error) {
			if err != nil {
				fail(err)
			}
		}
		var err error
		l.truth, err = workload.Generate(options, func(record workload.Record) error {
			if sent := l.sent.Add(1); sent > first && sent%(perSecond/20) == 0 && !l.hurried.Load() {
				time.Sleep(time.Second / 20)
			}
			producer.Produce(ctx, &kgo.Record{Partition: int32(record.Partition), Value: record.Line}, delivered)
			return context.Cause(ctx)
		})
		l.done <- cmp.Or(err, producer.Flush(ctx), context.Cause(ctx))
	}()
	return l
}

// finish sends the rest and returns the truth.
func (l *load) finish(t *testing.T) workload.Truth {
	t.Helper()
	if len(l.done) > 0 {
		t.Errorf("the load ended early, after %d records", l.sent.Load())
	}
	l.hurried.Store(true)
	must(t, <-l.done)
	return l.truth
}

// awaitExact waits until the pipeline has read everything, and its counters and tables match the truth to the cent.
func (p *pipeline) awaitExact(truth workload.Truth, database string) {
	p.t.Helper()
	p.awaitRecords(int64(truth.Records), stepLimit)
	// The checker assumes the default lateness. A longer one closes windows that much later.
	extra := p.get().Spec.Window.AllowedLateness.Duration - workload.AllowedLateness
	eventually(p.t, time.Minute, func() error {
		totals, err := p.totals()
		if err != nil {
			return err
		}
		got := totals.Counters
		want := control.Counters{
			Records: int64(truth.Records), Counted: int64(truth.Unique) - got.TooLate, TooLate: got.TooLate,
			Duplicates: int64(truth.Duplicates), Conflicts: int64(truth.Conflicts), Invalid: int64(truth.Invalid),
		}
		if got != want {
			return fmt.Errorf("the counters are %+v, want %+v", got, want)
		}
		output, err := readTables(p.t.Context(), database)
		if err != nil {
			return err
		}
		report, err := truth.CheckAt(output, totals.Watermark.Add(-extra))
		if err == nil && report.Final == 0 {
			err = fmt.Errorf("no window is FINAL at the watermark %s", totals.Watermark)
		}
		if err == nil {
			p.t.Logf("%d records, %s", truth.Records, report)
		}
		return err
	})
}

func readTables(ctx context.Context, database string) (output workload.Output, err error) {
	conn, err := pgx.Connect(ctx, database)
	if err != nil {
		return output, err
	}
	defer func() { _ = conn.Close(ctx) }()
	for name, table := range map[string]string{
		"results": "revenue", "too-late": "revenue_too_late", "conflicts": "revenue_conflicts", "invalid": "revenue_invalid",
	} {
		var row []byte
		rows, _ := conn.Query(ctx, "SELECT to_json(t) FROM "+table+" t")
		if _, err := pgx.ForEachRow(rows, []any{&row}, func() error { return output.Add(name, row) }); err != nil {
			return output, err
		}
	}
	return output, nil
}
