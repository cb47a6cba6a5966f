package dedup

import (
	"context"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"tidemark.dev/tidemark/runtime/statedir"
)

// TestMain fixes the seed of the property test. -rapid.seed=0 picks one at random.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// model is the specification of a Set.
type model struct {
	seen      map[[2]uint64]Entry
	forgotten int64
	// ages sums those of the duplicates.
	ages int64
}

func newModel() *model { return &model{seen: map[[2]uint64]Entry{}, forgotten: math.MinInt64} }

func (m *model) observe(e Entry) Verdict {
	id := [2]uint64{e.Hi, e.Lo}
	first, ok := m.seen[id]
	switch {
	case e.Time <= m.forgotten:
		return New
	case !ok || first.Time <= m.forgotten:
		m.seen[id] = e
		return New
	case first.Fingerprint<<(64-FingerprintBits) == e.Fingerprint<<(64-FingerprintBits):
		m.ages += e.Time - first.Time
		return Duplicate
	}
	return Conflict
}

// tester is what testing.T, testing.B and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// harness drives a Set as a shard does, and compares it with the model.
type harness struct {
	*Set
	t     tester
	fs    vfs.FS
	model *model
	epoch int64
}

const testDir = "state"

func newHarness(t tester, fs vfs.FS, memoryBytes int) *harness {
	h := &harness{t: t, fs: fs, model: newModel()}
	check(t, h.open(nil, memoryBytes))
	return h
}

func (h *harness) open(files []statedir.File, memoryBytes int) error {
	h.epoch++
	dir, err := statedir.New(h.fs, testDir, h.epoch)
	check(h.t, err)
	set, err := Open(dir, files, memoryBytes)
	if err == nil {
		h.Set = set
		h.Forget(h.model.forgotten)
	}
	return err
}

// try fails the test on a wrong verdict, and returns any error.
func (h *harness) try(entries []Entry) error {
	h.t.Helper()
	verdicts := slices.Repeat([]Verdict{Conflict}, len(entries))
	ages := h.model.ages
	h.TellAges(func(age int64) { ages += age })
	if err := h.Observe(entries, verdicts); err != nil {
		return err
	}
	for i, e := range entries {
		if want := h.model.observe(e); verdicts[i] != want {
			h.t.Fatalf("entry %d, %+v: verdict %d, want %d", i, e, verdicts[i], want)
		}
	}
	if ages != h.model.ages {
		h.t.Fatalf("the duplicates' ages add up to %d, want %d", ages, h.model.ages)
	}
	return nil
}

func (h *harness) observe(entries []Entry) {
	h.t.Helper()
	check(h.t, h.try(entries))
}

func (h *harness) forget(through int64) {
	h.model.forgotten = max(h.model.forgotten, through)
	h.Forget(through)
}

func (h *harness) flush() []statedir.File {
	h.t.Helper()
	files, err := h.Flush()
	check(h.t, err)
	return files
}

func (h *harness) removeReleased() {
	for _, f := range h.Released() {
		check(h.t, h.dir.Remove(f))
	}
}

// mergeOf starts a merge of the files [from, to), whether or not it is due.
func (h *harness) mergeOf(from, to int) *Merge {
	h.merge = &Merge{dir: h.dir, inputs: slices.Clone(h.files[from:to]), forgotten: h.forgotten}
	return h.merge
}

// checkDirectory fails unless the directory holds exactly the live files.
func (h *harness) checkDirectory() {
	h.t.Helper()
	var want []string
	for _, f := range h.flush() {
		want = append(want, f.Name)
	}
	h.removeReleased()
	got, err := h.fs.List(testDir)
	check(h.t, err)
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		h.t.Fatalf("the directory holds %v, want %v", got, want)
	}
}

// entryOf returns the entry of the nth ID.
func entryOf(n int, time int64) Entry {
	var r rand.PCG
	r.Seed(uint64(n), uint64(n)*0x9e3779b97f4a7c15)
	return Entry{Hi: r.Uint64(), Lo: r.Uint64(), Fingerprint: r.Uint64(), Time: time}
}

// entriesOf returns the entries of the IDs [from, to), the nth at time n.
func entriesOf(from, to int) []Entry {
	entries := make([]Entry, 0, to-from)
	for n := from; n < to; n++ {
		entries = append(entries, entryOf(n, int64(n)))
	}
	return entries
}

// hashShapes bend the hashes, so that IDs differ in one half only, share a page or sit at the ends of the range.
var hashShapes = []func(e *Entry){
	func(*Entry) {},
	func(e *Entry) { e.Lo = 0 },
	func(e *Entry) { e.Hi, e.Lo = e.Hi&(0xff<<56), e.Lo&1 },
	func(e *Entry) { e.Hi = e.Hi%3 - 1 },
}

func TestSetMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		memory := rapid.SampledFrom([]int{0, 300, 2000, 50_000, 1 << 20})
		h := newHarness(t, vfs.NewMem(), memory.Draw(t, "memory"))
		defer func() { h.Close() }()
		ids := rapid.SampledFrom([]int{5, 300, 20_000}).Draw(t, "ids")
		shape := hashShapes[rapid.IntRange(0, len(hashShapes)-1).Draw(t, "shape")]
		tick := rapid.SampledFrom([]int64{1, 1000, 1 << 30, 1 << 54}).Draw(t, "tick")
		now, ran := int64(-100), false
		finish := func() {
			if h.merge != nil {
				h.Finish(h.merge)
			}
			ran = false
		}
		t.Repeat(map[string]func(*rapid.T){
			"observe": func(t *rapid.T) {
				r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
				entries := make([]Entry, r.IntN(min(3000, 12*h.table.limit)))
				for i := range entries {
					entries[i] = entryOf(r.IntN(ids), (now+r.Int64N(20))*tick)
					entries[i].Fingerprint ^= r.Uint64N(2) << r.IntN(64)
					shape(&entries[i])
				}
				h.observe(entries)
			},
			"forget": func(t *rapid.T) {
				now = min(400, now+rapid.Int64Range(0, 8).Draw(t, "elapsed"))
				h.forget((now + rapid.Int64Range(-10, 5).Draw(t, "lead")) * tick)
				h.removeReleased()
			},
			"flush": func(*rapid.T) { h.flush() },
			"advance a merge": func(t *rapid.T) {
				switch {
				case ran:
					finish()
				case h.merge != nil:
					check(t, h.merge.Run(context.Background()))
					ran = true
				case h.NextMerge() == nil && len(h.files) > 0:
					from := rapid.IntRange(0, len(h.files)-1).Draw(t, "from")
					h.mergeOf(from, rapid.IntRange(from+1, len(h.files)).Draw(t, "to"))
				}
			},
			"restart": func(t *rapid.T) {
				finish()
				h.checkDirectory()
				files := h.flush()
				h.Close()
				check(t, h.open(files, memory.Draw(t, "memory")))
			},
		})
	})
}
