package workload_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tidemark.dev/tidemark/test/workload"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

// Published figures name a seed, so its data must never change.
func TestASeedKeepsItsData(t *testing.T) {
	dir := t.TempDir()
	paths, truth, err := workload.WriteFiles(dir, workload.Options{Records: 30_000, Seed: 1, Partitions: 1})
	check(t, err)
	data, err := os.ReadFile(paths[0])
	check(t, err)
	if got := fmt.Sprintf("%x", sha256.Sum256(data)); got != "9107c81f6abc9b977b4a076fe1b3ac64a31160799a57556a22fedc4e9614d690" {
		t.Errorf("the data has the checksum %s", got)
	}
	stored, err := workload.ReadTruth(dir)
	check(t, err)
	if !reflect.DeepEqual(stored, truth) {
		t.Error("truth.json differs from the truth")
	}
}

func TestTheTruthEqualsARecount(t *testing.T) {
	type purchase struct {
		ID      string      `json:"event_id"`
		Time    time.Time   `json:"event_time"`
		Amount  json.Number `json:"amount"`
		Country string      `json:"country"`
	}
	first := map[string]purchase{}
	got := workload.Truth{Overdue: map[string]bool{}, Cents: map[string]int64{}}
	start := time.Date(2020, 2, 29, 23, 30, 0, 0, time.FixedZone("IST", 19800))
	want, err := workload.Generate(workload.Options{Records: 60_000, Seed: 2, Start: start, Span: 5 * time.Hour}, func(r workload.Record) error {
		if got.Records++; got.Records == 1 && !r.Arrival.Equal(start) {
			t.Errorf("the first record arrives at %v", r.Arrival)
		}
		var p purchase
		err := json.Unmarshal(r.Line, &p)
		switch original, seen := first[p.ID]; {
		case err != nil || p.Time.Sub(r.Arrival) > time.Hour:
			got.Invalid++
		case seen && original == p:
			got.Duplicates++
		case seen:
			got.Conflicts++
		default:
			first[p.ID] = p
			got.Unique++
			if r.Arrival.Sub(p.Time) > workload.AllowedLateness {
				got.Overdue[p.ID] = true
			}
			cents, err := json.Number(strings.Replace(p.Amount.String(), ".", "", 1)).Int64()
			got.Cents[workload.Key(p.Time, p.Country)] += cents
			return err
		}
		return nil
	})
	check(t, err)
	if want.Conflicts == 0 || want.Invalid == 0 || len(want.Overdue) == 0 {
		t.Fatal("the input is too small to hold every kind of record")
	}
	if !maps.Equal(got.Cents, want.Cents) {
		t.Fatal("the revenue differs")
	}
	got.Cents, want.Cents = nil, nil
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("recounted %+v, want %+v", got, want)
	}
}

func TestEachShapeIsWhatItSays(t *testing.T) {
	const records = 20_000
	var size int
	countries := map[string]bool{}
	truth, err := workload.Generate(workload.Options{Records: records, Retries: 30, Countries: 500, TextIDs: true, Nested: true}, func(r workload.Record) error {
		var p struct {
			ID      string `json:"event_id"`
			Context struct{ Geo struct{ Country string } }
		}
		if size += len(r.Line); json.Unmarshal(r.Line, &p) != nil {
			return nil
		}
		if countries[p.Context.Geo.Country] = true; !strings.HasPrefix(p.ID, "ord_") {
			return fmt.Errorf("the ID is %q", p.ID)
		}
		return nil
	})
	check(t, err)
	if mean, retries := size/records, 100*truth.Duplicates/records; mean < 490 || mean > 520 || retries < 29 || retries > 30 || len(countries) != 500 {
		t.Errorf("got %d bytes a record, %d%% retries and %d countries", mean, retries, len(countries))
	}
}

func TestPacedFollowsArrivalTimeUntilCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		began := time.Now()
		var sent []time.Duration
		_, err := workload.Generate(workload.Options{Records: 4, Span: 4 * time.Hour}, workload.Paced(ctx, 3600, func(workload.Record) error {
			sent = append(sent, time.Since(began))
			return nil
		}))
		if !errors.Is(err, context.DeadlineExceeded) || fmt.Sprint(sent) != "[0s 1s 2s]" {
			t.Fatalf("sent at %v and ended with %v", sent, err)
		}
	})
}

