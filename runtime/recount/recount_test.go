package recount

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/filerun"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/test/workload"
)

var approve = Request{Approve: ApproveAny}

func TestApprovalLeadsToTheTruth(t *testing.T) {
	dir := t.TempDir()
	files, truth, err := workload.WriteFiles(dir, workload.Options{Records: 60_000, Seed: 3, Span: 60 * time.Hour})
	must(t, err)
	for spec, causes := range map[string]string{"": "too_late", "deduplication: {retention: 1h}": "too_late repeats disputed"} {
		f := runFiles(t, spec, files...)
		f.job.Config.Revenue.Recount.MemoryMiB = 1
		stream := f.results()
		waiting := f.recount(Request{}).Summary
		var found []string
		for _, caused := range waiting.Causes {
			found = append(found, caused.Cause)
		}
		if strings.Join(found, " ") != causes || waiting.Waiting == 0 || waiting.Records != int64(truth.Records) || waiting.DisputedIDs != int64(truth.Conflicts) || f.results() != stream {
			t.Fatalf("with %q, before approval: %+v", spec, waiting)
		}
		if done := f.recount(Request{Approve: waiting.Digest}).Summary; done.Corrected != waiting.Waiting || done.Digest != "" {
			t.Fatalf("with %q, after approval: %+v", spec, done)
		}
		events := 0
		latest := f.latest()
		for key, r := range latest {
			if cents := truth.Cents[key]; r.Revenue.String() != fmt.Sprintf("%d.%02d", cents/100, cents%100) || r.State != "FINAL" {
				t.Errorf("with %q, %s is %+v, want %d cents", spec, key, r, cents)
			}
			events += int(r.EventCount)
		}
		if events != truth.Unique {
			t.Errorf("with %q, %d events, want %d", spec, events, truth.Unique)
		}
		corrected := f.results()
		_, err := filerun.Run(t.Context(), f.job)
		if again := f.recount(approve); err != nil || again.Published != 0 || f.results() != corrected {
			t.Errorf("with %q, running and recounting again published %d: %v", spec, again.Published, err)
		}
	}
}

// messy has windows that are FINAL before the hour 30, and IDs that are forgotten after an hour.
func messy(t *testing.T, policy string) *finished {
	return runFiles(t, "deduplication: {retention: 1h}, recount: {"+policy+"}", purchases(t,
		"a 1.1 1.1 100", "a 1.1 1.2 100", "a 1.1 1.3 7", "b 2.1 2.1 200", "c 3.1 3.1 300", "d 4.1 4.1 1000", "e 4.2 4.2 40 JP", "tick 9 9 1",
		"b 2.1 9.1 200", "c 3.1 9.2 33", "tock 40 40 1",
		"late 4.3 40.1 5", "late 4.3 40.2 5", "a 1.1 40.3 100", "alone 6.1 40.4 60"))
}

func differences(status ...string) []string {
	rows := []string{"02h 400.00>200.00 repeats=-200.00", "03h 333.00>300.00 disputed=-33.00", "04h 1000.00>1005.00 too_late=5.00", "06h 0.00>60.00 too_late=60.00"}
	for i := range rows {
		rows[i] += " " + status[min(i, len(status)-1)]
	}
	return rows
}

const waits, corrected = "awaiting approval", "corrected"

func TestEachDifferenceIsExplainedAndListed(t *testing.T) {
	summary := messy(t, "").expect(Request{}, 0, differences(waits)...).Summary
	if summary.Difference != (v1alpha1.Change{Events: 0, Amount: "-168.00"}) || summary.AbsoluteDifference != "298.00" || summary.DisputedIDs != 2 {
		t.Errorf("the summary is %+v", summary)
	}
	if got := strings.Join(readCSV(t, summary.Report)[1][:15], ","); got != "2026-03-01T02:00:00Z,2026-03-01T03:00:00Z,US,awaiting approval,400.00,2,200.00,1,-200.00,-1,400.00,2,0.00,0,-200.00" {
		t.Errorf("the report begins %s", got)
	}
	var events []string
	for _, line := range readCSV(t, summary.EventsReport)[1:] {
		events = append(events, fmt.Sprintf("%02s %s: %s, %s", line[10], line[0], line[5], line[6]))
	}
	slices.Sort(events)
	want := []string{
		"01 a: counted, counted", "02 a: duplicate, duplicate", "03 a: conflict, conflict", "05 c: counted, counted",
		"09 b: duplicate or counted again, duplicate", "10 c: counted, conflict", "12 late: too late, counted", "14 a: too late, duplicate", "15 alone: too late, counted",
	}
	if !slices.Equal(events, want) {
		t.Errorf("the events are\n%s", strings.Join(events, "\n"))
	}
}

