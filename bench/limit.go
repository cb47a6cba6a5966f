package main

import (
	"fmt"
	"strconv"
	"testing"

	"tidemark.dev/tidemark/bench/results"
)

type limitRun struct {
	Records int   `json:"records"`
	Limit   int64 `json:"limit_bytes"`
	Kills   int64 `json:"oom_kills"`
	drained
}

func limitScenario(t testing.TB, b *bench) {
	k := b.newBroker(t, tidemark)
	from := k.backlog(t, b.size(20_000_000), b.partitions)
	var runs []limitRun
	for _, bytes := range []int64{defaultLimit, 256 << 20} {
		within(t, fmt.Sprintf("limit: %s MiB", results.MiB(bytes)), func(t testing.TB) {
			limit := newCgroup(t, bytes)
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("the kernel has killed %d processes for want of memory", limit.kills(t))
				}
			})
			j := b.newJob(t, k, from, setup{engine: tidemark, limit: limit})
			d := j.drain()
			runs = append(runs, limitRun{from.truth.Records, bytes, limit.kills(t), d})
			b.keepProfiles(j)
		})
	}
	table := results.Table{{"Limit MiB", "Peak resident MiB", "OOM kills", "Wall s", "Worker CPU s"}}
	for _, r := range runs {
		table = append(table, []string{results.MiB(r.Limit), results.MiB(r.Peak), strconv.FormatInt(r.Kills, 10), seconds(r.Wall), seconds(r.CPU)})
	}
	report(t, "limit", fmt.Sprintf("Memory limit: a backlog of %d records, every output exact", from.truth.Records), runs, table)
}
