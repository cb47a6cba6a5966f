package cards

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/pages"
	"tidemark.dev/tidemark/runtime/statedir"
)

var update = flag.Bool("update", false, "rewrite the golden file")

type harness struct {
	*Store
	t testing.TB
}

func (h *harness) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func newHarness(t testing.TB, memoryBytes int) *harness {
	h := &harness{t: t}
	dir, err := statedir.New(vfs.NewMem(), "task", 1)
	h.check(err)
	h.Store, err = Open(dir, nil, memoryBytes)
	h.check(err)
	return h
}

func keyOf(card int) Key { return xxh3.HashString128(strconv.Itoa(card)) }

func (h *harness) fixes(key Key) (fixes []Fix) {
	h.t.Helper()
	known, err := h.History(key)
	h.check(err)
	for i := range known.Len() {
		fixes = append(fixes, known.At(i))
	}
	return fixes
}

func (h *harness) add(key Key, fix Fix) {
	known, err := h.History(key)
	h.check(errors.Join(err, h.Add(key, known, fix)))
}

func (h *harness) flush() []statedir.File {
	files, err := h.Flush()
	h.check(err)
	return files
}

func (h *harness) reopen(files []statedir.File) {
	h.Close()
	next, err := Open(h.dir, files, h.memoryBytes)
	h.check(err)
	next.Forget(h.forgotten)
	h.Store = next
}

func (h *harness) mergeAll() {
	for run, finish := h.Merge(); run != nil; run, finish = h.Merge() {
		h.check(run(h.t.Context()))
		finish()
	}
}

func (h *harness) content(f statedir.File) []byte {
	file, err := h.dir.Open(f)
	h.check(err)
	content, err := io.ReadAll(file)
	h.check(errors.Join(err, file.Close()))
	return content
}

func (h *harness) install(content []byte) []statedir.File {
	w, err := h.dir.Create()
	h.check(err)
	_, err = w.Write(content)
	h.check(err)
	stored, err := w.Finish()
	h.check(err)
	return []statedir.File{stored}
}

func TestFlushesMergesAndRestartsChangeNoAnswer(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		h, model, cards := newHarness(t, 1<<(8+random.IntN(8))), map[Key][]Fix{}, 10+random.IntN(400)
		finish := func() {}
		for now := range int64(1500) {
			key := keyOf(random.IntN(cards))
			if seed%4 == 0 {
				key.Hi &= 3<<62 | 3 // Many keys share their slots' tags and their pages.
			}
			model[key] = slices.DeleteFunc(model[key], func(f Fix) bool { return f.Time <= h.forgotten })
			if got := h.fixes(key); !slices.Equal(got, model[key]) {
				t.Fatalf("seed %d, at %d: got %v, want %v", seed, now, got, model[key])
			}
			fix := Fix{Time: 1000 + now - random.Int64N(600), Latitude: -random.Int32N(90 * Degree), Longitude: random.Int32N(180 * Degree)}
			h.add(key, fix)
			model[key] = append(model[key], fix)
			slices.SortStableFunc(model[key], func(a, b Fix) int { return int(a.Time - b.Time) })

			switch random.IntN(40) {
			case 0:
				h.Forget(now + 500)
			case 1:
				h.flush()
			case 2, 3, 4, 5:
				finish()
				finish = func() {}
				if run, next := h.Merge(); run != nil {
					h.check(run(t.Context()))
					finish = next
				}
			case 6:
				finish()
				finish = func() {}
				h.reopen(h.flush())
			}
			for _, f := range h.Released() {
				h.check(h.dir.Remove(f))
			}
		}
	}
}

