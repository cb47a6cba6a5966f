// Package counts keeps exact counts of keys for each slide of a sliding window, the newest in memory and the rest
// in immutable files, and finds the most frequent keys of any run of slides. An answer depends only on what was
// added, never on when it was written to a file or files were merged. docs/trending.md describes the scheme.
package counts

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"tidemark.dev/tidemark/runtime/statedir"
)

const (
	// leastHead and headPerRank size a part's head, so that it reaches far below the counts that make a list.
	leastHead, headPerRank = 128, 8
	// slideBytes stands for what a slide in memory costs apart from its table.
	slideBytes = 256
	// fanIn files of one level are merged into one of the next.
	fanIn = 8
)

// Store is a statedir.Table. It is for one goroutine, and unusable after an error.
type Store struct {
	dir           *statedir.Dir
	top, headSize int
	// memory is what the fresh parts take, and limit what they may.
	memory, limit int

	// slides are in the order of their starts, and none starts before forgotten.
	slides    []*slide
	forgotten int64
	files     []*file
	merging   []*file
	released  []statedir.File
	above     Table
}

type slide struct {
	start  int64
	fresh  *fresh
	stored []part
}

// Open starts from files that Flush returned. Top will return lists of up to top keys.
func Open(dir *statedir.Dir, files []statedir.File, memoryBytes, top int) (*Store, error) {
	s := &Store{dir: dir, top: top, headSize: max(leastHead, headPerRank*top), limit: memoryBytes, forgotten: math.MinInt64}
	for _, stored := range files {
		f, err := openFile(dir, stored)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.install(f)
	}
	return s, nil
}

// search returns the place of the first slide that starts at a time or later.
func (s *Store) search(start int64) int {
	i, _ := slices.BinarySearchFunc(s.slides, start, func(each *slide, start int64) int { return cmp.Compare(each.start, start) })
	return i
}

func (s *Store) slide(start int64) *slide {
	i := s.search(start)
	if i == len(s.slides) || s.slides[i].start != start {
		s.slides = slices.Insert(s.slides, i, &slide{start: start})
	}
	return s.slides[i]
}

// First returns the start of the first slide that has counts and starts at a time or later.
func (s *Store) First(from int64) (start int64, found bool) {
	if i := s.search(from); i < len(s.slides) {
		return s.slides[i].start, true
	}
	return 0, false
}

// Add adds what Table.Append wrote to the slide that starts at a time, unless that is forgotten.
func (s *Store) Add(start int64, encoded []byte) error {
	if start < s.forgotten {
		return nil
	}
	to := s.slide(start)
	if to.fresh == nil {
		to.fresh, s.memory = new(fresh), s.memory+slideBytes
	}
	f := to.fresh
	before := f.Memory()
	f.summarised, f.sorted = false, nil
	if err := Each(encoded, func(key []byte, count int64) { f.Add(key, count) }); err != nil {
		return err
	}
	if s.memory += f.Memory() - before; s.memory > s.limit {
		return s.spill()
	}
	return nil
}

// Forget drops the slides that start before a time. The files do not hold the time, so call it again after Open.
func (s *Store) Forget(before int64) {
	s.forgotten = max(s.forgotten, before)
	n := s.search(s.forgotten)
	for _, gone := range s.slides[:n] {
		if gone.fresh != nil {
			s.memory -= slideBytes + gone.fresh.Memory()
		}
		for _, stored := range gone.stored {
			stored.(*section).index = nil // Its file may live on for other slides.
		}
	}
	clear(s.slides[:n])
	s.slides = s.slides[n:]
	s.release(func(f *file) bool { return f.newest() < s.forgotten && !slices.Contains(s.merging, f) })
}

func (s *Store) release(unwanted func(*file) bool) {
	s.files = slices.DeleteFunc(s.files, func(f *file) bool {
		if !unwanted(f) {
			return false
		}
		f.close()
		s.released = append(s.released, f.File)
		return true
	})
}

func (s *Store) install(f *file) {
	s.files = append(s.files, f)
	for _, stored := range f.sections {
		if stored.start >= s.forgotten {
			to := s.slide(stored.start)
			to.stored = append(to.stored, stored)
		}
	}
}

// spill moves all that is in memory to one new file.
func (s *Store) spill() error {
	f, err := writeFile(s.dir, 0, s.headSize, func(w *writer) error {
		for _, each := range s.slides {
			if each.fresh == nil {
				continue
			}
			if err := cmp.Or(w.add(&each.fresh.Table), w.endSection(each.start)); err != nil {
				return err
			}
			each.fresh = nil
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.memory = 0
	s.install(f)
	return nil
}

// Flush writes what is in memory, and returns all the files.
func (s *Store) Flush() ([]statedir.File, error) {
	if s.memory > 0 {
		if err := s.spill(); err != nil {
			return nil, err
		}
	}
	files := make([]statedir.File, len(s.files))
	for i, f := range s.files {
		files[i] = f.File
	}
	return files, nil
}

// due returns the oldest files of the first level that has enough for a merge.
func (s *Store) due() []*file {
	if len(s.files) < fanIn || s.merging != nil {
		return nil
	}
	levels := map[int64][]*file{}
	for _, f := range s.files {
		if levels[f.level] = append(levels[f.level], f); len(levels[f.level]) == fanIn {
			return levels[f.level]
		}
	}
	return nil
}

// Merge implements statedir.Table.
func (s *Store) Merge() (run func(context.Context) error, finish func()) {
	inputs := s.due()
	bySlide := map[int64][]part{}
	for _, f := range inputs {
		for _, stored := range f.sections {
			if stored.start >= s.forgotten {
				bySlide[stored.start] = append(bySlide[stored.start], stored)
			}
		}
	}
	if len(bySlide) == 0 {
		return nil, nil
	}
	s.merging = inputs
	var merged *file
	run = func(ctx context.Context) (err error) {
		merged, err = writeFile(s.dir, inputs[0].level+1, s.headSize, func(w *writer) error {
			for _, start := range slices.Sorted(maps.Keys(bySlide)) {
				if err := cmp.Or(sum(ctx, bySlide[start], w.add), w.endSection(start)); err != nil {
					return err
				}
			}
			return nil
		})
		return err
	}
	return run, func() {
		if s.merging = nil; merged != nil {
			s.replace(inputs, merged)
		}
		s.Forget(s.forgotten)
	}
}

func (s *Store) replace(inputs []*file, merged *file) {
	for _, each := range s.slides {
		each.stored = slices.DeleteFunc(each.stored, func(p part) bool { return slices.Contains(inputs, p.(*section).file) })
	}
	s.release(func(f *file) bool { return slices.Contains(inputs, f) })
	s.install(merged)
}

// Released implements statedir.Table.
func (s *Store) Released() (released []statedir.File) {
	released, s.released = s.released, nil
	return released
}

// Size implements statedir.Table. A key is an entry in each part that has it.
func (s *Store) Size() (bytes, entries int64) {
	for _, f := range s.files {
		bytes, entries = bytes+f.Size, entries+f.entries
	}
	for _, each := range s.slides {
		if each.fresh != nil {
			entries += int64(each.fresh.len())
		}
	}
	return bytes + int64(s.memory), entries
}

// Close implements statedir.Table.
func (s *Store) Close() {
	for _, f := range s.files {
		f.close()
	}
}