func TestToleranceAndTheDigest(t *testing.T) {
	messy(t, `tolerance: {percent: "10"}`).expect(Request{}, 2, differences(waits, corrected, corrected, waits)...)
	messy(t, `tolerance: {percent: "10", amount: "5"}`).expect(Request{}, 1, differences(waits, waits, corrected, waits)...)

	f := messy(t, `tolerance: {amount: "60"}`)
	first := f.expect(Request{}, 3, differences(waits, corrected)...).Summary.Digest
	f.job.Files = append(f.job.Files, filepath.Join(t.TempDir(), "more.jsonl"))
	must(t, os.Rename(purchases(t, "new 2.5 41 0.01"), f.job.Files[1]))
	changed := f.recount(Request{Approve: first})
	if changed.Published != 0 || changed.Summary.Digest == first {
		t.Errorf("a difference that changed by a cent has the digest %s, and %d were published", changed.Summary.Digest, changed.Published)
	}
	f.job.Files = f.job.Files[:1]
	f.expect(Request{Approve: first}, 1, differences(corrected)...)
	if row := f.latest()["2026-03-01T02:00:00Z US"]; row.Revision != 3<<32+1 || row.Revenue != "200.00" || !strings.HasSuffix(f.results(), `"recount":true}`+"\n") {
		t.Errorf("the correction is %+v", row)
	}
}

func TestAFullWindowKeepsItsRows(t *testing.T) {
	f := runFiles(t, "window: {maxGroups: 1}", purchases(t, "a 1.1 1.1 100", "tick 5 5 1", "b 1.2 5.1 20 JP", "c 1.3 5.2 3 DE", "tock 40 40 1", "d 1.4 41 5 FR"))
	if row := f.expect(approve, 1, "01h 23.00>28.00 too_late=5.00 "+corrected).Differences[0]; row.Dimensions != `{"country":"(other)"}` {
		t.Errorf("the correction is for %s", row.Dimensions)
	}
	if result, err := filerun.Run(t.Context(), f.job); err != nil || result.Overflow.Events != 2 || result.Overflow.Dimension != "country" {
		t.Errorf("the run reports %+v, %v", result.Overflow, err)
	}
}

func TestTheRangeSelectsWindows(t *testing.T) {
	hour := func(h, m int) time.Time { return time.Date(2026, 3, 1, h, m, 0, 0, time.UTC) }
	f := messy(t, "")
	f.expect(Request{From: hour(2, 30), To: hour(4, 30)}, 0, differences(waits)[1:3]...)
	f.refuses(Request{From: hour(2, 10), To: hour(2, 50)}, "no window")
}

func TestAmendmentsNeedApprovalAndThenStand(t *testing.T) {
	f := runFiles(t, `recount: {tolerance: {amount: "1000"}}`, purchases(t, "a 1.1 1.1 100", "a 1.1 1.2 100", "b 1.2 1.3 20", "c 2.1 2.1 300"))
	request := Request{Amendments: v1alpha1.Amendments{Exclude: []string{"c"}, Replace: []v1alpha1.Replacement{{EventID: "a", Amount: "1"}}}}
	request.Approve = f.expect(request, 0, "01h 120.00>21.00 amended=-99.00 "+waits, "02h 300.00>0.00 amended=-300.00 "+waits).Summary.Digest
	f.expect(Request{}, 0)
	done := []string{"01h 120.00>21.00 amended=-99.00 " + corrected, "02h 300.00>0.00 amended=-300.00 " + corrected}
	f.expect(request, 2, done...)
	f.expect(request, 0, done...)
	f.expect(approve, 0, done...)

	undo := Request{Approve: ApproveAny, Amendments: v1alpha1.Amendments{Replace: []v1alpha1.Replacement{{EventID: "c", Amount: "300"}}}}
	if f.expect(undo, 1, done[0], "02h 300.00>300.00 corrected from 0.00"); f.latest()["2026-03-01T02:00:00Z US"].Revenue != "300.00" {
		t.Error("the exclusion was not undone")
	}
	undo.Exclude = []string{"typo"}
	f.refuses(undo, `has the ID "typo"`)
	undo.Exclude = []string{"c"}
	f.refuses(undo, "amended twice")
}

