// Package metrics shows a worker's status and census to Prometheus. docs/monitoring.md lists the metrics.
package metrics

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tidemark.dev/tidemark/runtime/census"
	"tidemark.dev/tidemark/runtime/control"
)

// Worker is what a Collector reads.
type Worker interface {
	Status() control.Status
	// Config is nil until the worker has one.
	Config() *control.Config
}

// Collector is a prometheus.Collector. It reads everything at the time of a scrape, so a task that moves
// away leaves no series behind.
type Collector struct {
	Worker Worker
	Census *census.Census
	Now    func() time.Time

	mu sync.Mutex
	// highest holds the counts that have been shown in this generation. A merger that restarts goes back to its
	// checkpoint for a moment, which Prometheus would take for a counter that had started again from zero.
	generation int64
	highest    map[count]int64
}

type count struct {
	desc  *prometheus.Desc
	label string
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range all {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	config := c.Worker.Config()
	if config == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.Worker.Status()
	s := scrape{out: out, now: c.Now(), pipeline: []string{config.ResourceKind(), config.Name}}
	s.worker(status)
	s.partitions(status)
	s.tasks(status, int(config.Pipeline().Shards))
	s.census(c.Census)
	if status.Totals != nil {
		c.totals(s, status)
		s.flag(catchingUp, status.Totals.CatchingUp && config.Fraud == nil)
	}
}

type scrape struct {
	out      chan<- prometheus.Metric
	now      time.Time
	pipeline []string
}

func (s scrape) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, slices.Concat(s.pipeline, labels)...)
}

func (s scrape) counter(desc *prometheus.Desc, value int64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), slices.Concat(s.pipeline, labels)...)
}

func (s scrape) flag(desc *prometheus.Desc, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(desc, value, labels...)
}

func (s scrape) summary(desc *prometheus.Desc, count int64, sum float64, labels ...string) {
	s.out <- prometheus.MustNewConstSummary(desc, uint64(count), sum, nil, slices.Concat(s.pipeline, labels)...)
}

func (s scrape) histogram(desc *prometheus.Desc, d census.Distribution, labels ...string) {
	buckets, total := map[float64]uint64{}, uint64(0)
	for i, n := range d.Counts {
		if total += uint64(n); i < len(census.Bounds) {
			buckets[seconds(census.Bounds[i])] = total
		}
	}
	s.out <- prometheus.MustNewConstHistogram(desc, total, seconds(d.Millis), buckets, slices.Concat(s.pipeline, labels)...)
}

// watermark shows nothing before there is one, where zero would read as a lag of decades.
func (s scrape) watermark(at, lag *prometheus.Desc, watermark time.Time, labels ...string) {
	if !watermark.IsZero() {
		s.gauge(at, seconds(watermark.UnixMilli()), labels...)
		s.gauge(lag, max(0, s.now.Sub(watermark).Seconds()), labels...)
	}
}

func seconds(millis int64) float64 { return float64(millis) / 1000 }

func (s scrape) worker(status control.Status) {
	s.flag(workerReady, status.Ready)
	s.gauge(exchangeBytes, float64(status.ExchangeBytes))
	counts := map[[2]string]float64{}
	for _, problem := range status.Problems {
		counts[[2]string{string(problem.Component), problem.Reason}]++
	}
	for labels, n := range counts {
		s.gauge(workerProblems, n, labels[:]...)
	}
}

func (s scrape) partitions(status control.Status) {
	for _, p := range status.Partitions {
		labels, name := []string{p.Topic, strconv.Itoa(p.Partition)}, fmt.Sprintf("%s/%d", p.Topic, p.Partition)
		s.gauge(sourceLag, float64(p.Lag), labels...)
		s.watermark(partitionWatermark, partitionWatermarkLag, p.Watermark, labels...)
		s.flag(partitionIdle, p.Idle, labels...)
		s.counter(partitionIdled, p.Idled, labels...)
		s.flag(partitionHolds, slices.ContainsFunc(status.Tasks, func(t control.TaskStatus) bool { return t.HeldBy == name }), labels...)
		if p.Waiting != "" {
			s.gauge(partitionWaiting, 1, append(labels, p.Waiting)...)
		}
	}
}

func (s scrape) tasks(status control.Status, shards int) {
	for _, t := range status.Tasks {
		if t.Phase != control.Running {
			continue
		}
		name := control.TaskName(t.Task, shards)
		s.watermark(taskWatermark, taskWatermarkLag, t.Watermark, name)
		s.gauge(exchangeLag, float64(t.Lag), name)
		s.gauge(stateBytes, float64(t.StateBytes), name)
		s.gauge(stateEntries, float64(t.StateEntries), name)
		s.gauge(checkpointAge, max(0, s.now.Sub(t.Checkpointed).Seconds()), name)
		s.summary(checkpointDuration, t.Saved.Checkpoints, t.Saved.Took.Seconds(), name)
		s.summary(checkpointSize, t.Saved.Checkpoints, float64(t.Saved.Bytes), name)
	}
}

func (s scrape) census(c *census.Census) {
	s.histogram(arrivalDelay, c.ArrivalDelay.Read())
	s.histogram(duplicateAge, c.DuplicateAge.Read())
	path, delays := c.ArrivalDelayBy()
	for value, d := range delays {
		s.histogram(arrivalDelayBy, d, path, value)
	}
	for reason, n := range c.Invalid() {
		s.counter(invalidRecords, n, reason)
	}
}

func (c *Collector) totals(s scrape, status control.Status) {
	if c.highest == nil || c.generation != status.Generation {
		c.generation, c.highest = status.Generation, map[count]int64{}
	}
	generation := strconv.FormatInt(status.Generation, 10)
	rising := func(desc *prometheus.Desc, n int64, verdict ...string) {
		key := count{desc, fmt.Sprint(verdict)}
		c.highest[key] = max(c.highest[key], n)
		s.counter(desc, c.highest[key], append([]string{generation}, verdict...)...)
	}
	counters, v := status.Totals.Counters, status.Totals.Verdicts
	for verdict, n := range map[string]int64{
		"counted": counters.Counted, "duplicate": counters.Duplicates, "conflict": counters.Conflicts,
		"too_late": counters.TooLate, "invalid": counters.Invalid, "filtered": counters.Filtered,
	} {
		rising(records, n, verdict)
	}
	for verdict, sum := range map[string]control.Sum{
		"early": v.Early, "on_time": v.OnTime, "late": v.Late, "too_late": v.TooLate, "duplicate": v.Duplicate, "conflict": v.Conflict,
	} {
		// A kind without money has no amounts.
		if value, err := strconv.ParseFloat(sum.Amount, 64); err == nil {
			rising(events, sum.Count, verdict)
			s.gauge(amount, value, generation, verdict)
		}
	}
	rising(overflowEvents, status.Totals.Overflow.Events)
	rising(declined, status.Totals.Declined)
	s.counter(rejectedRevisions, status.Totals.RejectedRevisions)
}
