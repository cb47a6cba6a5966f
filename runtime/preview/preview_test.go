package preview

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/registry"
	"tidemark.dev/tidemark/runtime/revenue"
	"tidemark.dev/tidemark/runtime/sample"
	"tidemark.dev/tidemark/runtime/source"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newJob(t *testing.T, spec string) (sample.Job, *revenue.Rules) {
	pipeline := must(manifest.LoadForFiles(fmt.Appendf(nil, "{apiVersion: tidemark.dev/v1alpha1, kind: RevenuePipeline, metadata: {name: p}, spec: {%s}}", spec)))
	rules := must(revenue.New(&pipeline.Spec))
	return sample.Job{
		Config: &control.Config{Name: "p", Revenue: &pipeline.Spec}, Workload: rules, Format: registry.Format(t.Context(), pipeline.Spec.Input, ""),
		Now: time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC),
	}, rules
}

// A case is a line of spec and then the records. Rewrite the reports with -rewrite.
func TestReports(t *testing.T) {
	datadriven.RunTest(t, "testdata/reports", func(t *testing.T, d *datadriven.TestData) string {
		t.Chdir(t.TempDir())
		spec, records, _ := strings.Cut(d.Input, "\n")
		if err := os.WriteFile("in", []byte(records), 0o600); err != nil {
			t.Fatal(err)
		}
		job, rules := newJob(t, spec)
		job.Sample, job.Files = must(sample.Files([]string{"in"}, rules.Events().Files())), true
		defer job.Sample.Close()
		report, err := Run(t.Context(), job, 2)
		if err != nil {
			return err.Error()
		}
		return report.Text(d.HasArg("paths"))
	})
}

type topic []source.Record

func (topic) Partitions() int { return 1 }
func (topic) Close()          {}

func (records topic) Fill(_ context.Context, _ int, visit func(int, *decode.Record) error) (more bool, err error) {
	for _, record := range records {
		err = errors.Join(err, visit(0, &decode.Record{Record: record, Topic: "t"}))
	}
	return false, err
}

func TestAvroKeysAndHeadersHavePathsToo(t *testing.T) {
	schemas := srfake.New()
	defer schemas.Close()
	schemas.SeedSchema("t", 1, 1, sr.Schema{Schema: `{"type":"record","name":"P","fields":[
		{"name":"order","type":{"type":"record","name":"O","fields":[{"name":"total","type":"int"}]}}]}`})
	job, _ := newJob(t, fmt.Sprintf("input: {registry: {url: %q}}", schemas.URL()))
	job.Sample = topic{
		{Offset: 7, Value: []byte{0, 0, 0, 0, 1, 2 * 21}, Key: []byte(`{"id":"a"}`), Headers: []source.Header{{Key: "app.version", Value: []byte("v2")}}},
		{Offset: 8, Key: []byte("deleted")},
	}
	text := strings.Join(strings.Fields(must(Run(t.Context(), job, 1)).Text(false)), " ")
	for _, want := range []string{`t/0@7 {"order":{"total":21}}`, "order.total 100% number 21", "$key.id 100% a", `$headers["app.version"] 100% v2`, "it is a tombstone t/0@8"} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in %s", want, text)
		}
	}
}
