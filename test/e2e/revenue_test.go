//go:build e2e

package e2e

import (
	"regexp"
	"testing"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/test/workload"
)

func TestAMillionRecordsAreExactAfterAPodIsDeleted(t *testing.T) {
	database := postgres.NewDatabase(t)
	p := newPipeline(t, "million", database)
	load := startLoad(t, "million", workload.Options{Records: 1_000_000, Seed: 1}, 400_000, 2000)
	p.edit("source: {topics: [million]}, " + tableSink).apply().await("Running")

	p.awaitRecords(400_000, stepLimit)
	p.kubectl("", "delete", "pod", p.pods()[0].Name, "--wait=false")
	p.awaitExact(load.finish(t), database)
	p.await("Running")

	p.awaitCondition(v1alpha1.ConditionWatermarkCurrent, "WatermarkLagging", "behind", "partition")
	table := p.kubectl("", "get", resource)
	if !regexp.MustCompile(`READY +REASON +REPLICAS +WATERMARK LAG +STATE +AGE\npurchases +True +Running +2 +\d\w+ +\d+[KM]i `).MatchString(table) {
		t.Errorf("kubectl get printed\n%s", table)
	}
}