func TestMissingDataLowersNothing(t *testing.T) {
	f := messy(t, `tolerance: {amount: "1000"}`)
	path := f.job.Files[0]
	data, err := os.ReadFile(path)
	must(t, err)
	lines := slices.Collect(strings.Lines(string(data)))
	for i := range lines {
		must(t, os.WriteFile(path, []byte(strings.Join(slices.Replace(slices.Clone(lines), i, i+1, "\n"), "")), 0o666))
		f.refuses(approve, "valid records, and the stream had")
	}
	must(t, os.WriteFile(path, []byte(strings.Join(lines[:5], "")), 0o666))
	f.refuses(approve, "has 5 lines, and had 15")
	f.job.Files = []string{filepath.Join(f.job.Dir, "summary.json")}
	f.refuses(approve, "a file named in.jsonl")

	f.job.Files = []string{path}
	must(t, os.WriteFile(path, []byte(strings.Replace(string(data), `"40"`, `"39"`, 1)), 0o666))
	if row := f.recount(Request{}).Differences[2]; row.Causes[Unexplained].Amount.String() != "-1.00" || !row.Waiting() {
		t.Errorf("an edited amount gives %+v", row)
	}
}

func TestOnlyAFinishedRunOfTheSameSpecIsRecounted(t *testing.T) {
	f := messy(t, "")
	f.job.Config.Revenue.Window.AllowedLateness.Duration = time.Hour
	f.refuses(approve, "another spec")

	f.job.Dir = t.TempDir()
	if _, err := f.try(approve); err == nil || !strings.Contains(err.Error(), "holds no run") {
		t.Errorf("an empty directory: %v", err)
	}
	must(t, os.Symlink("/dev/full", filepath.Join(f.job.Dir, "too-late.jsonl")))
	if _, err := filerun.Run(t.Context(), f.job); err == nil {
		t.Fatal("the run finished on a full disk")
	}
	f.refuses(approve, "has not finished")
}

var errKilled = errors.New("killed")

type dyingBooks struct{ Books }

func (dyingBooks) Publish(context.Context, int64, []sink.Row) error { return errKilled }

func TestAnInterruptedRecountIsFinishedByTheNext(t *testing.T) {
	f := messy(t, "")
	stream := f.results()
	f.edit = func(s *Subject) { s.Books = dyingBooks{s.Books} }
	if _, err := f.try(approve); !errors.Is(err, errKilled) {
		t.Fatal(err)
	}
	f.edit = nil
	f.expect(Request{}, 0, differences(corrected)...)
	whole := f.results()
	for size := len(stream); size <= len(whole); size += 67 {
		must(t, os.Truncate(filepath.Join(f.job.Dir, "results.jsonl"), int64(size)))
		if f.expect(Request{}, 0, differences(corrected)...); f.results() != whole {
			t.Fatalf("after a write that ended at %d, the file ends %s", size, f.results()[len(stream):])
		}
	}
}

// overtaken lets another recount publish just before this one does.
type overtaken struct {
	Books
	other func()
}

func (o overtaken) Reserve(ctx context.Context, above int64) (int64, error) {
	o.other()
	return o.Books.Reserve(ctx, above)
}

func TestOfTwoConcurrentRecountsOnePublishes(t *testing.T) {
	f := messy(t, "")
	f.edit = func(s *Subject) {
		rival := *s
		s.Books = overtaken{s.Books, func() { _, err := Run(t.Context(), rival, Request{Name: "rival", Approve: ApproveAny}); must(t, err) }}
	}
	if _, err := f.try(approve); err == nil || !strings.Contains(err.Error(), "another recount") || strings.Count(f.results(), `"recount":true`) != 4 {
		t.Errorf("%v, with %d corrections", err, strings.Count(f.results(), `"recount":true`))
	}
}

