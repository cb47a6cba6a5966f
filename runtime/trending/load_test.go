package trending_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/filerun"
	"tidemark.dev/tidemark/runtime/frame"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/test/workload/posts"
)

var start = time.Date(2026, 9, 24, 0, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fileJob writes three hours of posts to four files, and returns a run of them with further fields.
func fileJob(t testing.TB, g *posts.Generator, count int, fields string) filerun.Job {
	pipeline, err := manifest.LoadAnyForFiles(fmt.Appendf(nil, `{apiVersion: tidemark.dev/v1alpha1, kind: TrendingPipeline, metadata: {name: tags},
  spec: {fields: {eventTime: timestamp, %s}, watermark: {outOfOrderness: 10m}, checkpoints: {interval: 100ms}}}`, fields))
	must(t, err)
	job := filerun.Job{Config: new(control.ConfigOf(pipeline)), Dir: t.TempDir(), Now: start.AddDate(0, 0, 1), Progress: new(filerun.Progress)}
	var parts [posts.Partitions][]byte
	for _, record := range g.Records("", count, start, 3*time.Hour) {
		parts[record.Partition] = append(append(parts[record.Partition], record.Value...), '\n')
	}
	dir := t.TempDir()
	for i, content := range parts {
		job.Files = append(job.Files, filepath.Join(dir, fmt.Sprint(i)))
		must(t, os.WriteFile(job.Files[i], content, 0o600))
	}
	return job
}

func TestFilesGiveTheTruth(t *testing.T) {
	for _, fields := range []string{"arrivalTime: received_at", "arrivalTime: received_at, eventID: id", "key: hashtags"} {
		g := posts.NewGenerator(1)
		job := fileJob(t, g, 40_000, fields)
		result, err := filerun.Run(t.Context(), job)
		must(t, err)
		rows, err := os.ReadFile(filepath.Join(job.Dir, "results.jsonl"))
		must(t, err)
		if err := posts.Check(g.Lists(), slices.Collect(bytes.Lines(rows)), job.Now); err != nil || result.Counters.Counted != int64(g.Posts()) {
			t.Errorf("with %s: %v; the counters are %+v", fields, err, result.Counters)
		}
	}
}

func TestAViralKeyMakesNoStraggler(t *testing.T) {
	const shards, count = 24, 100_000
	for _, fields := range []string{"", "eventID: id"} {
		rules, err := load("fields: {eventTime: timestamp, arrivalTime: received_at, " + fields + "}")
		must(t, err)
		origin := engine.Origin{Generation: 1, Shards: shards, Topics: []string{"posts"}, ClosedThrough: engine.None}
		tasks := make([]*engine.Shard, shards)
		for i := range tasks {
			dir, err := statedir.New(vfs.NewMem(), "d", 1)
			must(t, err)
			tasks[i], err = engine.OpenShard(rules, origin, i, engine.NewState(1, engine.Inputs{nil}), engine.Disk{Dir: dir, MemoryBytes: 1 << 20})
			must(t, err)
		}
		var records, received, sent [shards]int
		var frames, viral int
		reader := engine.NewReader(rules.Timing(), origin, engine.FrameBytes, func(i int, in []byte) {
			var decoded frame.Frame
			must(t, decoded.Decode(in, 1))
			out, err := tasks[i].Process(exchange.Message{Offset: tasks[i].State().Offset, Value: in})
			must(t, err)
			records[i], received[i], sent[i] = records[i]+len(decoded.Records), received[i]+len(in), sent[i]+len(out)
			frames, viral = frames+min(1, len(out)), viral+bytes.Count(out, []byte(posts.Viral))
		})
		parser, err := rules.NewParser(decode.JSONFormat)
		must(t, err)
		g, now := posts.NewGenerator(1), start.Add(time.Hour).UnixMilli()
		g.Viral = true
		partition := reader.Add(0, 0, engine.NewInput(0), now)
		for offset := range int64(count) {
			record := decode.Record{Record: source.Record{Offset: offset, Value: g.Next(start.Add(time.Duration(offset) * time.Second / 50_000))}}
			payload, proposal, err := parser.Parse(nil, &record, now)
			must(t, err)
			reader.Propose(partition, offset, 0, payload, proposal, now)
		}
		reader.Flush(rules.Timing().NextEmit(now))

		for name, work := range map[string][shards]int{"records": records, "bytes in": received, "bytes out": sent} {
			total := 0
			for _, n := range work {
				total += n
			}
			ratio := float64(slices.Max(work[:])) * shards / float64(total)
			if t.Logf("{%s}: the busiest shard has %.3f times the mean of %s", fields, ratio, name); !(ratio <= 1.25) {
				t.Fail()
			}
		}
		// The posts lie in seven slides.
		if viral == 0 || viral > 7*frames {
			t.Errorf("{%s}: %d frames tell the merger of the viral key %d times", fields, frames, viral)
		}
	}
}

func TestLimitsOnKeys(t *testing.T) {
	rules, err := load("keys: {normalization: NFKC}")
	must(t, err)
	parser, err := rules.NewParser(decode.JSONFormat)
	must(t, err)
	numbers := func(n int) (list string) {
		for i := range n {
			list += fmt.Sprint(",", i)
		}
		return list[1:]
	}
	for list, reason := range map[string]string{
		`"` + strings.Repeat("x", 256) + `"`:     "",
		`"` + strings.Repeat("x", 257) + `"`:     "more than 256 bytes",
		`"` + strings.Repeat("\uFDFA", 10) + `"`: "more than 256 bytes",
		numbers(256) + "," + numbers(256):        "",
		numbers(257):                             "more than 256 different keys",
		"\"\xff\"":                               "UTF-8",
	} {
		value := fmt.Appendf(nil, `{"event_time":%q,"hashtags":[%s]}`, start.Format(time.RFC3339), list)
		payload, proposal, err := parser.Parse(nil, &decode.Record{Record: source.Record{Value: value, Timestamp: start.UnixMilli()}}, start.UnixMilli())
		if must(t, err); (proposal.Time != engine.None) != (reason == "") || !bytes.Contains(payload, []byte(reason)) {
			t.Errorf("[%.40s...] gives %.100q, want the reason %q", list, payload, reason)
		}
	}
}

func BenchmarkFiles(b *testing.B) {
	const count = 2_000_000
	job := fileJob(b, posts.NewGenerator(1), count, "arrivalTime: received_at")
	job.Config.Trending.Checkpoints.Interval.Duration = 10 * time.Second
	for b.Loop() {
		job.Dir = b.TempDir()
		_, err := filerun.Run(b.Context(), job)
		must(b, err)
	}
	b.ReportMetric(count*float64(b.N)/b.Elapsed().Seconds(), "posts/s")
}
