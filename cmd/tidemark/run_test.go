package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/workload"
)

func spec(t *testing.T, body string) string {
	return write(t, "spec.yaml", "apiVersion: tidemark.dev/v1alpha1\nkind: RevenuePipeline\nmetadata: {name: p}\nspec: "+body+"\n")
}

const streamFields = "fields: {arrivalTime: received_at, dimensions: {country: country}}"

// purchase returns a line with times of 24 September 2026, or "DD HH:MM" of that month.
func purchase(id, at, arrival string, amount int) string {
	stamp := func(clock string) string {
		day, clock, found := strings.Cut(clock, " ")
		if !found {
			day, clock = "24", day
		}
		return "2026-09-" + day + "T" + clock + ":00Z"
	}
	return fmt.Sprintf(`{"event_id":%q,"event_time":%q,"received_at":%q,"amount":%d,"country":"JP"}`+"\n", id, stamp(at), stamp(arrival), amount)
}

func counters(t *testing.T, dir string) (c control.Counters) {
	t.Helper()
	if err := json.Unmarshal([]byte(read(t, dir, "summary.json")), &c); err != nil {
		t.Fatal(err)
	}
	return c
}

// history returns the revisions of the window at 10:00.
func history(t *testing.T, dir string) string {
	t.Helper()
	output, err := workload.ReadOutput(dir)
	if err != nil {
		t.Fatal(err)
	}
	var steps []string
	for _, r := range output.Results {
		if r.WindowStart.Equal(time.Date(2026, 9, 24, 10, 0, 0, 0, time.UTC)) {
			steps = append(steps, r.State+" "+r.Revenue.String())
		}
	}
	return strings.Join(steps, ", ")
}

func TestRunReplaysFilesOnTheirArrivalClock(t *testing.T) {
	first := write(t, "a.jsonl", purchase("A", "10:05", "10:05", 100)+purchase("C", "10:40", "12:00", 20)+purchase("A", "10:05", "12:30", 120))
	second := write(t, "b.jsonl", purchase("B", "10:20", "10:20", 50)+purchase("A", "10:05", "10:30", 100)+
		purchase("X", "25 12:00", "25 12:00", 1)+purchase("D", "10:50", "25 12:01", 7))
	dir := t.TempDir()
	succeeds(t, "run", "-f", spec(t, "{"+streamFields+"}"), "--output", dir, first, second)

	if got, want := history(t, dir), "EARLY 100.00, EARLY 150.00, ON_TIME 150.00, ON_TIME 170.00, FINAL 170.00"; got != want {
		t.Errorf("revisions: %s, want %s", got, want)
	}
	if got, want := counters(t, dir), (control.Counters{Records: 7, Counted: 4, Duplicates: 1, Conflicts: 1, TooLate: 1}); got != want {
		t.Errorf("counters: %+v, want %+v", got, want)
	}
	want := `{"pipeline":"p","file":"b.jsonl","line":4,"event_id":"D","event_time":"2026-09-24T10:50:00Z","amount":"7.00","dimensions":{"country":"JP"}}` + "\n"
	if got := read(t, dir, "too-late.jsonl"); got != want {
		t.Errorf("too late: %s, want %s", got, want)
	}
}

func TestRunWithoutArrivalTimeIsABatch(t *testing.T) {
	dir := t.TempDir()
	succeeds(t, "run", "-f", spec(t, "{}"), "-o", dir, write(t, "a.jsonl",
		purchase("X", "30 12:00", "30 12:00", 1)+purchase("A", "10:05", "30 12:00", 100)+
			`{"event_id":"old","event_time":"2001-01-01T00:00:00Z","amount":"5"}`+"\n"+purchase("A", "10:05", "30 13:00", 100)))
	if got, want := counters(t, dir), (control.Counters{Records: 4, Counted: 3, Duplicates: 1}); got != want || history(t, dir) != "FINAL 100.00" {
		t.Errorf("counters: %+v, want %+v; revisions: %s", got, want, history(t, dir))
	}
}

