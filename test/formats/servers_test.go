//go:build servers

package formats

import (
	"cmp"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload"
)

// A worker reads a topic in all formats at once, with IDs in a header, through a registry's outage and its
// refusal, and past a record with an unknown schema.
func TestAWorkerLosesNothingToARegistry(t *testing.T) {
	r := must(rig.Start(servers.KafkaOptions{}))
	t.Cleanup(func() { rig.Must(t, r.Close()) })
	registry := NewRegistry(t)
	answer := func(status int) {
		registry.ClearInterceptors()
		registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			w.WriteHeader(status)
			return true
		})
	}
	p := r.NewPipeline(t, rig.Options{Edit: func(s *v1alpha1.RevenuePipelineSpec) {
		s.Input.Registry = &v1alpha1.SchemaRegistry{URL: registry.URL(), UnknownSchema: v1alpha1.UnknownSchemaWait}
		s.Input.Derived = map[string]v1alpha1.Expression{"id": "has(headers.id) ? headers.id : event.event_id"}
		s.Fields.EventID = "$derived.id"
	}})
	rig.Must(t, r.Kafka.CreateTopic(t.Context(), p.Topic(), rig.Partitions, nil))
	feed := p.NewFeed(workload.Options{Records: 5000})
	records := feed.Take(feed.Left())
	for i, record := range records {
		if event, whole := ReadPurchase(record.Value); !whole {
			record.Value = []byte{0, 0, 0, 0, 99}
		} else {
			record.Headers, event.ID = []kgo.RecordHeader{{Key: "id", Value: []byte(event.ID)}}, "not this one"
			record.Value = recordFormats[i%len(recordFormats)].Encode(event)
		}
	}
	p.Produce(p.Producer(), records...)

	answer(http.StatusServiceUnavailable)
	p.Start()
	p.AwaitProblem("SourceUnavailable", registry.URL(), "503")
	answer(http.StatusUnauthorized)
	p.AwaitProblem("AccessDenied", "input.registry")
	p.Throughout(time.Second, "no record to be judged", func() error {
		status, err := p.Status()
		return cmp.Or(err, rig.Expect(status.Totals.Counters == control.Counters{}, "the counters are %+v", status.Totals.Counters))
	})
	registry.ClearInterceptors()
	p.AwaitProblem("InvalidSpec", "schema 99", "unknownSchema")
	p.Edit(func(s *v1alpha1.RevenuePipelineSpec) { s.Input.Registry.UnknownSchema = v1alpha1.UnknownSchemaInvalid })
	feed.Finish()
}
