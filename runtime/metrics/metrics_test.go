package metrics

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/census"
	"tidemark.dev/tidemark/runtime/control"
)

type fixed struct {
	status control.Status
	config *control.Config
}

func (f *fixed) Status() control.Status  { return f.status }
func (f *fixed) Config() *control.Config { return f.config }

var now = time.Unix(1_790_000_000, 0)

func newCollector(status control.Status) (*Collector, *fixed) {
	worker := &fixed{status, &control.Config{Name: "p", Revenue: &v1alpha1.RevenuePipelineSpec{PipelineSpec: v1alpha1.PipelineSpec{Shards: 2}}}}
	return &Collector{Worker: worker, Census: new(census.Census), Now: func() time.Time { return now }}, worker
}

// shows checks a scrape, without its prefix and the labels that all series have. What follows a ! must be absent.
func shows(t *testing.T, c *Collector, lines ...string) {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(c)
	families, err := registry.Gather()
	var scraped strings.Builder
	for _, family := range families {
		if err == nil {
			_, err = expfmt.MetricFamilyToText(&scraped, family)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	text := strings.NewReplacer("\ntidemark_", "\n", `kind="RevenuePipeline",`, "", `,pipeline="p"`, "").Replace(scraped.String())
	text = strings.NewReplacer(`pipeline="p",`, "", `{pipeline="p"}`, "").Replace(text)
	for _, line := range lines {
		if absent, ok := strings.CutPrefix(line, "!"); ok && strings.Contains(text, absent) || !ok && !strings.Contains(text, "\n"+line+"\n") {
			t.Fatalf("want %s in\n%s", line, text)
		}
	}
}

func TestAWorkersStatus(t *testing.T) {
	c, worker := newCollector(control.Status{
		Ready: true,
		Tasks: []control.TaskStatus{
			{Task: 0, Phase: control.Prefetched},
			{Task: 1, Phase: control.Running, HeldBy: "t/1", Lag: 3, StateBytes: 54, StateEntries: 2, Checkpointed: now.Add(-4 * time.Second), Saved: control.Saved{Checkpoints: 2, Took: time.Second, Bytes: 99}},
			{Task: 2, Phase: control.Running, Watermark: now.Add(-time.Minute), Checkpointed: now},
		},
		Partitions: []control.PartitionStatus{
			{Topic: "t", Partition: 0, Idle: true, Idled: 5},
			{Topic: "t", Partition: 1, Lag: 7, Watermark: now.Add(-time.Hour), Waiting: "a transaction is open"},
		},
		Problems: []control.Problem{{Component: control.Sinks, Reason: "AccessDenied", Message: "a"}, {Component: control.Sinks, Reason: "AccessDenied", Message: "b"}},
	})
	c.Census.ArrivalDelay.Add(1500, 2)
	c.Census.ArrivalDelay.Add(1<<40, 1)
	shows(t, c, "worker_ready 1", `worker_problems{component="Sinks",reason="AccessDenied"} 2`,
		`source_lag_records{partition="1",topic="t"} 7`, `partition_watermark_lag_seconds{partition="1",topic="t"} 3600`,
		`partition_holds_watermark{partition="0",topic="t"} 0`, `partition_holds_watermark{partition="1",topic="t"} 1`,
		`partition_idle{partition="0",topic="t"} 1`, `partition_idle_transitions_total{partition="0",topic="t"} 5`,
		`partition_waiting{partition="1",reason="a transaction is open",topic="t"} 1`,
		`task_watermark_lag_seconds{task="merger"} 60`, `exchange_lag_frames{task="shard-1"} 3`, `state_bytes{task="shard-1"} 54`, `state_entries{task="shard-1"} 2`,
		`checkpoint_age_seconds{task="shard-1"} 4`, `checkpoint_duration_seconds_sum{task="shard-1"} 1`, `checkpoint_size_bytes_sum{task="shard-1"} 99`,
		`arrival_delay_seconds_bucket{le="1"} 0`, `arrival_delay_seconds_bucket{le="2.5"} 2`, `arrival_delay_seconds_bucket{le="+Inf"} 3`,
		"!shard-0", `!watermark_lag_seconds{partition="0"`, `!watermark_lag_seconds{task="shard-1"`, "!records_total")
	worker.config = nil
	shows(t, c, "!worker_ready")
}

func TestAReplayIsNoCounterReset(t *testing.T) {
	totals := &control.Totals{Counters: control.Counters{Counted: 100}, Verdicts: control.Verdicts{Late: control.Sum{Count: 4, Amount: "-12.50"}}}
	c, worker := newCollector(control.Status{Generation: 1, Totals: totals})
	shows(t, c, `records_total{generation="1",verdict="counted"} 100`, `events_total{generation="1",verdict="late"} 4`, `amount{generation="1",verdict="late"} -12.5`)
	totals.Counters.Counted = 90
	shows(t, c, `records_total{generation="1",verdict="counted"} 100`)
	worker.status.Generation = 2
	shows(t, c, `records_total{generation="2",verdict="counted"} 90`, `!generation="1"`)
}

func TestDecisionsAreNeverHeldBack(t *testing.T) {
	c, worker := newCollector(control.Status{Totals: &control.Totals{CatchingUp: true}})
	shows(t, c, "catching_up 1")
	worker.config = &control.Config{Name: "p", Fraud: new(v1alpha1.FraudPipelineSpec)}
	shows(t, c, `catching_up{kind="FraudPipeline"} 0`)
}

func TestEveryMetricIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, desc := range all {
		if name := regexp.MustCompile(`tidemark_\w+`).FindString(desc.String()); !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("docs/monitoring.md lacks %s", name)
		}
	}
}