func TestAPlaceholderIDNeedNotFitInMemory(t *testing.T) {
	lines := []string{"tick 40 40 1"}
	for i := range 30_000 {
		lines = append(lines, fmt.Sprintf("unknown 1.5 41 %d", 5+i%3))
	}
	f := runFiles(t, "", purchases(t, lines...))
	f.job.Config.Revenue.Recount.MemoryMiB = 1
	summary := f.expect(approve, 1, "01h 0.00>5.00 too_late=5.00 "+corrected).Summary
	if listed := len(readCSV(t, summary.EventsReport)) - 1; listed != 30_000 || summary.DisputedIDs != 1 {
		t.Errorf("%d copies of %d IDs are listed", listed, summary.DisputedIDs)
	}
}

func TestTheStreamsVerdictDecidesADispute(t *testing.T) {
	// The stream takes a file's lines in their order, whatever they say of their arrival.
	f := runFiles(t, "", purchases(t, "a 1.1 1.5 100", "a 1.1 1.2 7"))
	if summary := f.expect(Request{}, 0).Summary; summary.Revenue != "100.00" || summary.DisputedIDs != 1 {
		t.Errorf("%+v", summary)
	}
}

func TestAnIDWhoseEveryCopyIsQuarantinedIsLeftToAPerson(t *testing.T) {
	f := runFiles(t, `recount: {tolerance: {amount: "1000"}}`, purchases(t, "a 1.1 1.1 100", "a 1.1 1.2 7"))
	path := filepath.Join(f.job.Dir, "conflicts.jsonl")
	row, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, append(row, strings.Replace(string(row), `"line":2`, `"line":1`, 1)...), 0o666))
	f.expect(Request{}, 0, "01h 100.00>0.00 unexplained=-100.00 "+waits)
}

func TestUsersTextIsInertInReports(t *testing.T) {
	summary := runFiles(t, "", purchases(t, "tick 40 40 1", "=1+1 1 41 -5 @SUM(A1)")).recount(Request{}).Summary
	row, event := readCSV(t, summary.Report)[1], readCSV(t, summary.EventsReport)[1]
	if row[2] != "'@SUM(A1)" || row[6] != "-5.00" || event[0] != "'=1+1" || event[3] != "'@SUM(A1)" {
		t.Errorf("%q\n%q", row, event)
	}
	for text, want := range map[string]string{"a-b=c": "a-b=c", "\t -1": "\t '-1", "a;=b": "a;'=b", "a\n\"+b": "a\n\"'+b", "＝1": "'＝1"} {
		if got := inert(text); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}

func TestExplainShowsEveryCopy(t *testing.T) {
	f := runFiles(t, "", purchases(t, "x1 1.1 1.1 100", "x1 1.1 1.2 100", "x1 1.1 1.3 7", "x1 1.1 1.4 junk", "x12 1.1 1.4 junk", "tick 40 40 1", "x1 1.1 41 100"))
	f.recount(Request{Approve: ApproveAny, Amendments: v1alpha1.Amendments{Exclude: []string{"x1"}}})
	var got []string
	must(t, f.with(func(s Subject) error {
		found, err := Explain(t.Context(), s, "x1", time.Time{})
		must(t, err)
		for _, c := range found.Copies {
			got = append(got, fmt.Sprintf("%s:%d %s/%s%.6s", c.Topic, c.Offset, c.Stream, c.Recount, c.Invalid))
		}
		return nil
	}))
	want := []string{"in.jsonl:4 /amount", "in.jsonl:1 counted/excluded", "in.jsonl:2 duplicate/duplicate", "in.jsonl:3 conflict/conflict", "in.jsonl:7 too late/duplicate"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheJournalsFormat(t *testing.T) {
	f := messy(t, "")
	f.recount(Request{Approve: ApproveAny, Amendments: v1alpha1.Amendments{Exclude: []string{"e"}}})
	path := filepath.Join(f.job.Dir, "recounts", entryKey(0))
	written, err := os.ReadFile(path)
	must(t, err)
	golden, err := store.Read(t.Context(), store.NewDir("testdata"), "entry-v1.json")
	if must(t, err); string(written) != string(golden) {
		t.Errorf("the entry is %s", written)
	}
	must(t, os.WriteFile(path, []byte(`{"version":2}`), 0o666))
	f.refuses(approve, "not an entry of format 1")
	must(t, os.Remove(path))
	f.refuses(approve, "copy the journal too")
}
