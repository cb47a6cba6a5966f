package counts

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/wire"
)

var update = flag.Bool("update", false, "write the golden file again")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDir(t testing.TB, fs vfs.FS, path string) *statedir.Dir {
	dir, err := statedir.New(fs, path, 1)
	must(t, err)
	return dir
}

func open(t testing.TB, dir *statedir.Dir, files []statedir.File, memory, top int) *Store {
	t.Helper()
	s, err := Open(dir, files, memory, top)
	must(t, err)
	return s
}

// tidy runs the merges that are due and removes what they release.
func tidy(t testing.TB, s *Store) {
	for run, finish := s.Merge(); run != nil; run, finish = s.Merge() {
		must(t, run(t.Context()))
		finish()
	}
	for _, f := range s.Released() {
		must(t, s.dir.Remove(f))
	}
}

// model counts by slide and key in the plainest way.
type model map[int64]map[string]int64

func (m model) top(from, to int64, n int) (top []Count) {
	totals := map[string]int64{}
	for start := from; start < to; start++ {
		for key, count := range m[start] {
			totals[key] += count
		}
	}
	for key, count := range totals {
		top = append(top, Count{key, count})
	}
	slices.SortFunc(top, rank)
	return top[:min(n, len(top))]
}

func TestListsAreExactWhereverTheCountsAre(t *testing.T) {
	const window = 6
	var proofs, sums, merges int
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		top, memory := []int{1, 3, 10}[random.IntN(3)], []int{1, 8 << 10, 1 << 20}[random.IntN(3)]
		// Small heads bring counts near the bounds, where a wrong proof would show.
		headSize, keys := []int{1, 4, 16, leastHead}[random.IntN(4)], []uint64{5, 40, 3000}[random.IntN(3)]
		zipf := rand.NewZipf(random, 1.05+random.Float64(), 1, keys)
		draw := []func(now int64) uint64{
			func(int64) uint64 { return random.Uint64N(keys) },
			func(int64) uint64 { return zipf.Uint64() },
			func(now int64) uint64 { return zipf.Uint64() + uint64(now) },
		}[random.IntN(3)]

		dir, want := newDir(t, vfs.NewMem(), "d"), model{}
		s := open(t, dir, nil, memory, top)
		var now int64
		finish := func() {}
		for step := range 150 {
			s.headSize = headSize
			switch action := random.IntN(20); {
			case action < 9:
				var table Table
				start := now - random.Int64N(window+2)*random.Int64N(2)
				if want[start] == nil {
					want[start] = map[string]int64{}
				}
				for range 1 + random.IntN(400) {
					key := "k" + strconv.FormatUint(draw(now), 10)
					table.Add([]byte(key), 1)
					want[start][key]++
				}
				must(t, s.Add(start, table.Append(nil)))
			case action < 11:
				now++
				s.Forget(now - window)
			case action < 13:
				// A merge stays unfinished over the next steps, as it does in a worker.
				finish()
				finish = func() {}
				if run, end := s.Merge(); run != nil {
					must(t, run(t.Context()))
					finish, merges = end, merges+1
				}
			case action < 14:
				finish()
				finish = func() {}
				files, err := s.Flush()
				must(t, err)
				for _, f := range s.Released() {
					must(t, dir.Remove(f))
				}
				s.Close()
				s = open(t, dir, files, memory, top)
				s.Forget(now - window)
			default:
				from := now - random.Int64N(window+1)
				got, err := s.Top(from, from+window)
				if must(t, err); !slices.Equal(got, want.top(from, from+window, top)) {
					t.Fatalf("seed %d, step %d:\n got %v\nwant %v", seed, step, got, want.top(from, from+window, top))
				}
				if _, proven, _ := s.topOfHeads(s.parts(from, from+window)); proven {
					proofs++
				} else {
					sums++
				}
			}
		}
		finish()
		s.Forget(now + 1)
		if bytes, entries := s.Size(); bytes != 0 || entries != 0 {
			t.Fatalf("seed %d: %d bytes and %d entries outlive their slides", seed, bytes, entries)
		}
	}
	if proofs < 100 || sums < 100 || merges < 20 {
		t.Errorf("only %d lists came from heads and %d from sums, after %d merges", proofs, sums, merges)
	}
}

// addUnique adds keys that occur once, a thousand at a time, and calls between after each thousand.
func addUnique(t testing.TB, s *Store, start int64, keys int, between func()) {
	var encoded, key []byte
	for i := range keys {
		key = strconv.AppendInt(append(key[:0], "tag"...), start*int64(keys)+int64(i), 10)
		if encoded = appendCount(encoded, key, 1); i%1000 == 999 {
			must(t, s.Add(start, encoded))
			encoded = encoded[:0]
			between()
		}
	}
}

