//go:build e2e

package e2e

import (
	"cmp"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/test/rig"
)

// sample is a manifest of config/samples, which has the name of the pipeline's namespace.
type sample struct {
	resource, topic string
	partitions      int
	// records returns the next part of the input, which arrives over a span.
	records func(topic string, count int, from time.Time, span time.Duration) []*kgo.Record
	// check says what is amiss in the sinks, given when the input ends.
	check func(end time.Time) error
}

// killAndRescale runs a sample on one pod, kills that pod and adds another while records arrive, and waits for
// its check to pass.
func (p *pipeline) killAndRescale(t *testing.T, s sample) {
	const count, span = 20_000, 40 * time.Minute
	var err error
	p.manifest, err = os.ReadFile("../../config/samples/" + p.namespace + ".yaml")
	must(t, err)
	must(t, kafka.CreateTopic(t.Context(), s.topic, int32(s.partitions), nil))
	producer, now := kafka.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner())), time.Now().Truncate(time.Minute).Add(-24*time.Hour)
	send := func() {
		must(t, producer.ProduceSync(t.Context(), s.records(s.topic, count, now, span)...).FirstErr())
		now = now.Add(span)
	}
	awaitReady := func() { p.kubectl("", "wait", s.resource, "--for=condition=Ready", "--timeout="+stepLimit.String()) }

	send()
	p.edit(`replicas: 1, shards: 4, fields: {arrivalTime: received_at}, watermark: {idleTimeout: 1h}, emitInterval: 1s, checkpoints: {interval: 1s},
		storage: {emptyDir: true}`).apply()
	awaitReady()
	p.awaitRecords(count, stepLimit)

	send()
	before := p.pods()
	must(t, rig.Expect(len(before) == 1, "there are %d pods at first", len(before)))
	p.kubectl("", "delete", "pod", before[0].Name, "--grace-period=0", "--force")
	p.kubectl("", "scale", s.resource, "--replicas=2")
	send()
	eventually(t, stepLimit, func() error {
		pods := p.pods()
		err := rig.Expect(len(pods) == 2, "there are %d pods", len(pods))
		for _, pod := range pods {
			status, statusErr := workerStatus(t.Context(), p.namespace, pod.Name)
			err = cmp.Or(err, statusErr, rig.Expect(pod.UID != before[0].UID && status.Ready && len(status.Tasks) >= 2, "%s is the killed pod, or has %+v", pod.Name, status))
		}
		return err
	})

	send()
	eventually(t, stepLimit, func() error { return s.check(now) })
	awaitReady()
}
