package batch

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zeebo/xxh3"
)

func mix(n int) uint64 { return xxh3.Hash(binary.LittleEndian.AppendUint64(nil, uint64(n))) }

// gather processes a shuffle, and checks that no hash comes twice and no bucket exceeds its share of memory.
func gather(t *testing.T, s *Shuffle) map[uint64][]string {
	t.Helper()
	var mu sync.Mutex
	got := map[uint64][]string{}
	keep := func(records []string) error {
		mu.Lock()
		defer mu.Unlock()
		hash := binary.LittleEndian.Uint64([]byte(records[0]))
		if got[hash] != nil {
			return fmt.Errorf("hash %x came twice", hash)
		}
		got[hash] = records
		return nil
	}
	err := s.Process(t.Context(), func() func(*Bucket) error {
		var grouper Grouper
		return func(b *Bucket) error {
			if b.Hot {
				var records []string
				err := b.Each(func(_ uint64, record []byte) error { records = append(records, string(record)); return nil })
				return errors.Join(err, keep(records))
			}
			if b.Bytes > s.MemoryBytes/4/int64(s.Workers) {
				return fmt.Errorf("a bucket of %d bytes", b.Bytes)
			}
			return grouper.Each(b, func(group [][]byte) error {
				var records []string
				for _, record := range group {
					records = append(records, string(record))
				}
				return keep(records)
			})
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestEveryRecordMeetsItsLikeWhateverTheMemory(t *testing.T) {
	const records = 20_000
	for name, c := range map[string]struct {
		memory int64
		hash   func(rng *rand.Rand) uint64
		expect func(Stats) bool
	}{
		"in memory": {64 << 20, func(r *rand.Rand) uint64 { return mix(r.IntN(records)) }, func(s Stats) bool { return s == Stats{} }},
		"spilled":   {256 << 10, func(r *rand.Rand) uint64 { return mix(r.IntN(records)) }, func(s Stats) bool { return s.SpilledBytes > 0 && s.Hot == 0 }},
		"split":     {32 << 10, func(r *rand.Rand) uint64 { return mix(r.IntN(records)) }, func(s Stats) bool { return s.Splits > fanOut/2 }},
		"one hot hash": {1 << 20, func(r *rand.Rand) uint64 { return mix(max(0, r.IntN(records)-records/3)) },
			func(s Stats) bool { return s.Splits == 1 && s.Hot == 1 }},
		"hashes that differ in their last bits": {32 << 10, func(r *rand.Rand) uint64 { return r.Uint64N(20) }, func(s Stats) bool { return s.Hot == 20 }},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := New(Options{MemoryBytes: c.memory, Dir: dir, Workers: 2})
			defer s.Close()
			rng, want, w := rand.New(rand.NewPCG(1, 2)), map[uint64][]string{}, s.Writer()
			for i := range records {
				hash := c.hash(rng)
				record := fmt.Appendf(binary.LittleEndian.AppendUint64(nil, hash), "%d", i)
				if i%5000 == 0 {
					record = append(record, make([]byte, 2000)...)
				}
				want[hash] = append(want[hash], string(record))
				if err := w.Add(hash, record); err != nil {
					t.Fatal(err)
				}
			}
			if err := w.Flush(); err != nil {
				t.Fatal(err)
			}
			if got := gather(t, s); !reflect.DeepEqual(got, want) {
				t.Errorf("got %d groups, want %d, or their records differ", len(got), len(want))
			}
			if !c.expect(s.Stats()) {
				t.Errorf("stats: %+v", s.Stats())
			}
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("%s has a name on disk", left[0].Name())
			}
		})
	}
}

func TestWritersRunConcurrently(t *testing.T) {
	s := New(Options{MemoryBytes: 256 << 10, Dir: t.TempDir(), Workers: 4})
	defer s.Close()
	var writers sync.WaitGroup
	for writer := range byte(4) {
		writers.Go(func() {
			w := s.Writer()
			for i := range 5000 {
				if err := w.Add(mix(i), append(binary.LittleEndian.AppendUint64(nil, mix(i)), writer)); err != nil {
					t.Error(err)
				}
			}
			if err := w.Flush(); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	got := gather(t, s)
	for i := range 5000 {
		if records := slices.Compact(slices.Sorted(slices.Values(got[mix(i)]))); len(records) != 4 {
			t.Fatalf("key %d has %d different records, want 4", i, len(records))
		}
	}
}

func TestFailuresAreReturned(t *testing.T) {
	s := New(Options{Dir: filepath.Join(t.TempDir(), "absent")})
	w := s.Writer()
	if err := errors.Join(w.Add(1, []byte("a")), w.Flush()); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("spilling to a missing directory: %v", err)
	}

	s = New(Options{MemoryBytes: 1 << 20})
	w = s.Writer()
	if err := errors.Join(w.Add(1, []byte("a")), w.Flush()); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Process(ctx, func() func(*Bucket) error { return func(*Bucket) error { return nil } }); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}
