package recount

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/filerun"
	"tidemark.dev/tidemark/test/workload"
)

var now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// finished is a run on files that a test recounts.
type finished struct {
	*testing.T
	job filerun.Job
	// edit, if set, changes the subject of each recount.
	edit func(*Subject)
}

func runFiles(t *testing.T, spec string, files ...string) *finished {
	t.Helper()
	pipeline, err := manifest.LoadForFiles([]byte("{apiVersion: tidemark.dev/v1alpha1, kind: RevenuePipeline, metadata: {name: shop}, " +
		"spec: {emitInterval: 1h, fields: {arrivalTime: received_at, dimensions: {country: country}}, " + spec + "}}"))
	must(t, err)
	f := &finished{T: t, job: filerun.Job{
		Config: &control.Config{Name: "shop", Revenue: &pipeline.Spec}, Files: files, Dir: t.TempDir(), Now: now, Progress: new(filerun.Progress),
	}}
	_, err = filerun.Run(t.Context(), f.job)
	must(t, err)
	return f
}

// purchases writes a file. Each line is ID, event time and arrival in hours, amount, and perhaps a country.
func purchases(t *testing.T, lines ...string) string {
	var text strings.Builder
	for _, line := range lines {
		var at, arrival float64
		var id, amount string
		country := "US"
		if n, err := fmt.Sscan(line, &id, &at, &arrival, &amount, &country); n < 4 {
			t.Fatal(err)
		}
		hour := func(n float64) int64 {
			return time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC).UnixMilli() + int64(n*3_600_000)
		}
		fmt.Fprintf(&text, `{"event_id":%q,"event_time":%d,"received_at":%d,"amount":%q,"country":%q}`+"\n", id, hour(at), hour(arrival), amount, country)
	}
	path := filepath.Join(t.TempDir(), "in.jsonl")
	must(t, os.WriteFile(path, []byte(text.String()), 0o666))
	return path
}

func (f *finished) with(work func(Subject) error) error {
	subject, closer, err := OfFiles(f.Context(), f.job)
	if err != nil {
		return err
	}
	defer func() { must(f, closer.Close()) }()
	if f.edit != nil {
		f.edit(&subject)
	}
	return work(subject)
}

func (f *finished) try(request Request) (outcome *Outcome, err error) {
	request.Name = "test"
	err = f.with(func(s Subject) error { outcome, err = Run(f.Context(), s, request); return err })
	return outcome, err
}

func (f *finished) recount(request Request) *Outcome {
	f.Helper()
	outcome, err := f.try(request)
	must(f, err)
	return outcome
}

// expect recounts, and compares the differences and how many were published.
func (f *finished) expect(request Request, published int, want ...string) *Outcome {
	f.Helper()
	outcome := f.recount(request)
	var got []string
	for _, row := range outcome.Differences {
		text := fmt.Sprintf("%s %s>%s", time.UnixMilli(row.Start).UTC().Format("15h"), row.Stream.Amount, row.Recount.Amount)
		for cause, change := range row.Causes {
			if change != (Sum{}) {
				text += fmt.Sprintf(" %s=%s", Cause(cause), change.Amount)
			}
		}
		got = append(got, text+" "+row.Status())
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") || outcome.Published != published {
		f.Fatalf("published %d, want %d; the differences are\n%s\nwant\n%s", outcome.Published, published, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return outcome
}

func (f *finished) refuses(request Request, phrase string) {
	f.Helper()
	before := f.results()
	if _, err := f.try(request); err == nil || !strings.Contains(err.Error(), phrase) || f.results() != before {
		f.Errorf("got %v, want a refusal with %q that changes nothing", err, phrase)
	}
}

func (f *finished) results() string {
	data, err := os.ReadFile(filepath.Join(f.job.Dir, "results.jsonl"))
	must(f, err)
	return string(data)
}

// latest returns each row's highest revision.
func (f *finished) latest() map[string]workload.Result {
	out, err := workload.ReadOutput(f.job.Dir)
	must(f, err)
	latest := map[string]workload.Result{}
	for _, r := range out.Results {
		if key := workload.Key(r.WindowStart, r.Dimensions["country"]); r.Revision > latest[key].Revision {
			latest[key] = r
		}
	}
	return latest
}

func readCSV(t *testing.T, path string) [][]string {
	data, err := os.ReadFile(path)
	must(t, err)
	lines, err := csv.NewReader(strings.NewReader(string(data))).ReadAll()
	must(t, err)
	return lines
}
