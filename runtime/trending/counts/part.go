package counts

import (
	"context"
	"math"
	"slices"
)

// part is some of one slide's counts: those in memory, or those in one file. A key may be in several parts.
type part interface {
	len() int
	summary(headSize int) (*summary, error)
	// lookUp may be called after summary.
	lookUp(hash uint64, key []byte) (int64, error)
	read() cursor
}

// cursor adds to a table the keys that it has not yet added, up to and including a hash.
type cursor func(through uint64, to *Table) error

// summary has a part's most frequent keys. Every key that is not in head has a count of at most bound.
type summary struct {
	head  Table
	bound int64
}

// offer takes a key with its whole count.
func (s *summary) offer(e *entry, from *Table, headSize int) {
	if e.Value > s.bound {
		if s.head.add(e.Hash, from.Key(e), e.Value); len(s.head.Entries) > 4*headSize {
			s.trim(headSize)
		}
	}
}

func (s *summary) trim(headSize int) {
	all := s.head
	if len(all.Entries) <= headSize {
		return
	}
	counts := make([]int64, len(all.Entries))
	for i, e := range all.Entries {
		counts[i] = e.Value
	}
	slices.Sort(counts)
	s.head, s.bound = Table{}, counts[len(counts)-1-headSize]
	for i := range all.Entries {
		s.offer(&all.Entries[i], &all, headSize)
	}
}

// fresh is the part of a slide that is in memory.
type fresh struct {
	Table
	summed summary
	// A change of the table clears these two.
	summarised bool
	sorted     []entry
}

func (f *fresh) len() int { return len(f.Entries) }

func (f *fresh) summary(headSize int) (*summary, error) {
	if !f.summarised {
		// Counts only rise, so the last bound excludes nothing that belongs in the head.
		f.summed.head.Reset()
		for i := range f.Entries {
			f.summed.offer(&f.Entries[i], &f.Table, headSize)
		}
		f.summed.trim(headSize)
		f.summarised = true
	}
	return &f.summed, nil
}

func (f *fresh) lookUp(hash uint64, key []byte) (int64, error) { return f.Get(hash, key), nil }

func (f *fresh) read() cursor {
	if f.sorted == nil {
		f.sorted = f.byHash(nil)
	}
	rest := f.sorted
	return func(through uint64, to *Table) error {
		for ; len(rest) > 0 && rest[0].Hash <= through; rest = rest[1:] {
			to.add(rest[0].Hash, f.Key(&rest[0]), rest[0].Value)
		}
		return nil
	}
}

// sumEntries is how many entries sum adds up at a time: few enough to stay in the processor's cache.
const sumEntries = 8 << 10

// sum adds up parts, one range of hashes after another. Each key is in one of the tables that it visits.
func sum(ctx context.Context, parts []part, visit func(*Table) error) error {
	cursors, entries := make([]cursor, len(parts)), 0
	for i, p := range parts {
		cursors[i], entries = p.read(), entries+p.len()
	}
	var table Table
	ranges := uint64(entries/sumEntries + 1)
	for left := ranges; left > 0; left-- {
		table.Reset()
		for _, advance := range cursors {
			if err := advance(math.MaxUint64-(left-1)*(math.MaxUint64/ranges), &table); err != nil {
				return err
			}
		}
		if err := visit(&table); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
