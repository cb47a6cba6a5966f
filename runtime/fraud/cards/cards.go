// Package cards remembers where each card has been: the latest changes in a memory table, the rest in immutable
// Pebble tables. What it answers depends only on the calls of Add and Forget, never on when flushes, merges or
// restarts happened. docs/state.md describes the files.
package cards

import (
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/statedir"
)

// touchedAhead is how many records a flush loads at once.
const touchedAhead = 32

// Key is the hash of a card's ID.
type Key = xxh3.Uint128

// Store is the cards of one shard. It is for one goroutine, except that a merge may run beside it.
// After an error, only Close may be called.
//
// The newest file that has a card holds its whole history. That never loses its latest fix, so when a record is
// forgotten, so are all the older ones that it hides.
type Store struct {
	dir         *statedir.Dir
	memoryBytes int
	table       table
	files       []*file // oldest first
	merging     []*file
	released    []statedir.File
	forgotten   int64

	page, scratch []byte
	expected      []uint64
}

// Open loads the filters of files, which are in dir and in the order in which Flush returned them.
// The memory table is flushed at memoryBytes.
func Open(dir *statedir.Dir, files []statedir.File, memoryBytes int) (*Store, error) {
	s := &Store{dir: dir, memoryBytes: min(memoryBytes, math.MaxInt32), forgotten: math.MinInt64}
	s.table.reset()
	for _, stored := range files {
		f, err := load(dir, stored)
		if err != nil {
			return nil, err
		}
		s.files = append(s.files, f)
	}
	return s, nil
}

// Expect speeds up the coming calls for some cards, by having their cache misses overlap.
func (s *Store) Expect(keys []Key) {
	s.expected = s.expected[:0]
	for _, key := range keys {
		s.expected = append(s.expected, s.table.slots[s.table.home(key.Hi)])
	}
	s.table.touch(s.expected)
}

// History returns a card's fixes that are not forgotten. It is valid until the next call of any method.
func (s *Store) History(key Key) (_ History, err error) {
	r, _ := s.table.find(key)
	for i := len(s.files) - 1; i >= 0 && r == nil && err == nil; i-- {
		r, err = s.files[i].find(key, &s.page)
	}
	if r == nil {
		return nil, err
	}
	return r.history().after(s.forgotten), nil
}

// Add gives a card one more fix. known is what History has just returned for it.
func (s *Store) Add(key Key, known History, fix Fix) error {
	if fix.Time <= s.forgotten {
		return nil
	}
	s.scratch = known.appendWith(s.scratch[:0], fix)
	if s.table.put(key, s.scratch); s.table.bytes() >= s.memoryBytes {
		return s.flushTable()
	}
	return nil
}

// Forget ends the life of every fix whose time is at most through. An earlier time than before changes nothing.
// The time is not part of the files: the caller stores it with them and calls Forget again after Open.
func (s *Store) Forget(through int64) {
	if through > s.forgotten {
		s.forgotten = through
		s.expire()
	}
}

// Forgotten returns the greatest time given to Forget.
func (s *Store) Forgotten() int64 { return s.forgotten }

// expire releases the files that hold nothing live, except those that a merge is reading.
func (s *Store) expire() {
	s.files = slices.DeleteFunc(s.files, func(f *file) bool {
		if f.newest > s.forgotten || slices.Contains(s.merging, f) {
			return false
		}
		s.release(f)
		return true
	})
}

func (s *Store) release(f *file) {
	f.Close()
	s.released = append(s.released, f.File.File)
}

// Flush writes the memory table, unless it is empty, and returns all live files.
func (s *Store) Flush() ([]statedir.File, error) {
	if err := s.flushTable(); err != nil {
		return nil, err
	}
	files := make([]statedir.File, len(s.files))
	for i, f := range s.files {
		files[i] = f.File.File
	}
	return files, nil
}

func (s *Store) flushTable() error {
	defer s.table.reset()
	if s.table.count == 0 {
		return nil
	}
	slots := s.table.sorted()
	f, err := write(s.dir, len(slots), s.forgotten, func() (r record, _ error) {
		if len(slots)%touchedAhead == 0 {
			s.table.touch(slots[:min(len(slots), touchedAhead)])
		}
		if len(slots) > 0 {
			r, slots = s.table.record(slots[0]), slots[1:]
		}
		return r, nil
	})
	if err == nil {
		s.files = append(s.files, f)
		s.expire()
	}
	return err
}

// Released implements statedir.Table.
func (s *Store) Released() []statedir.File {
	released := s.released
	s.released = nil
	return released
}

// Size implements statedir.Table. A card counts once for each file that has it.
func (s *Store) Size() (bytes, entries int64) {
	bytes, entries = int64(len(s.table.records)), int64(s.table.count)
	for _, f := range s.files {
		bytes, entries = bytes+f.Size, entries+int64(f.count)
	}
	return bytes, entries
}

// Close closes the files without flushing.
func (s *Store) Close() {
	for _, f := range s.files {
		f.Close()
	}
}
