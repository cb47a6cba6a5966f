package main

import (
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/test/workload/swipes"
)

const fraudSample = "../../config/samples/fraud.yaml"

func TestRunDecidesEverySwipeOnceEvenIfKilled(t *testing.T) {
	g := swipes.NewGenerator(swipes.Messy(20_000))
	files, err := g.WriteFiles(t.TempDir(), 400_000, 30*time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	dir := runWholeAndKilled(t, write(t, "spec.yaml", strings.Replace(read(t, fraudSample), "checkpoints:", "checkpoints:\n    interval: 100ms", 1)), files)
	report, err := g.CheckFiles(dir)
	if c := counters(t, dir); err != nil || report.Declined == 0 || report.TooLate == 0 || c.Records != int64(g.Records) || c.Counted != int64(report.Approved+report.Declined) {
		t.Errorf("%v, %v; the counters are %+v", report, err, c)
	}
}

func TestRunReadsSwipesFromCSV(t *testing.T) {
	dir := t.TempDir()
	summary := succeeds(t, "run", "-f", fraudSample, "-o", dir, write(t, "a.csv", `transaction_id,card_id,timestamp,received_at,lat,lon
A,007,2026-09-24T10:00:00Z,2026-09-24T10:00:00Z,40.7128,-74.0060
B,007,2026-09-24T10:05:00Z,2026-09-24T10:05:00Z,51.5074,-0.1278
C,007,2026-09-24T10:06:00Z,2026-09-24T10:06:00Z,,
`))
	results, invalid := read(t, dir, "results.jsonl"), read(t, dir, "invalid.jsonl")
	if !strings.Contains(results, `"B","card_id":"007","event_time":"2026-09-24T10:05:00Z","decision":"DECLINE"`) || strings.Count(results, "APPROVE") != 1 ||
		!strings.Contains(invalid, "fields.latitude") || !strings.Contains(summary, "1 of the counted swipes are declined") {
		t.Errorf("the run gives\n%s%s%s", results, invalid, summary)
	}
}

func TestACoordinateHasNoThousands(t *testing.T) {
	for _, mark := range []string{",", "."} {
		dir := t.TempDir()
		succeeds(t, "run", "-f", fraudSample, "-o", dir, write(t, "a.csv", strings.ReplaceAll(`transaction_id;card_id;timestamp;received_at;lat;lon
A;7;2026-09-24T10:00:00Z;2026-09-24T10:00:00Z;40,713;-74,006
B;7;2026-09-24T10:05:00Z;2026-09-24T10:05:00Z;51,507;-0,128
`, ",", mark)))
		if results := read(t, dir, "results.jsonl"); !strings.Contains(results, `"other_location":{"lat":40.713,"lon":-74.006}`) {
			t.Errorf("with %q the run gives %s", mark, results)
		}
	}
}

func TestTheOtherCommandsKnowAFraudPipeline(t *testing.T) {
	if out := succeeds(t, "validate", fraudSample); !strings.Contains(out, "is valid") {
		t.Errorf("validate printed %q", out)
	}
	fails(t, "spec.impossibleTravel.maxSpeedMPH", "validate", write(t, "spec.yaml", strings.Replace(read(t, fraudSample), "600", "0", 1)))
	fails(t, "fields.latitude", "validate", write(t, "spec.yaml", strings.Replace(read(t, fraudSample), "latitude: lat", "latitude: a..b", 1)))
	input := write(t, "a.jsonl", `{"transaction_id":"A","card_id":"c","timestamp":"2026-09-24T10:00:00Z","received_at":"2026-09-24T10:00:00Z","lat":1,"lon":2}`)
	if out := succeeds(t, "preview", "-f", fraudSample, input); !strings.HasPrefix(out, "Records: 1 read, 1 counted") || !strings.Contains(out, "fields.cardID") {
		t.Errorf("preview printed %s", out)
	}
	fails(t, "no record is valid", "preview", "-f", fraudSample, write(t, "b.jsonl", strings.Replace(read(t, input), `"lat":1`, `"lat":91`, 1)))
	fails(t, "only a RevenuePipeline", "advise", "-f", fraudSample, input)
}
