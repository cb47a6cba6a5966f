package main

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"tidemark.dev/tidemark/bench/results"
)

type scaleRun struct {
	Records    int `json:"records"`
	Workers    int `json:"workers"`
	Partitions int `json:"partitions"`
	drained
}

func scaleScenario(t testing.TB, b *bench) {
	k, records := b.newBroker(t, tidemark), b.size(10_000_000)
	few, many := k.backlog(t, records, 4), k.backlog(t, records, 64)
	var runs []scaleRun
	for _, c := range []struct {
		workers int
		from    *source
	}{{1, few}, {1, many}, {8, many}} {
		within(t, fmt.Sprintf("scale: %d workers, %d partitions", c.workers, c.from.partitions), func(t testing.TB) {
			j := b.newJob(t, k, c.from, setup{engine: tidemark, workers: c.workers})
			runs = append(runs, scaleRun{records, c.workers, c.from.partitions, j.drain()})
			b.keepProfiles(j)
		})
	}

	perEvent := func(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1e6/float64(records)) }
	table := results.Table{{
		"Workers", "Source partitions", "Wall s", "Workers' CPU, µs an event", "Broker's", "In all", "Against the first row", "Sum of peak MiB", "MiB added to Kafka",
	}}
	for _, r := range runs {
		table = append(table, []string{
			strconv.Itoa(r.Workers), strconv.Itoa(r.Partitions), seconds(r.Wall), perEvent(r.CPU), perEvent(r.BrokerCPU), perEvent(r.CPU + r.BrokerCPU),
			times(r.CPU+r.BrokerCPU, runs[0].CPU+runs[0].BrokerCPU), results.MiB(r.Peak), results.MiB(r.written()),
		})
	}
	report(t, "scale", fmt.Sprintf("Scale-out: %d records, start-up included, every output exact", records), runs, table)
}