var (
	ten   = time.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC)
	truth = workload.Truth{
		Conflicts: 1, Overdue: map[string]bool{"D": true}, Cents: map[string]int64{"2026-01-01T10:00:00Z US": 17_500},
	}
)

// exact returns an output that matches truth, with its revisions out of order.
func exact(t *testing.T) workload.Output {
	const window = `{"window_start":"2026-01-01T10:00:00Z","dimensions":{"country":"US"},`
	dir := t.TempDir()
	for name, text := range map[string]string{
		"results.jsonl": window + `"revenue":"170.00","revision":3,"result_state":"FINAL"}` + "\n" +
			window + `"revenue":"150","revision":1,"result_state":"ON_TIME"}` + "\n",
		"too-late.jsonl":  `{"event_id":"D","event_time":"2026-01-01T10:59:59.999Z","amount":"5","dimensions":{"country":"US"}}` + "\n",
		"conflicts.jsonl": `{"event_id":"A"}` + "\n",
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	out, err := workload.ReadOutput(dir)
	check(t, err)
	return out
}

func TestCheckAcceptsAnExactOutput(t *testing.T) {
	out := exact(t)
	out.Results = append(out.Results, out.Results[1])
	report, err := truth.Check(out)
	check(t, err)
	if want := (workload.Report{Windows: 1, Final: 1, TooLate: 1, Conflicts: 1}); report != want {
		t.Fatalf("got %+v, want %+v", report, want)
	}
}

func TestCheckFindsEveryFault(t *testing.T) {
	another := func(i int, edit func(*workload.Result)) func(*workload.Output) {
		return func(o *workload.Output) {
			r := o.Results[i]
			edit(&r)
			o.Results = append(o.Results, r)
		}
	}
	for want, spoil := range map[string]func(*workload.Output){
		"17501 cents, want 17500":      func(o *workload.Output) { o.Results[0].Revenue = "170.01" },
		"not a whole number of cents":  func(o *workload.Output) { o.Results[0].Revenue = "170.001" },
		"ends as ON_TIME":              func(o *workload.Output) { o.Results = o.Results[1:] },
		" 0 cents, want 17500":         func(o *workload.Output) { o.Results, o.TooLate = nil, nil },
		"17000 cents, want 17500":      func(o *workload.Output) { o.TooLate = nil },
		"too late twice":               func(o *workload.Output) { o.TooLate = append(o.TooLate, o.TooLate[0]) },
		"within the allowed lateness":  func(o *workload.Output) { o.TooLate[0].ID = "C" },
		"2 conflicts, want 1":          func(o *workload.Output) { o.Conflicts++ },
		"1 invalid records, want 0":    func(o *workload.Output) { o.Invalid++ },
		"revision 1 has two contents":  another(1, func(r *workload.Result) { r.Revenue = "151" }),
		"revision 3 has two contents":  another(0, func(r *workload.Result) { r.EventCount++ }),
		"FINAL with 17000 cents and":   another(0, func(r *workload.Result) { r.Revision, r.Revenue = 2, "1" }),
		"from FINAL back to ON_TIME":   another(1, func(r *workload.Result) { r.Revision = 4 }),
		"T11:00:00Z US: 17000 cents, ": another(0, func(r *workload.Result) { r.WindowStart = ten.Add(time.Hour) }),
	} {
		t.Run(want, func(t *testing.T) {
			out := exact(t)
			spoil(&out)
			_, err := truth.Check(out)
			wantError(t, err, want)
		})
	}
}

func TestCheckAtDemandsFinalOnlyOfClosedWindows(t *testing.T) {
	out := exact(t)
	out.Results[0].State = "ON_TIME"
	closes := ten.Add(25 * time.Hour)
	_, err := truth.CheckAt(out, closes.Add(-time.Millisecond))
	check(t, err)
	_, err = truth.CheckAt(out, closes)
	wantError(t, err, "not FINAL")

	out.Results[0].Revenue = "169"
	_, err = truth.CheckAt(out, ten)
	wantError(t, err, "17400 cents")
}

func TestReadOutputRefusesMissingResultsAndTornLines(t *testing.T) {
	dir := t.TempDir()
	_, err := workload.ReadOutput(dir)
	wantError(t, err, "results.jsonl")

	check(t, os.WriteFile(filepath.Join(dir, "results.jsonl"), nil, 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "invalid.jsonl"), []byte(`{"reason":"mal`), 0o600))
	_, err = workload.ReadOutput(dir)
	wantError(t, err, "invalid.jsonl")
}
