package counts

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// Count is a key and how often it occurred.
type Count struct {
	Key   string
	Count int64
}

// rank orders by falling count, and ties by key.
func rank(a, b Count) int {
	if a.Count != b.Count {
		return cmp.Compare(b.Count, a.Count)
	}
	return strings.Compare(a.Key, b.Key)
}

// ranking keeps the best of the keys that it is offered.
type ranking struct {
	size int
	best []Count
	// last is what a key must beat, once more than size have been offered.
	last Count
}

func (r *ranking) offer(t *Table, bonus int64) {
	for i := range t.Entries {
		e := &t.Entries[i]
		count := e.Value + bonus
		if count < r.last.Count || count == r.last.Count && string(t.Key(e)) > r.last.Key {
			continue
		}
		if r.best = append(r.best, Count{string(t.Key(e)), count}); len(r.best) >= 2*r.size {
			r.last = r.sorted()[r.size-1]
		}
	}
}

func (r *ranking) sorted() []Count {
	slices.SortFunc(r.best, rank)
	r.best = r.best[:min(len(r.best), r.size)]
	return r.best
}

func (s *Store) parts(from, to int64) (parts []part) {
	for _, each := range s.slides[s.search(from):s.search(to)] {
		if parts = append(parts, each.stored...); each.fresh != nil {
			parts = append(parts, each.fresh)
		}
	}
	return parts
}

// Top returns the most frequent keys of the slides that start in [from, to), best first and ties by key.
func (s *Store) Top(from, to int64) ([]Count, error) {
	parts := s.parts(from, to)
	if top, proven, err := s.topOfHeads(parts); proven || err != nil {
		return top, err
	}
	all := ranking{size: s.top}
	err := sum(context.Background(), parts, func(t *Table) error {
		all.offer(t, 0)
		return nil
	})
	return all.sorted(), err
}

// topOfHeads counts only the keys that lead some part. The parts' bounds limit what any other key can have,
// and when a few keys stand out from the rest, that proves the list.
func (s *Store) topOfHeads(parts []part) (top []Count, proven bool, err error) {
	// A key has at most unseen, plus what it has above the bounds of the heads that it is in.
	summaries, unseen := make([]*summary, len(parts)), int64(0)
	s.above.Reset()
	for i, p := range parts {
		if summaries[i], err = p.summary(s.headSize); err != nil {
			return nil, false, err
		}
		head, bound := &summaries[i].head, summaries[i].bound
		for j := range head.Entries {
			e := &head.Entries[j]
			s.above.add(e.Hash, head.Key(e), e.Value-bound)
		}
		unseen += bound
	}
	// If many more keys than the list holds come close to it, looking them up costs more than a sum of all.
	candidates := ranking{size: 4 * (s.top + 4)}
	candidates.offer(&s.above, unseen)
	beaten := func(most Count) bool { return len(top) == s.top && rank(top[s.top-1], most) < 0 }
	for _, most := range candidates.sorted() {
		if beaten(most) {
			return top, true, nil // The other candidates, and the keys in no head, have less still.
		}
		exact := Count{Key: most.Key}
		if exact.Count, err = countIn(parts, summaries, []byte(most.Key)); err != nil {
			return nil, false, err
		}
		at, _ := slices.BinarySearchFunc(top, exact, rank)
		top = slices.Insert(top, at, exact)
		top = top[:min(len(top), s.top)]
	}
	return top, len(s.above.Entries) <= candidates.size && (unseen == 0 || beaten(Count{Count: unseen})), nil
}

func countIn(parts []part, summaries []*summary, key []byte) (total int64, err error) {
	hash := xxh3.Hash(key)
	for i, p := range parts {
		count := summaries[i].head.Get(hash, key)
		if count == 0 && summaries[i].bound > 0 {
			if count, err = p.lookUp(hash, key); err != nil {
				return 0, err
			}
		}
		total += count
	}
	return total, nil
}
