package revenue_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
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

// tallies runs files, and adds up the last revisions of the verdicts by window and column. The window "" is the total.
func tallies(t *testing.T, spec string, files ...string) (map[string]map[string]*big.Rat, filerun.Result) {
	t.Helper()
	pipeline, err := manifest.LoadForFiles([]byte("{apiVersion: tidemark.dev/v1alpha1, kind: RevenuePipeline, metadata: {name: shop}, spec: {emitInterval: 10m, " + spec + "}}"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	result, err := filerun.Run(t.Context(), filerun.Job{
		Config: &control.Config{Name: "shop", Revenue: &pipeline.Spec}, Files: files, Dir: dir,
		Now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), Progress: new(filerun.Progress),
	})
	data, errRead := os.ReadFile(filepath.Join(dir, "verdicts.jsonl"))
	if err != nil || errRead != nil {
		t.Fatal(err, errRead)
	}
	latest := map[[2]string]map[string]json.RawMessage{}
	for line := range strings.Lines(string(data)) {
		var row map[string]json.RawMessage
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		key := [2]string{string(row["window_start"][9:14]), string(row["booked_in"])}
		if string(latest[key]["result_state"]) == `"FINAL"` {
			t.Errorf("a FINAL row is followed by %s", line)
		}
		latest[key] = row
	}
	sums := map[string]map[string]*big.Rat{"": {}}
	for key, row := range latest {
		if sums[key[0]] == nil {
			sums[key[0]] = map[string]*big.Rat{}
		}
		for column, value := range row {
			n, isNumber := new(big.Rat).SetString(strings.Trim(string(value), `"`))
			if !isNumber || n.Sign() == 0 || column == "revision" {
				continue
			}
			for _, window := range []string{"", key[0]} {
				if sums[window][column] == nil {
					sums[window][column] = new(big.Rat)
				}
				sums[window][column].Add(sums[window][column], n)
			}
		}
	}
	return sums, result
}

func TestVerdictsAddUpToTheCountersAndTheMoney(t *testing.T) {
	files, truth, err := workload.WriteFiles(t.TempDir(), workload.Options{Records: 40_000, Seed: 5, Span: 60 * time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range []string{"fields: {arrivalTime: received_at}", "fields: {}"} {
		sums, result := tallies(t, spec, files...)
		total := func(columns ...string) *big.Rat {
			sum := new(big.Rat)
			for _, column := range columns {
				if n := sums[""][column]; n != nil {
					sum.Add(sum, n)
				}
			}
			return sum
		}
		count := func(columns ...string) int64 { return total(columns...).Num().Int64() }
		got := control.Counters{
			Records: int64(truth.Records), Counted: count("on_time_count", "late_count"), TooLate: count("too_late_count"),
			Duplicates: count("duplicate_count"), Conflicts: count("conflict_count"), Invalid: count("invalid_count"), Filtered: count("filtered_count"),
		}
		if v := result.Verdicts; got != result.Counters || v.Late.Count != count("late_count") || v.OnTime.Amount != total("on_time_amount").FloatString(2) {
			t.Errorf("with %s the rows add up to %+v, and the totals are %+v", spec, got, result.Totals)
		}
		var cents int64
		for c := range maps.Values(truth.Cents) {
			cents += c
		}
		if money := total("on_time_amount", "late_amount", "too_late_amount"); got.TooLate > 0 && money.Cmp(big.NewRat(cents, 100)) != 0 {
			t.Errorf("the rows hold %s, want %d cents", money.FloatString(2), cents)
		}
	}
}

func TestAWindowsVerdictsGoOnAfterFinal(t *testing.T) {
	var text strings.Builder
	for _, e := range [][4]string{
		{"a", "01T10:30", "01T10:30", "1"}, {"b", "01T10:10", "01T10:31", "2"}, {"a", "01T10:30", "01T10:32", "1"}, {"a", "01T10:30", "01T10:33", "4"},
		{"c", "01T10:40", "01T10:40", "x"}, {"d", "01T12:00", "01T12:00", "1"}, {"e", "01T10:20", "01T12:01", "8"},
		{"f", "03T12:00", "03T12:00", "1"}, {"g", "01T10:20", "03T12:01", "16"}, {"h", "09T12:00", "09T12:00", "1"}, {"a", "01T10:30", "09T12:01", "1"},
	} {
		fmt.Fprintf(&text, `{"event_id":%q,"event_time":"2026-03-%s:00Z","at":"2026-03-%s:00Z","amount":%q}`+"\n", e[0], e[1], e[2], e[3])
	}
	path := filepath.Join(t.TempDir(), "in.jsonl")
	if err := os.WriteFile(path, []byte(text.String()), 0o666); err != nil {
		t.Fatal(err)
	}
	sums, result := tallies(t, "fields: {arrivalTime: at}", path)
	const want = "map[conflict_amount:4/1 conflict_count:1/1 duplicate_amount:1/1 duplicate_count:1/1 invalid_count:1/1 " +
		"late_amount:8/1 late_count:1/1 on_time_amount:3/1 on_time_count:2/1 too_late_amount:17/1 too_late_count:2/1]"
	if got := fmt.Sprint(sums["01T10"]); got != want || result.Verdicts.Early.Count < 4 || result.Verdicts.OnTime.Count != 5 {
		t.Errorf("the window has %s, and the totals are %+v", got, result.Verdicts)
	}
}
