package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/bench/results"
	"tidemark.dev/tidemark/test/measure"
)

// startupRecords is the size of the run that measures start-up.
const startupRecords = 10

// drained is what it cost to work off a backlog. Wall ends with the last row. The rest ends when all is durable.
type drained struct {
	measure.Usage
	// JIT is the part of CPU that a JVM spent compiling.
	JIT       time.Duration `json:"jit_cpu_ns"`
	BrokerCPU time.Duration `json:"broker_cpu_ns"`
	// Written holds the bytes added to each topic, with SINK for the name of the job's sink.
	Written map[string]int64 `json:"written_bytes"`
}

func (d drained) written() (total int64) {
	for _, bytes := range d.Written {
		total += bytes
	}
	return total
}

// drain measures a job on a backlog, and fails unless its output is exact.
func (j *job) drain() (d drained) {
	syscall.Sync()
	before, brokerBefore, began := j.broker.written(j.t), j.broker.cpu(j.t), time.Now()
	j.start()
	d.Wall = j.awaitExact(kgo.ReadUncommitted()).Sub(began)
	j.awaitDurable()
	d.CPU, d.BrokerCPU = j.cpu(), j.broker.cpu(j.t)-brokerBefore
	d.JIT = compiling(j.pids()...)
	_, d.Peak = j.memory()
	d.Written = map[string]int64{}
	for topic, bytes := range j.broker.written(j.t) {
		if bytes > before[topic] {
			d.Written[strings.Replace(topic, j.sink, "SINK", 1)] = bytes - before[topic]
		}
	}
	return d
}

type kafkaFigures struct {
	Records     int        `json:"records"`
	SourceBytes int64      `json:"source_bytes"`
	StoredBytes int64      `json:"source_stored_bytes"`
	Runs        []kafkaRun `json:"runs"`
}

type kafkaRun struct {
	Engine  string  `json:"engine"`
	Whole   drained `json:"whole"`
	Startup drained `json:"startup"`
}

// net returns the times of a run less those of its start-up. The broker's stays whole: on a near-empty topic it goes
// to an engine's heartbeats, which a real run pays for too.
func (r kafkaRun) net() (wall, engine, broker time.Duration) {
	return r.Whole.Wall - r.Startup.Wall, r.Whole.CPU - r.Startup.CPU, r.Whole.BrokerCPU
}

func kafkaScenario(t testing.TB, b *bench) {
	k := b.newBroker(t, b.engines...)
	full, empty := k.backlog(t, b.size(10_000_000), b.partitions), k.backlog(t, startupRecords, b.partitions)
	f := kafkaFigures{Records: full.truth.Records, SourceBytes: full.bytes, StoredBytes: k.written(t)[full.topic]}
	for _, engine := range b.engines {
		within(t, "kafka: the start-up of "+titles[engine], func(t testing.TB) {
			f.Runs = append(f.Runs, kafkaRun{Engine: engine, Startup: b.newJob(t, k, empty, setup{engine: engine}).drain()})
		})
	}
	for i, engine := range b.engines {
		within(t, "kafka: "+titles[engine], func(t testing.TB) {
			j := b.newJob(t, k, full, setup{engine: engine})
			f.Runs[i].Whole = j.drain()
			b.keepProfiles(j)
		})
	}
	title := fmt.Sprintf("Kafka to Kafka: %d records, %s MiB (%s MiB compressed), every output exact", f.Records, results.MiB(f.SourceBytes), results.MiB(f.StoredBytes))
	report(t, "kafka", title, f, f.wholeTable(), f.netTable(), f.topicTable())
}

func (f kafkaFigures) wholeTable() results.Table {
	table := results.Table{{"Whole run", "Wall s", "Engine CPU s", "Of it, JIT", "Broker CPU s", "Peak MiB", "MiB added to Kafka", "Of the source's bytes"}}
	for _, r := range f.Runs {
		w := r.Whole
		table = append(table, []string{
			titles[r.Engine], seconds(w.Wall), seconds(w.CPU), seconds(w.JIT), seconds(w.BrokerCPU), results.MiB(w.Peak), results.MiB(w.written()), f.share(w.written()),
		})
	}
	return table
}

func (f kafkaFigures) share(bytes int64) string {
	return fmt.Sprintf("%.1f%%", 100*float64(bytes)/float64(f.SourceBytes))
}

func (f kafkaFigures) netTable() results.Table {
	var ownWall, ownCPU, ownBroker time.Duration
	if i := slices.IndexFunc(f.Runs, func(r kafkaRun) bool { return r.Engine == tidemark }); i >= 0 {
		ownWall, ownCPU, ownBroker = f.Runs[i].net()
	}
	table := results.Table{{
		"Less start-up", "Wall s", "Engine CPU s", "1000 events/s", "Per engine CPU s", "With the broker",
		"Tidemark's lead: wall", "Engine CPU", "With the broker", "With the broker, without JIT",
	}}
	for _, r := range f.Runs {
		wall, cpu, broker := r.net()
		table = append(table, []string{
			titles[r.Engine], seconds(wall), seconds(cpu), thousands(f.Records, wall), thousands(f.Records, cpu), thousands(f.Records, cpu+broker),
			times(wall, ownWall), times(cpu, ownCPU), times(cpu+broker, ownCPU+ownBroker),
			times(cpu+broker-(r.Whole.JIT-r.Startup.JIT), ownCPU+ownBroker),
		})
	}
	return table
}

// topicTable leaves out the topics that took less than a thousandth of the source's bytes.
func (f kafkaFigures) topicTable() results.Table {
	table := results.Table{{"Topic", "MiB added", "Of the source's bytes"}}
	for _, r := range f.Runs {
		for _, topic := range slices.Sorted(maps.Keys(r.Whole.Written)) {
			if bytes := r.Whole.Written[topic]; bytes*1000 >= f.SourceBytes {
				table = append(table, []string{fmt.Sprintf("%s, `%s`", titles[r.Engine], topic), results.MiB(bytes), f.share(bytes)})
			}
		}
	}
	return table
}
