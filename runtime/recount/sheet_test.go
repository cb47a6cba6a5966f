package recount

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const tolerant = `recount: {tolerance: {amount: "1000"}}`

// add gives the recounts a file that the run did not read, in place of any earlier one.
func (f *finished) add(name string, lines ...string) {
	path := filepath.Join(f.TempDir(), name)
	must(f, os.Rename(purchases(f.T, lines...), path))
	f.job.Files = []string{f.job.Files[0], path}
}

// rewrite changes the file that the run read.
func (f *finished) rewrite(lines ...string) {
	must(f, os.Rename(purchases(f.T, lines...), f.job.Files[0]))
}

func TestACorrectionIsNotUndoneForLackOfData(t *testing.T) {
	f := runFiles(t, tolerant, purchases(t, "a 1.1 1.1 10"))
	f.add("more.jsonl", "b 1.2 1.2 30", "c 1.3 1.3 10")
	f.expect(approve, 1, "01h 10.00>50.00 unseen=40.00 "+corrected)
	f.job.Files = f.job.Files[:1]
	f.refuses(approve, "a file named more.jsonl")
	f.add("other.jsonl", "d 1.2 1.2 1", "e 1.3 1.3 1")
	f.refuses(approve, "a file named more.jsonl")
	f.add("more.jsonl", "b 1.2 1.2 30")
	f.refuses(approve, "has 2 valid records, and was corrected from 3")
	f.add("more.jsonl", "b 1.2 1.2 30", "c 1.3 1.3 10", "d 1.4 1.4 1")
	f.expect(approve, 1, "01h 10.00>51.00 unseen=41.00 corrected from 50.00")
}

func TestACopyThatTheStreamDidNotReadDisplacesNone(t *testing.T) {
	f := runFiles(t, tolerant, purchases(t, "a 1.1 1.5 10"))
	f.add("early.jsonl", "a 1.1 1.1 90")
	if summary := f.expect(approve, 0).Summary; summary.Revenue != "10.00" || summary.DisputedIDs != 1 {
		t.Errorf("%+v", summary)
	}
	must(t, f.with(func(s Subject) error {
		found, err := Explain(t.Context(), s, "a", time.Time{})
		must(t, err)
		if c := found.Copies; c[0].Stream+"/"+c[0].Recount != "not read/conflict" || c[1].Stream+"/"+c[1].Recount != "counted/counted" {
			t.Errorf("%+v", c)
		}
		return nil
	}))
}

// running is raw data of which the stream may have read more than is known, as in a cluster.
type running struct {
	Raw
	reached int64
}

func (r running) Plan(ctx context.Context, need, want int64) (Reading, error) {
	reading, err := r.Raw.Plan(ctx, need, want)
	reading.Exact, reading.Reached = false, map[Place]int64{{Topic: "in.jsonl"}: r.reached}
	return reading, err
}

func TestAStreamThatIsStillReading(t *testing.T) {
	f := runFiles(t, tolerant, purchases(t, "a 1.1 1.5 10", "b 1.2 1.6 70", "c 2.1 2.1 5"))
	f.edit = func(s *Subject) { s.Raw = running{s.Raw, 3} }
	f.rewrite("a 1.1 1.5 10", "b 1.2 1.6 junk", "c 2.1 2.1 5", "a 1.1 1.5 10")
	f.refuses(approve, "lacks 1 events")
	f.rewrite("a 1.1 1.5 10", "b 1.2 1.6 7", "c 2.1 2.1 5", "d 1.3 1.7 1")
	f.expect(Request{}, 0, "01h 80.00>18.00 unexplained=-62.00 "+waits)
	f.rewrite("a 1.1 1.5 10", "b 1.2 1.6 70", "c 2.1 2.1 5", "d 1.3 1.7 1", "a 1.1 1.1 90")
	f.expect(Request{}, 1, "01h 80.00>81.00 unseen=1.00 "+corrected)
}

func TestARetryDoesNotStandInForALostEvent(t *testing.T) {
	for _, spec := range []string{tolerant, tolerant + ", deduplication: {retention: 1h}"} {
		f := runFiles(t, spec, purchases(t, "a 1.1 1.1 10", "b 1.2 1.2 70", "c 1.3 1.3 5"))
		f.rewrite("a 1.1 1.1 10", "b 1.2 1.2 junk", "c 1.3 1.3 5")
		for _, filler := range []string{"a 1.1 1.4 10", "a 1.1 1.4 11", "new 1.1 1.4 1"} {
			f.add("more.jsonl", filler)
			f.refuses(approve, "has 2 valid records, and the stream had 3")
		}
	}
}

func TestOnlyAWindowThatOverflowedIsFolded(t *testing.T) {
	for _, spec := range []string{"", "window: {maxGroups: 1}"} {
		f := runFiles(t, spec, purchases(t, "a 1.1 1.1 10 (other)", "tick 40 40 1", "b 1.2 41 50"))
		f.expect(approve, 1, "01h 0.00>50.00 too_late=50.00 "+corrected)
		f.expect(approve, 0, "01h 0.00>50.00 too_late=50.00 "+corrected)
	}
	f := runFiles(t, "window: {maxGroups: 1}", purchases(t, "a 1.1 1.1 10 (other)", "tick 5 5 1", "b 1.2 5.1 20 JP", "tock 40 40 1", "c 1.2 41 50"))
	f.expect(approve, 1, "01h 30.00>80.00 too_late=50.00 "+corrected)
	f.expect(approve, 0, "01h 30.00>80.00 too_late=50.00 "+corrected)
}

func TestNoOtherCauseHidesAChangedAmount(t *testing.T) {
	f := runFiles(t, tolerant, purchases(t, "a 1.1 1.1 10", "b 1.2 1.2 70"))
	f.rewrite("a 1.1 1.1 10", "b 1.2 1.2 7", "c 1.3 1.3 1")
	f.expect(Request{}, 0, "01h 80.00>18.00 unseen=1.00 unexplained=-63.00 "+waits)

	// The amounts are those of an event that was counted twice, and of one that was too late.
	for amount, row := range map[string]int{`"200"`: 0, `"60"`: 3} {
		f = messy(t, `tolerance: {amount: "1000"}`)
		data, err := os.ReadFile(f.job.Files[0])
		must(t, err)
		must(t, os.WriteFile(f.job.Files[0], []byte(strings.ReplaceAll(string(data), amount, `"2"`)), 0o666))
		if outcome := f.recount(Request{}); outcome.Published != 3 || !outcome.Differences[row].Waiting() {
			t.Errorf("with %s changed, %d were published", amount, outcome.Published)
		}
	}
}
