//go:build e2e

package e2e

import (
	"cmp"
	"testing"
	"time"

	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload/swipes"
)

func TestFraudDecidesEachSwipeOnceThroughAKillAndARescale(t *testing.T) {
	t.Parallel()
	p, g := newPipeline(t, "fraud", ""), swipes.NewGenerator(swipes.Messy(10_000))
	p.killAndRescale(t, sample{resource: "fraudpipeline/card-swipes", topic: "swipes", partitions: g.Partitions(), records: g.ForKafka, check: func(time.Time) error {
		report, err := g.Check(func(output string) ([][]byte, error) {
			return swipes.WithoutHeaders(rig.KcatOutput(t.Context(), kafka.Addrs(), "swipe-decisions", output, swipes.KcatFormat))
		})
		return cmp.Or(err, rig.Expect(report.Declined > 0 && report.TooLate > 0, "the input tries too little: %v", report))
	}})
}
