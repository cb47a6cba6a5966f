//go:build servers

package crash

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload/swipes"
)

func TestEachSwipeGetsOneDecisionThroughKillsAndARestore(t *testing.T) {
	t.Parallel()
	const topic = "card-decisions"
	p, g := shared.NewPipeline(t, rig.Options{}), swipes.NewGenerator(swipes.Messy(2000))
	p.Become("FraudPipeline", "fields: {arrivalTime: received_at}, sinks: [{kafka: {topic: "+topic+"}}, {postgres: {connection: {name: postgres, key: url}, table: decisions}}]")
	rig.Must(t, shared.Kafka.CreateTopic(t.Context(), p.Topic(), int32(g.Partitions()), nil))
	producer, now := p.Producer(), time.Now().Add(-6*time.Hour)
	// A few minutes apart, the swipes to decline depend on places from before each kill and the restore.
	send := func() {
		rig.Must(t, producer.ProduceSync(t.Context(), g.ForKafka(p.Topic(), 4000, now, 10*time.Minute)...).FirstErr())
		now = now.Add(10 * time.Minute)
	}
	expectExact := func() {
		t.Helper()
		p.AwaitRecords(g.Records)
		p.Await("one right decision for each swipe", func() error {
			inKafka, kafkaErr := g.Check(func(output string) ([][]byte, error) {
				return swipes.WithoutHeaders(rig.KcatOutput(t.Context(), shared.Kafka.Addrs(), topic, output, swipes.KcatFormat))
			})
			inTables, err := g.Check(func(output string) ([][]byte, error) { return p.Rows(p.Config.Pipeline().Sinks[1], output) })
			return cmp.Or(kafkaErr, err, rig.Expect(inKafka == inTables && inKafka.Declined > 0 && inKafka.TooLate > 0, "Kafka is %v, and PostgreSQL %v", inKafka, inTables))
		})
	}

	send()
	p.Start()
	p.AwaitRecords(g.Records)
	savepoint := p.Savepoint("first")
	for _, worker := range p.Workers {
		send()
		worker.Kill()
		send()
		worker.Start()
		p.AwaitReady()
	}
	expectExact()

	// The replay covers four batches whose decisions the sinks have.
	p.Restore(savepoint)
	send()
	expectExact()

	// Compaction would keep only one of the decisions on a transaction ID that two cards share.
	configs, err := kadm.NewClient(producer).DescribeTopicConfigs(t.Context(), topic)
	rig.Must(t, err)
	settings := map[string]string{}
	for _, config := range configs[0].Configs {
		settings[config.Key] = config.MaybeValue()
	}
	if policy, retention := settings["cleanup.policy"], settings["retention.ms"]; policy != "delete" || retention != "604800000" {
		t.Errorf("the topic has the policy %q and a retention of %q ms", policy, retention)
	}
}

func TestARestoreDecidesTheSwipesThatStillLackADecision(t *testing.T) {
	t.Parallel()
	p, g := shared.NewPipeline(t, rig.Options{Workers: 1}), swipes.NewGenerator(swipes.Options{Cards: 100})
	p.Become("FraudPipeline", "fields: {arrivalTime: received_at}, sinks: [{postgres: {connection: {name: postgres, key: url}, table: decisions}}]")
	rig.Must(t, shared.Kafka.CreateTopic(t.Context(), p.Topic(), int32(g.Partitions()), nil))
	producer, now := p.Producer(), time.Now().Add(-time.Hour)
	expectDecisions := func(want int64) {
		t.Helper()
		p.Await("the decisions", func() error {
			got, err := rig.Query[int64](p, "SELECT count(*) FROM decisions")
			return cmp.Or(err, rig.Expect(slices.Equal(got, []int64{want}), "there are %v, not %d", got, want))
		})
	}
	p.Start()
	generation := p.AwaitReady().Generation
	empty := p.Savepoint("empty")

	// A mistyped path makes every swipe invalid, and is rolled back.
	p.Config.Fraud.Fields.Latitude = "latitude"
	p.Publish()
	p.AwaitStatus("the edit", func(s control.Status) bool { return s.Generation > generation && s.Ready })
	rig.Must(t, producer.ProduceSync(t.Context(), g.ForKafka(p.Topic(), 500, now, time.Minute)...).FirstErr())
	p.AwaitRecords(500)
	p.AwaitCheckpoints()
	p.Config.Fraud.Fields.Latitude = "lat"
	p.Restore(empty)
	expectDecisions(500)

	// The database goes back to before those decisions.
	p.Await("the merger's checkpoint", func() error {
		_, state := p.Checkpoint(p.Merger())
		return rig.Expect(state.Emitted > 0, "it has no rows")
	})
	p.Kill()
	_, err := rig.Query[int64](p, `WITH lost AS (DELETE FROM decisions) UPDATE tidemark_marks SET input_offset = 0 RETURNING input_offset`)
	rig.Must(t, err)
	p.Start()
	p.AwaitProblem(string(fault.SinkIncompatible), "restore a savepoint")
	p.Restore(empty)
	expectDecisions(500)
}
