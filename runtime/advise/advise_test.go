package advise

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/filerun"
	"tidemark.dev/tidemark/runtime/revenue"
	"tidemark.dev/tidemark/runtime/sample"
)

var start = time.Date(2026, 9, 24, 0, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func manifestOf(spec string) []byte {
	return must(yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: tidemark.dev/v1alpha1, kind: RevenuePipeline, metadata: {name: p}, spec: {%s}}", spec)))
}

func configOf(text []byte) *control.Config {
	return &control.Config{Name: "p", Revenue: &must(manifest.LoadForFiles(text)).Spec}
}

func write(t *testing.T, lines []string) string {
	path := filepath.Join(t.TempDir(), "in")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func adviseOn(t *testing.T, text []byte, files []string, target Target, maxIDs int) (*Advice, error) {
	config := configOf(text)
	rules := must(revenue.New(config.Revenue))
	s := must(sample.Files(files, rules.Events().Files()))
	defer s.Close()
	return run(t.Context(), sample.Job{Config: config, Workload: rules, Format: decode.JSONFormat, Sample: s, Files: true, Now: start.AddDate(1, 0, 0)}, target, maxIDs)
}

const events = 20_000

// generate writes two days of purchases to two files, and returns their revenue. A tenth are late, and a tenth
// are sent again, by anything from a second to a day.
func generate(t *testing.T) (files []string, revenue float64) {
	random := rand.New(rand.NewPCG(1, 2))
	long := func() time.Duration { return time.Duration(math.Pow(86400, random.Float64())) * time.Second }
	var lines [2][]string
	for id := range events {
		arrival, amount := start.Add(48*time.Hour*time.Duration(id/10)/(events/10)+time.Duration(id%10)*8*time.Second).Truncate(time.Second), 1+random.IntN(100)
		at := arrival
		if revenue += float64(amount); random.IntN(10) == 0 {
			at = at.Add(-long())
		}
		for copies := 1 + random.IntN(10)/9; copies > 0 && arrival.Before(start.Add(48*time.Hour)); copies, arrival = copies-1, arrival.Add(long()) {
			file := random.IntN(2)
			lines[file] = append(lines[file], fmt.Sprintf(`{"at":%d,"event_id":%d,"event_time":%d,"amount":%d}`, arrival.Unix(), id, at.Unix(), amount))
		}
	}
	for _, file := range lines {
		slices.Sort(file)
		files = append(files, write(t, file))
	}
	return files, revenue
}

const timed = "fields: {arrivalTime: at}"

func TestThePatchDoesWhatTheAdviceSays(t *testing.T) {
	files, total := generate(t)
	for _, target := range []Target{{0.99, 0.999, 0}, {0.9, 0.995, 0.02}} {
		original := manifestOf(timed + ", deduplication: {retention: 10m}")
		advice := must(adviseOn(t, original, files, target, maxIDs))
		r := advice.Recommended
		if r.OnTime < target.OnTime || 1-r.TooLate < target.Complete || r.Twice > target.Twice || r.FullRetention != (target.Twice == 0) {
			t.Errorf("%+v misses %+v", r, target)
		}
		cheaper := func(choices []Choice, meets func(Choice) bool) bool {
			return slices.ContainsFunc(choices[:slices.IndexFunc(choices, func(c Choice) bool {
				return c.OutOfOrderness == r.OutOfOrderness && c.AllowedLateness == r.AllowedLateness
			})], meets)
		}
		if cheaper(advice.ByOutOfOrderness, func(c Choice) bool { return c.OnTime >= target.OnTime }) ||
			cheaper(advice.ByLateness, func(c Choice) bool { return 1-c.TooLate >= target.Complete }) {
			t.Errorf("a shorter setting than %+v meets %+v", r, target)
		}

		// A real run takes a retry that it has forgotten for a first copy, so only its sum of revenue compares.
		for text, c := range map[string]Choice{string(original): advice.Current, string(must(jsonpatch.MergePatch(original, must(json.Marshal(advice.Patch))))): r} {
			job := filerun.Job{Config: configOf([]byte(text)), Files: files, Dir: t.TempDir(), Now: start.AddDate(1, 0, 0), Progress: new(filerun.Progress)}
			v := must(filerun.Run(t.Context(), job)).Verdicts
			share := func(sum control.Sum) float64 { return must(json.Number(sum.Amount).Float64()) / total }
			pairs := [][2]float64{{share(v.OnTime) + share(v.Late), c.OnTime + c.Corrected + c.Twice}}
			if c.FullRetention {
				pairs = append(pairs, [2]float64{share(v.OnTime), c.OnTime}, [2]float64{share(v.Late), c.Corrected})
			}
			for _, pair := range pairs {
				if math.Abs(pair[0]-pair[1]) > 0.0003 {
					t.Errorf("under %+v, a run and the advice give %v", c, pairs)
				}
			}
		}
		if want := events * time.Duration(r.Retention+r.OnTimeAfter).Hours() / 48; math.Abs(float64(r.IDs)/want-1) > 0.05 || math.Abs(float64(r.StateBytes-27*r.IDs)) > 27 {
			t.Errorf("%+v, want about %.0f IDs", r, want)
		}
		if text := must(advice.Text()); strings.Count(text, "<- recommended") != 3 || !strings.HasSuffix(text, string(must(yaml.Marshal(advice.Patch)))) {
			t.Error(text)
		}
	}
}

func TestFollowingFewerIDsGivesAboutTheSame(t *testing.T) {
	files, _ := generate(t)
	all, some := must(adviseOn(t, manifestOf(timed), files, Target{}, maxIDs)), must(adviseOn(t, manifestOf(timed), files, Target{}, events/5))
	if all.FollowedIDs != events || some.FollowedIDs > events/2 {
		t.Errorf("followed %d and %d IDs", all.FollowedIDs, some.FollowedIDs)
	}
	for _, pair := range [][2]float64{
		{float64(all.Current.IDs), float64(some.Current.IDs)}, {float64(all.RetryAge.Events), float64(some.RetryAge.Events)}, {all.Current.Corrected, some.Current.Corrected},
	} {
		if math.Abs(pair[1]/pair[0]-1) > 0.2 {
			t.Errorf("%v became %v", pair[0], pair[1])
		}
	}
}

func TestQuantilesAreCloseAndNeverLow(t *testing.T) {
	for _, step := range []int64{1, 7, 1_000_003} {
		var s spread
		for i := range int64(1000) {
			s.add((i+1)*step, 1, 0)
		}
		for share, rank := range map[float64]int64{0.0005: 1, 0.1: 100, 0.5: 500, 0.999: 999, 1: 1000} {
			if got, want := s.quantile(share), rank*step; got < want || got > want+want/64 {
				t.Errorf("quantile %v is %d, want %d", share, got, want)
			}
		}
	}
}

func TestStateIsSizedForTheBusiestPeriod(t *testing.T) {
	const hour = 3_600_000
	var r rate
	for minute := range int64(48 * 60) {
		if r.add(minute*60_000, 1); minute/60 == 30 {
			r.add(minute*60_000, 99)
		}
	}
	for period, want := range map[int64]float64{hour: 6000, 24 * hour: 6000 + 23*60, 96 * hour: 2 * (6000 + 47*60)} {
		if got := r.peak(period, 48*hour); math.Abs(got/want-1) > 0.02 || len(r.counts) > maxSteps {
			t.Errorf("%d hours hold %v IDs in %d steps, want %v", period/hour, got, len(r.counts), want)
		}
	}
}

func TestASampleThatSaysLittle(t *testing.T) {
	line := func(id, amount int) string {
		return fmt.Sprintf(`{"event_id":%d,"event_time":%d,"at":%[2]d,"amount":%d}`, id, start.Unix()+int64(id), amount)
	}
	for _, c := range []struct {
		spec, want string
		lines      []string
	}{
		{timed, "no record", nil},
		{"", "set fields.arrivalTime", []string{line(1, 1)}},
		{timed, "is missing", []string{"{}"}},
		{timed + `, input: {filter: "false"}`, "every record is filtered", []string{line(1, 1)}},
		{timed, "the same moment", []string{line(1, 1)}},
		{timed, "every amount is zero", []string{line(1, 0), line(2, 0)}},
		{timed, "The sample covers 1s", []string{line(1, 1), line(2, -1)}},
		{timed, "too few to check a target of 99.9%", []string{line(1, 1), line(100_000, 1)}},
		{timed, "outOfOrderness: 1m\n  window:\n    allowedLateness: 24h\n", []string{line(1, 1), line(100_000, 1)}},
		{timed, "bulk load", []string{`{"event_id":1,"event_time":1790200000,"at":1790208000,"amount":1}`, `{"event_id":2,"event_time":1790204000,"at":1790208001,"amount":1}`}},
		{timed, "LogAppendTime", []string{line(1, 1), line(2, 1)}},
	} {
		advice, err := adviseOn(t, manifestOf(c.spec), []string{write(t, c.lines)}, Target{0.99, 0.999, 0}, maxIDs)
		said := fmt.Sprint(err)
		if err == nil {
			said = must(advice.Text())
		}
		if !strings.Contains(said, c.want) {
			t.Errorf("want %q in %s", c.want, said)
		}
	}
}
