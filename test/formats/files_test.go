package formats

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/filerun"
	"tidemark.dev/tidemark/runtime/store"
)

const streamFields = "fields: {arrivalTime: received_at, dimensions: {country: country}}, window: {allowedLateness: 2h}, emitInterval: 10m"

func load(source []byte) *control.Config {
	config := control.ConfigOf(must(manifest.LoadForFiles(source)))
	config.Name = "p"
	return &config
}

func source(spec string) []byte {
	return []byte("apiVersion: tidemark.dev/v1alpha1\nkind: RevenuePipeline\nmetadata: {name: p}\nspec: {" + spec + "}")
}

func spec(body string) *control.Config { return load(source(body)) }

func write(t testing.TB, content []byte) string {
	path := filepath.Join(t.TempDir(), "events")
	must(0, os.WriteFile(path, content, 0o600))
	return path
}

func run(ctx context.Context, config *control.Config, dir, path string) (filerun.Result, error) {
	now := time.Date(2026, 10, 1, 0, 0, 0, 0, time.UTC)
	return filerun.Run(ctx, filerun.Job{Config: config, Files: []string{path}, Dir: dir, Now: now, Progress: new(filerun.Progress)})
}

// books returns every output of a run.
func books(dir string) (all []byte) {
	for _, name := range []string{"summary.json", "results.jsonl", "too-late.jsonl", "conflicts.jsonl", "invalid.jsonl"} {
		all = append(all, must(os.ReadFile(filepath.Join(dir, name)))...)
	}
	return all
}

func TestEveryFileFormatGivesTheSameBooks(t *testing.T) {
	all, config, lines := purchases(30_000), spec(streamFields), regexp.MustCompile(`"line":\d+`)
	var want []byte
	for _, format := range fileFormats {
		dir := t.TempDir()
		c := must(run(t.Context(), config, dir, write(t, format.encode(all)))).Counters
		if c.Records != int64(len(all)) || min(c.Duplicates, c.Conflicts, c.TooLate, c.Invalid) == 0 || c.Counted < c.Records*9/10 {
			t.Errorf("%s: %+v", format.name, c)
		}
		if got := lines.ReplaceAll(books(dir), nil); want == nil {
			want = got
		} else if !bytes.Equal(got, want) {
			t.Errorf("%s differs from %s", format.name, fileFormats[0].name)
		}
	}
}

// halfDone reports whether a directory holds a checkpoint from within the input.
func halfDone(ctx context.Context, dir string) bool {
	head, err := checkpoint.Head(ctx, store.NewDir(filepath.Join(dir, "checkpoints")))
	return err == nil && head.State != nil && !bytes.Contains(head.State, []byte(`"blocks":0`)) && !bytes.Contains(head.State, []byte(`"ended":true`))
}

// interrupted returns the directory of a run that was stopped after such a checkpoint.
func interrupted(t *testing.T, config *control.Config, path string) string {
	for range 100 {
		dir := t.TempDir()
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			for ctx.Err() == nil && !halfDone(ctx, dir) {
				time.Sleep(100 * time.Microsecond)
			}
			cancel()
		}()
		_, err := run(ctx, config, dir, path)
		if cancel(); err != nil && !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		} else if halfDone(t.Context(), dir) {
			return dir
		}
	}
	t.Fatal("every run finished before it could be stopped")
	return ""
}

func TestEveryFileFormatResumesToTheSameBytes(t *testing.T) {
	all, config := purchases(60_000), spec(streamFields)
	config.Pipeline().Checkpoints.Interval.Duration = 0
	for _, format := range fileFormats {
		path, whole := write(t, format.encode(all)), t.TempDir()
		must(run(t.Context(), config, whole, path))
		dir := interrupted(t, config, path)
		if must(run(t.Context(), config, dir, path)); !bytes.Equal(books(dir), books(whole)) {
			t.Errorf("%s differs after a resume", format.name)
		}
	}
}

func TestAChangedFileIsNotResumed(t *testing.T) {
	const text = "event_id,event_time,amount,shares\na,2026-09-24T10:00:00Z,1,2\n"
	dir := t.TempDir()
	must(run(t.Context(), spec(""), dir, write(t, []byte(text))))
	for _, edit := range [][2]string{{"amount,shares", "shares,amount"}, {",1,", ",3,"}} {
		_, err := run(t.Context(), spec(""), dir, write(t, []byte(strings.Replace(text, edit[0], edit[1], 1))))
		if err == nil || !strings.Contains(err.Error(), "of other input") {
			t.Errorf("%s: got %v", edit[1], err)
		}
	}
}

func TestAnAmbiguousFileStopsUntilTheSpecSettlesIt(t *testing.T) {
	path, dir := write(t, []byte("event_id;event_time;amount\na;24/09/2026 10:00;2,50\nb;04/09/2026 10:00;1\nc;24/09/2026 10:00;1.234\n")), t.TempDir()
	for _, step := range [][2]string{
		{"", `events, line 3: event_time (fields.eventTime) is "04/09/2026 10:00", which does not tell the day from the month; set input.csv.dateOrder to DayFirst or MonthFirst`},
		{"dateOrder: DayFirst", `events, line 4: amount (fields.amount) is "1.234", which could be 1.234 or 1234; set input.csv.decimalMark to Point for the first or Comma for the second`},
	} {
		if _, err := run(t.Context(), spec("input: {timeZone: UTC, csv: {"+step[0]+"}}"), dir, path); err == nil || err.Error() != step[1] {
			t.Errorf("got %v\nwant %s", err, step[1])
		}
	}
	must(run(t.Context(), spec("input: {timeZone: UTC, csv: {dateOrder: DayFirst, decimalMark: Comma}}"), dir, path))
	if got, want := finals(dir), "09-04 10:00 map[] 1.00; 09-24 10:00 map[] 1236.50"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func BenchmarkRun(b *testing.B) {
	all, config := purchases(500_000), spec(streamFields)
	for _, format := range fileFormats {
		b.Run(format.name, func(b *testing.B) {
			path := write(b, format.encode(all))
			for b.Loop() {
				must(run(b.Context(), config, b.TempDir(), path))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(all)), "ns/record")
		})
	}
}