func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMillionsOfKeysFitInBoundedMemory(t *testing.T) {
	const slides, keys, memory = 10, 200_000, 2 << 20
	s := open(t, newDir(t, vfs.Default, t.TempDir()), nil, memory, 3)
	defer s.Close()
	before, most := heap(), 0
	for start := range int64(slides) {
		addUnique(t, s, start, keys, func() { tidy(t, s) })
		// It is as rare as any in each slide, so only exact counts of all keys can find it.
		must(t, s.Add(start, appendCount(nil, []byte("steady"), 1)))
		most = max(most, heap())
	}
	got, err := s.Top(0, slides)
	if must(t, err); !slices.Equal(got, []Count{{"steady", slides}, {"tag0", 1}, {"tag1", 1}}) {
		t.Errorf("the list is %v", got)
	}
	if grown := max(most, heap()) - before; grown > 2*memory {
		t.Errorf("%d keys take %d bytes of memory, with a limit of %d", slides*keys, grown, memory)
	}
	if len(s.files) > 2*fanIn {
		t.Errorf("there are %d files", len(s.files))
	}
}

func TestFlushKeepsTheFilesThatItHas(t *testing.T) {
	s := open(t, newDir(t, vfs.NewMem(), "d"), nil, 1<<20, 1)
	var earlier []statedir.File
	for i, want := range []int{1, 1, 2} {
		if want > len(earlier) {
			must(t, s.Add(0, appendCount(nil, []byte("a"), 1)))
		}
		files, err := s.Flush()
		if must(t, err); len(files) != want || !slices.Equal(files[:len(earlier)], earlier) {
			t.Fatalf("flush %d gives %v after %v", i, files, earlier)
		}
		earlier = files
	}
}

// sample returns a file of two slides, of which the first has two blocks.
func sample(t *testing.T) []byte {
	s := open(t, newDir(t, vfs.NewMem(), "d"), nil, 1<<20, 2)
	for i := range int64(500) {
		must(t, s.Add(-60_000, appendCount(nil, fmt.Append(nil, "tag", i), 1+i)))
	}
	must(t, s.Add(0, appendCount(appendCount(nil, []byte("tag7"), 900), []byte("日本"), 2)))
	files, err := s.Flush()
	must(t, err)
	file, err := s.dir.Open(files[0])
	must(t, err)
	content, err := io.ReadAll(file)
	must(t, err)
	return content
}

// readAll opens a file's content, and reads it both by its index and from end to end.
func readAll(t *testing.T, content []byte) ([]Count, error) {
	dir := newDir(t, vfs.NewMem(), "d")
	w, err := dir.Create()
	must(t, err)
	_, err = w.Write(content)
	must(t, err)
	stored, err := w.Finish()
	must(t, err)
	s, err := Open(dir, []statedir.File{stored}, 1, 2)
	if err != nil {
		return nil, err
	}
	top, err := s.Top(-60_000, 1)
	return top, errors.Join(err, sum(t.Context(), s.parts(-60_000, 1), func(*Table) error { return nil }))
}

func TestTheFormatStays(t *testing.T) {
	const path = "testdata/format1"
	if *update {
		must(t, os.WriteFile(path, sample(t), 0o644))
	}
	golden, err := os.ReadFile(path)
	must(t, err)
	if got, err := readAll(t, golden); err != nil || !slices.Equal(got, []Count{{"tag7", 908}, {"tag499", 500}}) {
		t.Errorf("the golden file gives %v, %v", got, err)
	}
	if !slices.Equal(sample(t), golden) {
		t.Error("the same counts now make another file")
	}
}

func TestDamageIsNoticed(t *testing.T) {
	content := sample(t)
	for at := 0; at < len(content); at += 1 + (len(content)-at)/50 {
		flipped := slices.Clone(content)
		flipped[at] ^= 0x40
		for _, damaged := range [][]byte{flipped, content[:at]} {
			_, err := readAll(t, damaged)
			if _, noticed := errors.AsType[*statedir.CorruptError](err); !noticed {
				t.Fatalf("damage at byte %d of %d gives %v", at, len(damaged), err)
			}
		}
	}
}

func TestAnUnknownFormatIsRefused(t *testing.T) {
	_, err := writeFile(newDir(t, vfs.NewMem(), "d"), 0, 1, func(w *writer) error {
		w.directory = wire.AppendUint(nil, formatVersion+1)
		return nil
	})
	if fault.ReasonOf(err) != fault.StateIncompatible {
		t.Errorf("got %v", err)
	}
}

// BenchmarkTop ranks an hour of slides, with and without keys that stand out.
func BenchmarkTop(b *testing.B) {
	const slides, keys = 60, 50_000
	for _, leaders := range []int64{10, 0} {
		b.Run(fmt.Sprintf("%d keys and %d leaders", slides*keys, leaders), func(b *testing.B) {
			s := open(b, newDir(b, vfs.Default, b.TempDir()), nil, 4<<20, 10)
			defer s.Close()
			for start := range int64(slides) {
				addUnique(b, s, start, keys, func() { tidy(b, s) })
				for i := range leaders {
					must(b, s.Add(start, appendCount(nil, fmt.Append(nil, "leader", i), 100+i)))
				}
			}
			for b.Loop() {
				_, err := s.Top(0, slides)
				must(b, err)
			}
		})
	}
}