func TestFilesAndTheirSizeStayBounded(t *testing.T) {
	const cards, retention = 20_000, 30_000
	h := newHarness(t, 16<<10)
	for now := range 5 * retention {
		h.add(keyOf(now%cards), Fix{Time: int64(now)})
		h.Forget(int64(now - retention))
		h.mergeAll()
		if size, _ := h.Size(); len(h.files) > 16 || size > 4*(cards*historyAt+retention*FixBytes) {
			t.Fatalf("at %d: %d files of %d bytes", now, len(h.files), size)
		}
	}
	for _, f := range h.files {
		if f.keys < f.count*9/10 || f.count > sampleRecords && f.keys > f.count*11/10 {
			t.Errorf("a file laid out for %d cards has %d", f.keys, f.count)
		}
	}
	if got := h.fixes(keyOf(1)); !slices.Equal(got, []Fix{{Time: 6*cards + 1}, {Time: 7*cards + 1}}) {
		t.Errorf("a card has %v", got)
	}
	if h.Forget(5 * retention); len(h.flush()) != 0 {
		t.Error("a file outlives its fixes")
	}
}

func TestAFullHistoryIsThinnedWhereItIsDensest(t *testing.T) {
	h, key := newHarness(t, 1<<20), keyOf(0)
	sparse := []Fix{{Time: 0}, {Time: 1_000_000}, {Time: 2_000_000}}
	for _, fix := range sparse {
		h.add(key, fix)
	}
	for i := range int64(10 * MaxFixes) {
		h.add(key, Fix{Time: 3_000_000 + i})
	}
	got := h.fixes(key)
	if len(got) > MaxFixes || len(got) < MaxFixes*3/4 || !slices.Equal(got[:3], sparse) || got[3].Time != 3_000_000 || got[len(got)-1].Time != 3_000_000+10*MaxFixes-1 {
		t.Errorf("got %v", got)
	}
	if size, _ := h.Size(); size > MaxFixes*(historyAt+MaxFixes*FixBytes) {
		t.Errorf("one card takes %d bytes of the table", size)
	}
}

func TestHopsDoNotHideWhereTheyBegan(t *testing.T) {
	const stay = 20 * 60_000
	for _, hop := range []int32{Degree / 1000, Degree / 50, Degree * 7 / 10} {
		h, key := newHarness(t, 1<<20), keyOf(0)
		for i := range int64(MaxFixes) {
			h.add(key, Fix{Time: i*stay - i*i}) // The last of the stays is the shortest.
		}
		left := h.fixes(key)[MaxFixes-1].Time
		for i := int32(1); i <= min(1000, 60*Degree/hop); i++ {
			h.add(key, Fix{Time: left + int64(i), Latitude: i * hop})
		}
		if !slices.ContainsFunc(h.fixes(key), func(f Fix) bool { return f.Time >= left && f.Latitude < Degree/10 }) {
			t.Errorf("hops of %d leave %v", hop, h.fixes(key))
		}
	}
}

const golden = "testdata/cards-v1.sst"

func goldenFix(n int) Fix {
	return Fix{Time: 1_790_000_000_000 + int64(n), Latitude: -90 * Degree, Longitude: int32(n) * Degree}
}

func TestTheStoredFormStays(t *testing.T) {
	h := newHarness(t, 1<<20)
	for n := range 40 {
		h.add(keyOf(n%20), goldenFix(n))
	}
	if written := h.content(h.flush()[0]); *update {
		h.check(os.WriteFile(golden, written, 0o644))
	}
	content, err := os.ReadFile(golden)
	h.check(err)
	h.reopen(h.install(content))
	for n := range 20 {
		if got := h.fixes(keyOf(n)); !slices.Equal(got, []Fix{goldenFix(n), goldenFix(n + 20)}) {
			t.Errorf("card %d has %v", n, got)
		}
	}
	if _, err := new(file).decodeHeader([]byte{formatVersion + 1}); !errors.Is(err, pages.ErrFormat) {
		t.Errorf("a newer header gives %v", err)
	}
}

func TestADamagedRecordIsAnError(t *testing.T) {
	h := newHarness(t, 1<<20)
	h.add(keyOf(0), goldenFix(1))
	content := h.content(h.flush()[0])
	content[bytes.Index(content, goldenFix(1).Append(nil))]++
	h.reopen(h.install(content))
	_, err := h.History(keyOf(0))
	_, mergeErr := merge(t.Context(), h.dir, h.files, 0)
	for _, err := range []error{err, mergeErr} {
		if corrupt, ok := errors.AsType[*statedir.CorruptError](err); !ok || corrupt.File != h.files[0].File.File {
			t.Errorf("got %v", err)
		}
	}
}
