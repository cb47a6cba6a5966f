//go:build unix

package dedup

import (
	"context"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/pages"
	"tidemark.dev/tidemark/runtime/statedir"
)

// measure reports the CPU time of the process, kernel and collector included, for each of the units that run does.
func measure(b *testing.B, unit string, run func() (units int)) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.ReportAllocs()
	units, start := 0, cpu()
	for b.Loop() {
		units += run()
	}
	b.ReportMetric(float64(cpu()-start)/float64(units), "cpu-ns/"+unit)
}

func openOnDisk(b *testing.B, memoryBytes int) *Set {
	dir, err := statedir.New(vfs.Default, b.TempDir(), 1)
	check(b, err)
	s, err := Open(dir, nil, memoryBytes)
	check(b, err)
	return s
}

// stream makes batches in which some entries repeat a random earlier ID. IDs arrive a millisecond apart.
type stream struct {
	random  rand.PCG
	next    int
	repeats uint64 // percent
}

func (s *stream) fill(batch []Entry) {
	for i := range batch {
		n := s.next
		if r := s.random.Uint64(); r%100 < s.repeats {
			n = pages.Scale(r, s.next)
		} else {
			s.next++
		}
		batch[i] = entryOf(n, int64(n))
	}
}

// feed gives each set its share of the events, in turn, with every merge that falls due.
func feed(b *testing.B, sets []*Set, streams []stream, events int) {
	batch, verdicts := make([]Entry, 500), make([]Verdict, 500)
	for i := range events / len(batch) {
		s := sets[i%len(sets)]
		streams[i%len(sets)].fill(batch)
		check(b, s.Observe(batch, verdicts))
		if m := s.NextMerge(); m != nil {
			check(b, m.Run(context.Background()))
			s.Finish(m)
			for _, f := range s.Released() {
				check(b, s.dir.Remove(f))
			}
		}
	}
}

// BenchmarkBackfill runs from empty sets to their last flush. Making the events is included.
func BenchmarkBackfill(b *testing.B) {
	for _, c := range []struct{ millions, sets, memoryMiB, repeats int }{
		{10, 4, 64, 3}, {10, 24, 64, 3}, {10, 24, 64, 30}, {72, 1, 3, 3},
	} {
		b.Run(fmt.Sprintf("events=%dM/sets=%d/repeats=%d", c.millions, c.sets, c.repeats), func(b *testing.B) {
			measure(b, "event", func() int {
				sets, streams := make([]*Set, c.sets), make([]stream, c.sets)
				for i := range sets {
					sets[i], streams[i].repeats = openOnDisk(b, c.memoryMiB<<20/c.sets), uint64(c.repeats)
				}
				feed(b, sets, streams, c.millions*1e6)
				var bytes, entries int64
				for _, s := range sets {
					_, err := s.Flush()
					check(b, err)
					setBytes, setEntries := s.Size()
					bytes, entries = bytes+setBytes, entries+setEntries
					s.Close()
				}
				b.ReportMetric(float64(bytes)/float64(entries), "disk-B/ID")
				return c.millions * 1e6
			})
		})
	}
}

// filled returns a set with the IDs [0, ids) in files.
func filled(b *testing.B, ids int) (*Set, []statedir.File) {
	s := openOnDisk(b, 16<<20)
	b.Cleanup(s.Close)
	feed(b, []*Set{s}, make([]stream, 1), ids)
	files, err := s.Flush()
	check(b, err)
	return s, files
}

func BenchmarkHitInFile(b *testing.B) {
	const ids = 2_000_000
	s, _ := filled(b, ids)
	repeats := []stream{{next: ids, repeats: 100}}
	measure(b, "hit", func() int {
		feed(b, []*Set{s}, repeats, 10_000)
		return 10_000
	})
}

func BenchmarkMerge(b *testing.B) {
	const ids = 2_000_000
	s, _ := filled(b, ids)
	measure(b, "ID", func() int {
		m := &Merge{dir: s.dir, inputs: s.files, forgotten: s.forgotten}
		check(b, m.Run(context.Background()))
		check(b, s.dir.Remove(m.output.File.File))
		return ids
	})
}

func BenchmarkOpen(b *testing.B) {
	const ids = 10_000_000
	s, files := filled(b, ids)
	measure(b, "ID", func() int {
		opened, err := Open(s.dir, files, 16<<20)
		check(b, err)
		opened.Close()
		return ids
	})
}

// BenchmarkTiny shows the fixed costs, which a simulation pays most.
func BenchmarkTiny(b *testing.B) {
	entries, verdicts := entriesOf(0, 5), make([]Verdict, 5)
	flush := func() (*harness, []statedir.File) {
		h := newHarness(b, vfs.NewMem(), 400)
		check(b, h.Observe(entries, verdicts))
		return h, h.flush()
	}
	b.Run("flush", func(b *testing.B) {
		measure(b, "file", func() int {
			flush()
			return 1
		})
	})
	b.Run("open", func(b *testing.B) {
		h, files := flush()
		measure(b, "file", func() int {
			check(b, h.open(files, 400))
			return 1
		})
	})
}

// BenchmarkMiss probes the filters of a shard that holds a peak day.
func BenchmarkMiss(b *testing.B) {
	filters, batch := make([]pages.Filter, 12), make([]Entry, passSize)
	var ids stream
	for i := range filters {
		filters[i] = make(pages.Filter, pages.FilterBytes(6_000_000))
		for at := 0; at < len(filters[i]); at += 8 {
			// Five bits in sixteen are set, about as many as in a full filter.
			e := entryOf(at, 0)
			le.PutUint64(filters[i][at:], ids.random.Uint64()&(e.Hi|e.Lo&e.Fingerprint))
		}
	}
	var s sieve
	measure(b, "filter", func() int {
		ids.fill(batch)
		s.fill(batch)
		for i, f := range filters {
			s.match(f, filters[(i+1)%len(filters)])
		}
		return len(batch) * len(filters)
	})
}
