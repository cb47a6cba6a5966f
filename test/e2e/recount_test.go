//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/test/workload"
)

// recount applies a RevenueRecount of September 2026, and waits for a reason.
func (p *pipeline) recount(recount, approve, reason string) *v1alpha1.RecountSummary {
	p.t.Helper()
	p.kubectl(fmt.Sprintf(`{apiVersion: tidemark.dev/v1alpha1, kind: RevenueRecount, metadata: {name: %s},
		spec: {pipeline: {name: %s}, from: "2026-09-01T00:00:00Z", to: "2026-10-01T00:00:00Z", %s}}`, recount, name, approve), "apply", "-f", "-")
	object := new(v1alpha1.RevenueRecount)
	eventually(p.t, stepLimit, func() error {
		must(p.t, kube.Get(p.t.Context(), client.ObjectKey{Namespace: p.namespace, Name: recount}, object))
		if object.Status.CompletedAt == nil || object.Status.ObservedGeneration != object.Generation {
			return fmt.Errorf("the recount has not completed: %+v", object.Status.Conditions)
		}
		return nil
	})
	if c := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionAwaitingApproval); c.Reason != reason {
		p.t.Fatalf("want %s, got %+v", reason, object.Status.Conditions)
	}
	return object.Status.Summary
}

func TestARecountClosesTheBooks(t *testing.T) {
	const topic = "recounted"
	database := postgres.NewDatabase(t)
	p := newPipeline(t, topic, database)
	must(t, kafka.CreateTopic(t.Context(), topic, partitions, nil))
	// The zone must be known in the image, but no scheduled recount may start during the test.
	distant := time.Now().In(time.FixedZone("JST", 9*60*60)).Add(12 * time.Hour).Format("15:04")
	p.edit(`source: {topics: [%s]}, replicas: 1, shards: 2, emitInterval: 1s, watermark: {idleTimeout: 1h}, archive: {interval: 1s},
		recount: {memoryMiB: 32, schedule: {at: %q, timeZone: Asia/Tokyo}}, `+tableSink, topic, distant).apply()

	producer, sent := kafka.Client(t, kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner())), int64(0)
	send := func(records ...*kgo.Record) {
		must(t, producer.ProduceSync(t.Context(), records...).FirstErr())
		sent += int64(len(records))
		p.awaitRecords(sent, stepLimit)
	}
	purchase := func(partition int32, id, at, arrival, amount string) *kgo.Record {
		return &kgo.Record{Partition: partition, Value: fmt.Appendf(nil,
			`{"event_id":%q,"event_time":"2026-%s:00Z","received_at":"2026-%s:00Z","amount":%s,"country":"ZZ"}`, id, at, arrival, amount)}
	}
	var generated, retries, closers []*kgo.Record
	truth, err := workload.Generate(workload.Options{Records: 60_000, Seed: 3, Span: 60 * time.Hour, Partitions: partitions}, func(r workload.Record) error {
		if generated = append(generated, &kgo.Record{Partition: int32(r.Partition), Value: r.Line}); len(retries) < 100 {
			retries = append(retries, &kgo.Record{Partition: int32(r.Partition+1) % partitions, Value: r.Line})
		}
		return nil
	})
	must(t, err)
	send(generated[:10_000]...)
	p.kubectl("{apiVersion: tidemark.dev/v1alpha1, kind: Savepoint, metadata: {name: early}, spec: {pipeline: {name: purchases}}}", "apply", "-f", "-")
	p.kubectl("", "wait", "savepoint/early", "--for=condition=Ready", "--timeout=2m")
	send(append(generated[10_000:], purchase(0, "disputed", "09-26T11:00", "09-26T11:59", "10"))...)
	truth.Cents["2026-09-26T11:00:00Z ZZ"] = 1000
	// The rival claims to have arrived first, so only the stream's verdict tells which copy counts.
	for partition := range int32(partitions) {
		closers = append(closers, purchase(partition, fmt.Sprint("closer", partition), "10-05T00:00", "10-05T00:00", "1"))
	}
	send(purchase(1, "disputed", "09-26T11:00", "09-26T11:01", "999"))
	send(closers...)
	send(append(retries, purchase(2, "overdue", "09-25T08:00", "10-05T00:01", "25"))...)
	truth.Cents["2026-09-25T08:00:00Z ZZ"] = 2500

	conn, err := pgx.Connect(t.Context(), database)
	must(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	table := func() (cents map[string]int64, text string) {
		var start time.Time
		var country, row string
		var amount int64
		cents = map[string]int64{}
		rows, _ := conn.Query(t.Context(), `SELECT window_start, dimensions->>'country', (revenue * 100)::bigint, r::text FROM revenue r
			WHERE window_start < '2026-10-01' AND result_state = 'FINAL' ORDER BY 1, 2`)
		_, err := pgx.ForEachRow(rows, []any{&start, &country, &amount, &row}, func() error {
			cents[workload.Key(start, country)], text = amount, text+row
			return nil
		})
		must(t, err)
		return cents, text
	}
	eventually(t, time.Minute, func() error {
		var listed bool
		if err := conn.QueryRow(t.Context(), "SELECT true FROM revenue_too_late WHERE event_id = 'overdue'").Scan(&listed); err != nil {
			return fmt.Errorf("the overdue event is not in the sink: %w", err)
		}
		return nil
	})
	_, stream := table()

	waiting := p.recount("september", "", "AwaitingApproval")
	if _, now := table(); now != stream || len(waiting.Causes) != 1 || waiting.Causes[0].Cause != "too_late" || waiting.DisputedIDs != int64(truth.Conflicts)+1 {
		t.Fatalf("before approval the table has changed (%t), or the summary is wrong: %+v", now != stream, waiting)
	}
	p.recount("september", "approve: "+waiting.Digest, "Corrected")
	cents, corrected := table()
	if !maps.Equal(cents, truth.Cents) {
		t.Fatalf("after approval the table has\n%v\nwant\n%v", cents, truth.Cents)
	}
	t.Logf("%+v\n%s", waiting, p.kubectl("", "get", "revenuerecounts"))

	explained := p.kubectl(p.kubectl("", "get", resource, "-o", "yaml"), "exec", "-i", name+"-revenue-0", "--", "/tidemark", "explain", "disputed", "-f", "/dev/stdin")
	if words := strings.Join(strings.Fields(explained), " "); !strings.Contains(words, "999.00 conflict conflict") || !strings.Contains(words, "10.00 counted counted") {
		t.Errorf("explain printed\n%s", explained)
	}

	// The savepoint is from before any window was FINAL, so the stream sums them all again.
	before := p.await("Running").Status.StateGeneration
	p.kubectl("", "delete", "pod", name+"-revenue-0", "--wait=false")
	if after := p.edit("restore: {savepoint: early}").apply().await("Running").Status.StateGeneration; after != before+2 {
		t.Errorf("the restore went from generation %d to %d, and the recount should have had the one between", before, after)
	}
	send(purchase(0, "next", "10-05T00:02", "10-05T00:02", "1"))
	p.recount("again", "", "Corrected")
	if _, now := table(); now != corrected {
		t.Error("a restart, a restore or a second recount has changed the table")
	}
}