func TestRunKeepsInvalidRecordsWithTheirLines(t *testing.T) {
	huge := `{"event_id":"H","padding":"` + strings.Repeat("x", 3<<20) + `"}`
	dir := t.TempDir()
	succeeds(t, "run", "-f", spec(t, "{}"), "-o", dir, write(t, "a.jsonl",
		"\uFEFF"+purchase("A", "10:05", "10:05", 100)+"\r\n{broken\r\n"+huge+"\n"+strings.TrimSpace(purchase("B", "10:06", "10:06", 1))))
	rows := strings.Split(strings.TrimSpace(read(t, dir, "invalid.jsonl")), "\n")
	all := strings.Join(rows, "")
	if len(rows) != 2 || history(t, dir) != "FINAL 101.00" ||
		!strings.Contains(all, `"line":3,`) || !strings.Contains(all, `"raw":"{broken"`) || !strings.Contains(all, `"line":4,`) || !strings.Contains(all, `"raw_truncated":true`) {
		t.Errorf("revisions: %s; invalid: %.300s", history(t, dir), all)
	}
}

func TestRunNamesWhatIsWrong(t *testing.T) {
	events := purchase("A", "10:05", "10:05", 100)
	input, plain, dir := write(t, "a.jsonl", events), spec(t, "{}"), t.TempDir()

	fails(t, "every record is invalid: total (fields.amount) is missing", "run", "-f", spec(t, "{fields: {amount: total}}"), "-o", t.TempDir(), input)
	fails(t, "no such file", "run", "-f", plain, "-o", t.TempDir(), "absent.jsonl")
	fails(t, "is a directory", "run", "-f", plain, "-o", t.TempDir(), t.TempDir())
	fails(t, "named twice", "run", "-f", plain, "-o", t.TempDir(), input, input)
	fails(t, "name the files", "run", "-f", plain, "-o", t.TempDir())
	fails(t, "has no checkpoint", "run", "-f", plain, "-o", filepath.Dir(write(t, "results.jsonl", "someone's own\n")), input)
	if out := succeeds(t, "run", "-f", spec(t, "{fields: {dimensions: {land: land}}}"), "-o", t.TempDir(), input); !strings.Contains(out, "fields.dimensions.land") {
		t.Errorf("no warning about a dimension that no event has:\n%s", out)
	}

	fails(t, "must be the start of a window", "run", "-f", spec(t, "{emitFrom: '2026-09-24T00:00:00+05:30'}"), "-o", t.TempDir(), input)
	fails(t, "every record is invalid", "run", "-f", spec(t, `{fields: {amount: total}, input: {filter: 'event.event_id == "A"'}}`), "-o", t.TempDir(),
		write(t, "a.jsonl", events+purchase("B", "10:05", "10:05", 1)))
	if out := succeeds(t, "run", "-f", spec(t, "{input: {filter: 'false'}}"), "-o", t.TempDir(), input); !strings.Contains(out, "every record was filtered") {
		t.Errorf("no warning about a filter that passes nothing:\n%s", out)
	}
	newestFirst := write(t, "a.jsonl", purchase("B", "28 10:05", "28 10:05", 1)+events)
	if out := succeeds(t, "run", "-f", spec(t, "{"+streamFields+"}"), "-o", t.TempDir(), newestFirst); !strings.Contains(out, "sort each file") {
		t.Errorf("no warning about a file that is not in the order of arrival:\n%s", out)
	}

	succeeds(t, "run", "-f", plain, "-o", dir, input)
	results := read(t, dir, "results.jsonl")
	fails(t, "another spec", "run", "-f", spec(t, "{window: {size: 5m}}"), "-o", dir, input)
	fails(t, "other input", "run", "-f", plain, "-o", dir, write(t, "a.jsonl", strings.Replace(events, "100", "900", 1)))
	fails(t, "other input", "run", "-f", plain, "-o", dir, write(t, "a.jsonl", events+events))
	fails(t, "other input", "run", "-f", plain, "-o", dir, input, write(t, "b.jsonl", events))
	if out := succeeds(t, "run", "-f", plain, "-o", dir, input); !strings.Contains(out, "already finished") || read(t, dir, "results.jsonl") != results {
		t.Errorf("a second run changed the results or did not say so:\n%s", out)
	}
}

