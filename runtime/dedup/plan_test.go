package dedup

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	second = int64(1000)
	hour   = 3600 * second
)

// sketch stands in for a file of count entries whose times are spread as the given ones are.
func sketch(count int, maxTime int64, times []int64) *file {
	f := &file{}
	f.count, f.maxTime = count, maxTime
	slices.Sort(times)
	for i := range timeSamples {
		f.times = append(f.times, times[(2*i+1)*len(times)/(2*timeSamples)])
	}
	return f
}

func mergeSketches(inputs []*file, forgotten int64) *file {
	count, maxTime := 0, int64(math.MinInt64)
	for _, f := range inputs {
		count, maxTime = count+f.count-f.forgottenEntries(forgotten), max(maxTime, f.maxTime)
	}
	times := []int64{maxTime}
	for _, f := range inputs {
		for _, t := range f.times {
			if t > forgotten {
				times = append(times, slices.Repeat([]int64{t}, 1+32*f.count/max(1, count))...)
			}
		}
	}
	return sketch(max(1, count), maxTime, times)
}

// TestPlanAtFullSize runs the planner on sketches of files, for three retentions of one shard at 20,000 events/s.
func TestPlanAtFullSize(t *testing.T) {
	const peak, tableEntries = 8333, 70_000
	steady := func(int64) int { return peak }
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		name             string
		flushed          func(now int64) int
		every, retention int64
		ahead            int64 // of the one fast clock in each flush
		writes, waste    float64
	}{
		{"steady", steady, 10 * second, 25 * hour, 0, 4.5, 0.12},
		{"fast clocks", steady, 10 * second, 25 * hour, hour, 4.5, 0.16},
		{"fast clocks and short retention", steady, 10 * second, hour, hour, 3.5, 0.2},
		{"day and night", func(now int64) int {
			return int(peak * (0.55 + 0.45*math.Sin(2*math.Pi*float64(now)/float64(24*hour))))
		}, 10 * second, 25 * hour, 0, 4.5, 0.18},
		{"erratic", func(int64) int { return 1 << random.IntN(16) }, 10 * second, 25 * hour, 0, 5, 0.15},
		{"backfill", func(int64) int { return tableEntries }, 84 * second, 25 * hour, 0, 3.5, 0.12},
	} {
		t.Run(c.name, func(t *testing.T) {
			var files []*file
			var flushes []int
			var live, arrived, written, mostFiles, sumFiles int
			var mostWaste, sumWaste float64
			for now := int64(0); now < 3*c.retention; now += c.every {
				n, forgotten := c.flushed(now), now-c.retention
				flushes, live, arrived, written = append(flushes, n), live+n, arrived+n, written+n
				if forgotten >= 0 {
					live -= flushes[forgotten/c.every]
				}
				files = append(files, sketch(n, now+c.ahead, []int64{now - c.every + 1, now}))
				files = slices.DeleteFunc(files, func(f *file) bool { return f.maxTime <= forgotten })
				for run := plan(files, forgotten, tableEntries); run != nil; run = plan(files, forgotten, tableEntries) {
					merged, at := mergeSketches(run, forgotten), slices.Index(files, run[0])
					files, written = slices.Replace(files, at, at+len(run), merged), written+merged.count
				}
				stored := 0
				for _, f := range files {
					stored += f.count
				}
				mostFiles, mostWaste = max(mostFiles, len(files)), max(mostWaste, float64(stored-live)/float64(live))
				sumFiles, sumWaste = sumFiles+len(files), sumWaste+float64(stored-live)/float64(live)
			}
			writes := float64(written) / float64(arrived)
			t.Logf("at most %d files (mean %d), %.2f writes per entry, at most %.1f%% forgotten (mean %.1f%%)",
				mostFiles, sumFiles/len(flushes), writes, 100*mostWaste, 150*sumWaste/float64(len(flushes)))
			if mostFiles >= maxFiles || writes > c.writes || mostWaste > c.waste {
				t.Errorf("want under %d files, %.2f writes and %.0f%% forgotten", maxFiles, c.writes, 100*c.waste)
			}
		})
	}
}

// TestLongRunOfSmallFlushes makes real files for three retentions of 1,000 flushes each.
func TestLongRunOfSmallFlushes(t *testing.T) {
	const perFlush, retained = 40, 1000 * 40
	h := newHarness(t, vfs.NewMem(), 2*perFlush*(entryBytes+slotsPerEntry*slotBytes))
	defer h.Close()
	random := rand.New(rand.NewPCG(1, 2))
	ids, written := 0, 0
	for ; ids < 3*retained; ids += perFlush {
		batch := entriesOf(ids, ids+perFlush)
		h.observe(append(batch, entryOf(max(0, ids-random.IntN(retained+retained/4)), int64(ids))))
		h.forget(int64(ids - retained))
		written += len(h.table.entries)
		h.flush()
		for m := h.NextMerge(); m != nil; m = h.NextMerge() {
			check(t, m.Run(context.Background()))
			written += m.output.count
			h.Finish(m)
		}
		h.removeReleased()
		if _, stored := h.Size(); len(h.files) >= maxFiles || stored > retained*115/100 {
			t.Fatalf("after %d IDs, %d files hold %d entries, of which about %d are live", ids, len(h.files), stored, retained)
		}
	}
	if writes := float64(written) / float64(ids); writes > 3.5 {
		t.Errorf("each entry was written %.2f times", writes)
	}
	h.forget(int64(ids))
	h.checkDirectory()
	if bytes, entries := h.Size(); bytes != 0 || entries != 0 {
		t.Errorf("%d bytes and %d entries outlived the retention", bytes, entries)
	}
}

func TestShortBackfillMergesNothing(t *testing.T) {
	h := newHarness(t, vfs.NewMem(), 1<<20)
	defer h.Close()
	for i := range maxFiles / 2 {
		h.observe(entriesOf(100*i, 100*(i+1)))
		if files := h.flush(); h.NextMerge() != nil {
			t.Fatalf("a merge is due at %d files", len(files))
		}
	}
}
