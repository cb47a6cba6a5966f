// Package dedup remembers which event IDs a shard has seen: the newest in a memory table, the rest in immutable
// files behind in-memory filters. Verdicts depend only on the sequence of Observe and Forget calls, never on when
// flushes, merges or restarts happened. docs/state.md describes the scheme and the file format.
package dedup

import (
	"math"
	"slices"

	"tidemark.dev/tidemark/runtime/pages"
	"tidemark.dev/tidemark/runtime/statedir"
)

// Entry is one sighting of an ID.
type Entry struct {
	Hi, Lo      uint64 // the 128-bit hash of the ID, uniformly distributed
	Fingerprint uint64 // only the low FingerprintBits count
	Time        int64  // Unix ms; the entry is live while Time is above the time given to Forget
}

// FingerprintBits is how much of a fingerprint is kept.
const FingerprintBits = 48

const fingerprintMask = 1<<FingerprintBits - 1

// Verdict says how an entry relates to those before it.
type Verdict uint8

// The verdicts.
const (
	New       Verdict = iota // no live entry has this ID
	Duplicate                // a live entry has this ID and this fingerprint
	Conflict                 // a live entry has this ID and another fingerprint
)

// ages, if not nil, is told of each Duplicate how much later its Time is than the first copy's.
type ages func(age int64)

// repeat judges an entry whose ID is live with a stored one.
func (tell ages) repeat(e, stored *Entry) Verdict {
	if (e.Fingerprint^stored.Fingerprint)&fingerprintMask != 0 {
		return Conflict
	}
	if tell != nil {
		tell(e.Time - stored.Time)
	}
	return Duplicate
}

// passSize is how many entries go through each pass together: enough for their cache misses to overlap,
// few enough that what one pass loads is still cached in the next.
const passSize = 256

// Set is the IDs of one shard. It is for one goroutine, except that Merge.Run may run beside it.
// After an error from Observe or Flush, only Close may be called.
//
// An ID is stored only when no live entry has it, so it has at most one live entry, in the table or in any
// file. That is why the order of lookups does not matter, and why a merge compares no IDs.
type Set struct {
	dir       *statedir.Dir
	table     table
	files     []*file // oldest first
	forgotten int64
	released  []statedir.File
	merge     *Merge // under way
	planned   bool   // NextMerge has looked at the files since they last changed
	page      []byte // scratch for lookups
	sieve     sieve
	ages      ages
}

// TellAges has the set report each Duplicate's Time less that of the first copy.
func (s *Set) TellAges(tell func(age int64)) { s.ages = tell }

// Open loads the filters of files, which are in dir and in the order in which Flush returned them.
// The memory table grows to memoryBytes at most.
func Open(dir *statedir.Dir, files []statedir.File, memoryBytes int) (*Set, error) {
	s := &Set{dir: dir, table: newTable(memoryBytes), forgotten: math.MinInt64}
	for _, stored := range files {
		f, err := load(dir, stored)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.files = append(s.files, f)
	}
	return s, nil
}

// Observe judges entries in order, as if one by one, and remembers the New ones. A repeat never changes what is
// stored. An entry whose Time is already forgotten is New and is not stored. verdicts is as long as entries.
func (s *Set) Observe(entries []Entry, verdicts []Verdict) error {
	// The table is flushed only between passes, so a small table takes small passes or it would never fill.
	step := min(passSize, 1+s.table.limit/8)
	for len(entries) > 0 {
		n := min(step, len(entries))
		if !s.table.reserve(n) {
			if err := s.flushTable(); err != nil {
				return err
			}
		}
		clear(verdicts[:n])
		if err := s.search(entries[:n], verdicts[:n]); err != nil {
			return err
		}
		s.table.observe(entries[:n], verdicts[:n], s.forgotten, s.ages)
		entries, verdicts = entries[n:], verdicts[n:]
	}
	return nil
}

// search gives their verdicts to the entries that are live in a file.
func (s *Set) search(entries []Entry, verdicts []Verdict) (err error) {
	s.sieve.fill(entries)
	for n, f := range slices.Backward(s.files) {
		var next pages.Filter
		if n > 0 {
			next = s.files[n-1].Filter
		}
		for _, i := range s.sieve.match(f.Filter, next) {
			e := &entries[i]
			if verdicts[i] != New || e.Time <= s.forgotten {
				continue
			}
			if verdicts[i], err = f.lookup(e, s.forgotten, &s.page, s.ages); err != nil {
				return err
			}
		}
	}
	return nil
}

// Forget ends the life of every entry whose Time is at most through. An earlier time than before changes nothing.
// The time is not part of the files: the caller stores it with them and calls Forget again after Open.
func (s *Set) Forget(through int64) {
	if through > s.forgotten {
		s.forgotten = through
		s.expire()
	}
}

// expire releases the files that hold nothing live, except those that a merge is reading.
func (s *Set) expire() {
	s.files = slices.DeleteFunc(s.files, func(f *file) bool {
		if f.maxTime > s.forgotten || s.merge != nil && slices.Contains(s.merge.inputs, f) {
			return false
		}
		s.release(f)
		return true
	})
}

func (s *Set) release(f *file) {
	f.Close()
	s.released = append(s.released, f.File.File)
	s.planned = false
}

// Flush writes the live entries of the memory table, if there are any, and returns all live files.
func (s *Set) Flush() ([]statedir.File, error) {
	used := len(s.table.entries)
	if err := s.flushTable(); err != nil {
		return nil, err
	}
	s.table.shrink(used)
	files := make([]statedir.File, len(s.files))
	for i, f := range s.files {
		files[i] = f.File.File
	}
	return files, nil
}

func (s *Set) flushTable() error {
	s.planned = false
	live := dropForgotten(s.table.entries, s.forgotten)
	if len(live) > 0 {
		f, err := write(s.dir, extentOf(live), func(w *writer) error { return w.add(live, w.Pages()) })
		if err != nil {
			return err
		}
		s.files = append(s.files, f)
	}
	s.table.reset()
	return nil
}

// dropForgotten compacts entries in place.
func dropForgotten(entries []Entry, forgotten int64) []Entry {
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Time <= forgotten })
}

// Released returns the files that stopped being live since the last call. The Set never deletes a finished
// file: the caller does, once no upload needs it.
func (s *Set) Released() []statedir.File {
	released := s.released
	s.released = nil
	return released
}

// Size returns what the files and the memory table hold, including forgotten entries that are still there.
func (s *Set) Size() (bytes, entries int64) {
	entries = int64(len(s.table.entries))
	bytes = entries * entryBytes
	for _, f := range s.files {
		bytes += f.Size
		entries += int64(f.count)
	}
	return bytes, entries
}

// Close closes the files without flushing. No merge may be running.
func (s *Set) Close() {
	for _, f := range s.files {
		f.Close()
	}
}