func TestRunKilledAnywhereResumesToTheSameFiles(t *testing.T) {
	files, truth, err := workload.WriteFiles(t.TempDir(), workload.Options{Records: 1_000_000, Seed: 7, Partitions: 3})
	if err != nil {
		t.Fatal(err)
	}
	output, err := workload.ReadOutput(runWholeAndKilled(t, spec(t, "{"+streamFields+", checkpoints: {interval: 100ms}}"), files))
	if err == nil {
		_, err = truth.Check(output)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// runWholeAndKilled expects a run that is killed again and again to write what a whole one does, and returns where that is.
func runWholeAndKilled(t *testing.T, manifest string, files []string) string {
	args := func(dir string) []string { return append([]string{"run", "-f", manifest, "-o", dir}, files...) }
	whole, killed := t.TempDir(), t.TempDir()
	succeeds(t, args(whole)...)

	// Each kill comes when the results have reached the next eighth of their size, or up to 20 ms later.
	random, size := rand.New(rand.NewPCG(1, 2)), int64(len(read(t, whole, "results.jsonl")))
	interrupted := 0
	for eighth := range int64(9) {
		cmd := command(t, args(killed)...)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		exited := make(chan error, 1)
		go func() { exited <- cmd.Wait() }()
		for reached := false; !reached && len(exited) == 0; time.Sleep(time.Millisecond) {
			info, err := os.Stat(filepath.Join(killed, "results.jsonl"))
			reached = err == nil && info.Size() >= size*eighth/8
		}
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
		_ = cmd.Process.Kill() // It may have finished.
		if err := <-exited; cmd.ProcessState.ExitCode() > 0 {
			t.Fatalf("a resumed run failed: %v", err)
		} else if err != nil {
			interrupted++
		}
	}
	if interrupted < 3 {
		t.Fatalf("only %d runs were interrupted", interrupted)
	}
	succeeds(t, args(killed)...)
	outputs, _ := filepath.Glob(filepath.Join(whole, "*.json*")) // The pattern is well formed.
	for _, path := range outputs {
		if name := filepath.Base(path); read(t, whole, name) != read(t, killed, name) {
			t.Errorf("%s differs from that of an uninterrupted run", name)
		}
	}
	return whole
}

// The directory in testdata was written in version 1 of the run's checkpoint. Every later release must open it.
func TestRunOpensTheGoldenDirectory(t *testing.T) {
	golden, dir := filepath.Join("testdata", "run-v1"), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(golden, "output"))); err != nil {
		t.Fatal(err)
	}
	out := succeeds(t, "run", "-f", spec(t, "{"+streamFields+"}"), "-o", dir, filepath.Join(golden, "input.jsonl"))
	if got, want := counters(t, dir), (control.Counters{Records: 3, Counted: 2, Duplicates: 1}); got != want || !strings.Contains(out, "already finished") {
		t.Errorf("counters: %+v, want %+v\n%s", got, want, out)
	}
}

func TestRunNamesTheFingerprintsWrongPaths(t *testing.T) {
	// Only the second copy has the note, and a conflict is not counted.
	const event = `{"event_id":"A","event_time":"2026-09-24T10:00:00Z","amount":1,"sku":"x"`
	args := []string{
		"-f", spec(t, "{fields: {dimensions: {sku: sku}}, deduplication: {fingerprint: [sku, amout, note]}}"), "-o", t.TempDir(),
		write(t, "in.jsonl", event+"}\n"+event+`,"note":1}`),
	}
	out := succeeds(t, append([]string{"run"}, args...)...)
	if strings.Count(out, "warning") != 2 || !strings.Contains(out, "for amout in deduplication.fingerprint") || !strings.Contains(out, "for note in") {
		t.Errorf("no warning about just the paths that no counted event has:\n%s", out)
	}
	if out := succeeds(t, append([]string{"explain", "A"}, args...)...); strings.Count(out, "counted") != 2 || strings.Count(out, "conflict") != 2 {
		t.Errorf("the stream and a recount do not both count the first copy alone:\n%s", out)
	}
}
