package preview

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/revenue"
	"tidemark.dev/tidemark/runtime/sample"
)

func try(t *testing.T, spec, records string) (*Report, error) {
	pipeline, err := manifest.LoadForFiles(fmt.Appendf(nil, "{apiVersion: tidemark.dev/v1alpha1, kind: RevenuePipeline, metadata: {name: p}, spec: {%s}}", spec))
	if err != nil {
		return nil, err
	}
	rules, err := revenue.New(&pipeline.Spec)
	if err = errors.Join(err, os.WriteFile("in", []byte(records), 0o600)); err != nil {
		return nil, err
	}
	s, err := sample.Files([]string{"in"}, rules.Events().Files())
	if err != nil {
		return nil, err
	}
	defer s.Close()
	job := sample.Job{
		Config: &control.Config{Name: "p", Revenue: &pipeline.Spec}, Workload: rules, Format: decode.JSONFormat,
		Sample: s, Files: true, Now: time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC),
	}
	return Run(t.Context(), job, 2)
}

// A case is a line of spec and then the records. Rewrite the reports with -rewrite.
func TestReports(t *testing.T) {
	datadriven.RunTest(t, "testdata/reports", func(t *testing.T, d *datadriven.TestData) string {
		t.Chdir(t.TempDir())
		spec, records, _ := strings.Cut(d.Input, "\n")
		report, err := try(t, spec, records)
		if err != nil {
			return err.Error()
		}
		return report.Text(d.HasArg("paths"))
	})
}
